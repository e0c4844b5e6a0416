"""Builds and runs every test and linter, or the stages named. Uses a GPU where there is one.

What cannot be installed is skipped by name, and is a failure when CI=true.
"""

import argparse
import sys
import time
from collections.abc import Callable

import linters
import lit_runs
import suites
import tidy
from report import Report

STAGES: dict[str, Callable[[Report], None]] = {
    "format": linters.formatting,
    "scripts": linters.scripts,
    "suites": suites.own_toolkit,
    "other-core": suites.other_core,
    "asan": suites.address_sanitizer,
    "tsan": suites.thread_sanitizer,
    "lit": lit_runs.own_toolkit,
    "toolkits": lit_runs.other_toolkits,
    "abi": lit_runs.abi,
    "packaging": lit_runs.packaging,
    "tidy": tidy.everything,
    "docs": linters.docs,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="ci/test",
        description=__doc__,
        epilog="stages:\n" + "\n".join(f"  {name:12}{stage.__doc__}" for name, stage in STAGES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("stage", nargs="*", help="the stages to run (default: all)")
    names: list[str] = parser.parse_args().stage or list(STAGES)
    if unknown := [name for name in names if name not in STAGES]:
        parser.error(f"no stage is called {unknown[0]}; there are {', '.join(STAGES)}")

    report = Report()
    first_start = time.monotonic()
    for name in names:
        print(f"== {name}: {STAGES[name].__doc__}")
        start, passed = time.monotonic(), report.passed
        with report.attempt(name):
            STAGES[name](report)
        print(f"   {name} took {time.monotonic() - start:.0f} s, {report.passed - passed} passed")

    print(f"== finished in {time.monotonic() - first_start:.0f} s")
    for name in report.failed:
        print(f"FAILED {name}")
    print(report)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
