"""A lit format that adds one test for each header: it compiles alone, included twice, after user_macros.h."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import lit.formats
import lit.Test

INCLUDE = Path(__file__).resolve().parents[2] / "include"
USER_MACROS = str(Path(__file__).resolve().with_name("user_macros.h"))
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


def _reaches(header, wanted):
    """Whether one of our extensions' headers includes `wanted`, directly or not."""
    seen, pending = set(), [header]
    while pending and wanted not in seen:
        found = set(re.findall(r"(?m)^#include <(.+)>", (INCLUDE / pending.pop()).read_text())) - seen
        seen |= found
        pending += [name for name in found if name.startswith("cuda_events/")]
    return wanted in seen


def precompile(compiler, folder, chosen):
    """Writes a prefix for each costly header that most of ours include, and precompiles the chosen ones.

    Returns the file to -include for each. One that is not precompiled, or fails to, is simply compiled by each test.
    """
    prefixes = {}
    for number, header in enumerate(("cuda/stream", "cuda/std/chrono")):
        prefixes[header] = prefix = Path(folder, f"prefix_{number}.h")
        prefix.parent.mkdir(parents=True, exist_ok=True)
        prefix.write_text(f'#include "{USER_MACROS}"\n#include <{header}>\n')
        prefix.with_suffix(".h.gch").unlink(missing_ok=True)
        if header in chosen:
            subprocess.run([*compiler, "-x", "c++-header", prefix], capture_output=True, check=False)
    return prefixes


class FormatWithHeaders(lit.formats.ShTest):
    def __init__(self, compilers, prefixes):
        """`compilers` has the command for plain headers under None, and one for each adapter that can be compiled."""
        super().__init__()
        self.compilers = compilers
        self.prefixes = prefixes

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
        # Kokkos itself uses some of those names. user_code/kokkos.pass.cpp defines the macros after its headers.
        macros = [] if adapter == "kokkos" else ["-include", USER_MACROS]
        before = macros
        if adapter is None and header.startswith("cuda_events/"):
            # This hides no missing include, since a header gets only a prefix that it would include anyway.
            usable = (["-include", str(prefix)] for name, prefix in self.prefixes.items() if _reaches(header, name))
            before = next(usable, macros)
        command = [*self.compilers[adapter], *before, *["-include", header] * 2, *macros, os.devnull]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        code = lit.Test.PASS if result.returncode == 0 else lit.Test.FAIL
        return lit.Test.Result(code, f"{shlex.join(command)}\n{result.stderr}")
