"""A lit format that adds one test for each header: it compiles alone, included twice."""

import shlex
import subprocess
from pathlib import Path

import lit.formats
import lit.Test

INCLUDE = Path(__file__).resolve().parents[2] / "include"
# These need another project's headers. Their own suites include them first.
ADAPTERS = ("kokkos", "sender")


def all_headers():
    names = (str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*") if path.is_file())
    return sorted(name for name in names if not any(adapter in name for adapter in ADAPTERS))


def public_headers():
    return [name for name in all_headers() if name.count("/") == 1]


def _compile(command, source):
    return subprocess.run([*command, "-x", "c++", "-"], input=source, capture_output=True, text=True, check=False)


def uses_our_core(cxx):
    macros = _compile([*cxx, "-E", "-dM"], "#include <cuda_events/detail/core_choice.h>\n")
    if macros.returncode != 0:
        raise RuntimeError(macros.stderr)
    return "#define CUDA_EVENTS_OWN_CORE 1" in macros.stdout


class FormatWithHeaders(lit.formats.ShTest):
    def __init__(self, cxx):
        super().__init__()
        self.cxx = cxx

    def getTestsInDirectory(self, suite, path_in_suite, lit_config, config):
        yield from super().getTestsInDirectory(suite, path_in_suite, lit_config, config)
        if not path_in_suite:
            for header in all_headers():
                yield lit.Test.Test(suite, ("headers", *header.split("/")), config)

    def execute(self, test, lit_config):
        if test.path_in_suite[0] != "headers":
            return super().execute(test, lit_config)
        include = f"#include <{'/'.join(test.path_in_suite[1:])}>\n"
        result = _compile([*self.cxx, "-fsyntax-only"], include * 2)
        code = lit.Test.PASS if result.returncode == 0 else lit.Test.FAIL
        return lit.Test.Result(code, f"{shlex.join(result.args)}\n{include}{result.stderr}")
