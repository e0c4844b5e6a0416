"""Builds and runs every test and linter, or the stages named. Uses a GPU where there is one.

What cannot be installed is skipped by name, and is a failure when CI=true.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

import linters
import lit_runs
import python_package
import releases
import suites
import tidy
from report import Report
from system import JOBS, has_gpu

STAGES: dict[str, Callable[[Report], None]] = {
    "format": linters.formatting,
    "scripts": linters.scripts,
    "layers": linters.layers,
    "suites": suites.own_toolkit,
    "other-core": suites.other_core,
    "asan": suites.address_sanitizer,
    "tsan": suites.thread_sanitizer,
    "lit": lit_runs.own_toolkit,
    "toolkits": lit_runs.other_toolkits,
    "releases": releases.everything,
    "abi": lit_runs.abi,
    "packaging": lit_runs.packaging,
    "python": python_package.everything,
    "tidy": tidy.everything,
    "docs": linters.docs,
}


def run_stage(name: str) -> tuple[Report, str]:
    """Returns the stage's tally and its output, which is held back so that stages do not interleave."""
    lines = [f"== {name}: {STAGES[name].__doc__}"]
    report, start = Report(log=lines.append), time.monotonic()
    with report.attempt(name):
        STAGES[name](report)
    lines.append(f"   {name} took {time.monotonic() - start:.0f} s, {report.passed} passed")
    return report, "\n".join(lines) + "\n"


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
    # A second stage uses the cores while the first installs, configures or sleeps. A GPU is not to be shared.
    pool = ThreadPoolExecutor(1 if has_gpu() or JOBS == 1 else 2)
    try:
        for outcome in as_completed([pool.submit(run_stage, name) for name in dict.fromkeys(names)]):
            tally, output = outcome.result()
            report.add(tally)
            print(output, end="")
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, no further stage begins.

    print(f"== finished in {time.monotonic() - first_start:.0f} s")
    for name in report.failed:
        print(f"FAILED {name}")
    print(report)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
