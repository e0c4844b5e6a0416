"""Builds and runs the tests and linters, or the stages named. Uses a GPU where there is one.

What cannot be installed is skipped by name, and is a failure when CI=true.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

import installs
import linters
import lit_runs
import python_package
import suites
import tidy
from report import Report
from system import JOBS, has_gpu

Stages = dict[str, Callable[[Report], None]]

# In each table the long stages come first, so that no core is idle at the end.
DEFAULT: Stages = {
    "python": python_package.everything,
    "asan": suites.address_sanitizer,
    "tidy": tidy.everything,
    "tsan": suites.thread_sanitizer,
    "lit": lit_runs.own_toolkit,
    "toolkits": lit_runs.oldest_and_newest,
    "docs": linters.docs,
    "scripts": linters.scripts,
    "format": linters.formatting,
    "layers": linters.layers,
}
SLOW: Stages = {
    "suites": suites.own_toolkit,
    "lit-all": lit_runs.rest_on_own_toolkit,
    "toolkits-all": lit_runs.rest_on_other_toolkits,
    "wheel": installs.everything,
    "tsan-all": suites.thread_sanitizer_on_all,
    "other-core": suites.other_core,
    "packaging": lit_runs.packaging,
    "abi": lit_runs.abi,
}
STAGES = SLOW | DEFAULT


def describe(stages: Stages) -> str:
    return "".join(f"  {name:14}{stage.__doc__}\n" for name, stage in stages.items())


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
        epilog=f"default stages:\n{describe(DEFAULT)}\n--all adds these, and a GPU the first:\n{describe(SLOW)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("stage", nargs="*", help="the stages to run instead of the default ones")
    parser.add_argument("--all", action="store_true", help="run every stage")
    options = parser.parse_args()
    if options.all and options.stage:
        parser.error("give either --all or the names of stages")
    default = ["suites", *DEFAULT] if has_gpu() else list(DEFAULT)  # No other stage runs the tests with kernels.
    names: list[str] = options.stage or (list(STAGES) if options.all else default)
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
    if not options.stage and (others := [name for name in SLOW if name not in names]):
        print(f"not run without --all: {', '.join(others)}")
    print(report)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
