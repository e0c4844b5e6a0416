"""A lit format that adds one test for each header: it compiles alone, included twice."""

import os
import shlex
import subprocess
from pathlib import Path

import lit.formats
import lit.Test

INCLUDE = Path(__file__).resolve().parents[2] / "include"
ADAPTERS = ("kokkos", "sender")  # A header with one of these in its path needs another project's headers.


def _all_headers():
    return sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*") if path.is_file())


def _adapter_of(header):
    return next((adapter for adapter in ADAPTERS if adapter in header), None)


def public_headers():
    """Those that need only a toolkit."""
    return [header for header in _all_headers() if header.count("/") == 1 and not _adapter_of(header)]


def uses_our_core(cxx):
    command = [*cxx, "-E", "-dM", "-include", "cuda_events/detail/driver/core_choice.h", "-x", "c++", os.devnull]
    return "#define CUDA_EVENTS_OWN_CORE 1" in subprocess.check_output(command, text=True)


class FormatWithHeaders(lit.formats.ShTest):
    def __init__(self, compilers):
        """`compilers` has the command for plain headers under None, and one for each adapter that can be compiled."""
        super().__init__()
        self.compilers = compilers

    def getTestsInDirectory(self, suite, path_in_suite, lit_config, config):
        yield from super().getTestsInDirectory(suite, path_in_suite, lit_config, config)
        if not path_in_suite:
            for header in _all_headers():
                yield lit.Test.Test(suite, ("headers", *header.split("/")), config)

    def execute(self, test, lit_config):
        if test.path_in_suite[0] != "headers":
            return super().execute(test, lit_config)
        header = "/".join(test.path_in_suite[1:])
        adapter = _adapter_of(header)
        if adapter not in self.compilers:
            test.requires = [adapter]  # lit gives this as the reason.
            return lit.Test.Result(lit.Test.UNSUPPORTED, f"the headers for {adapter} were not found")
        command = [*self.compilers[adapter], *["-include", header] * 2, os.devnull]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        code = lit.Test.PASS if result.returncode == 0 else lit.Test.FAIL
        return lit.Test.Result(code, f"{shlex.join(command)}\n{result.stderr}")
