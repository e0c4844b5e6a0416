"""The stages that build the Catch2 suites and run them through CTest."""

import os
from pathlib import Path

import builds
import deps
import toolkits
from report import Report
from system import JOBS, exclusively, has_gpu


def _build_and_test(report: Report, name: str, folder: Path, program: str | None = None) -> None:
    """Runs all the tests of the build, or those of one program."""
    builds.build(folder, program or "all")
    # By default, each test under TSan ends with a second's sleep.
    variables = [f"TSAN_OPTIONS={os.environ.get('TSAN_OPTIONS', 'atexit_sleep_ms=50')}"]
    if dot := report.optional("the checks of DOT output", lambda: deps.program("dot", "graphviz=14.1.2")):
        variables.append(f"PATH={os.environ['PATH']}{os.pathsep}{dot.parent}")
    junit = folder / "results.xml"
    # On a GPU, tests would disturb each other's timing.
    options = ["--parallel", str(1 if has_gpu() else JOBS), "--timeout", "300", "--no-tests=error"]
    if program:
        options += ["--tests-regex", f"^{program}: "]
    ctest: list[str | Path] = ["ctest", "--test-dir", folder, "--output-junit", junit, *options]
    with exclusively(folder):
        report.run_suite(name, junit, "env", *variables, *ctest, urgent=True)


def _sanitized(report: Report, name: str, program: str | None = None) -> None:
    arguments = [f"-DCMAKE_CXX_COMPILER={deps.clang()}", *builds.libraries(report, for_examples=False)]
    _build_and_test(report, name, builds.configure(f"ci-{name}", toolkits.own(), *arguments), program)


def configure_own_toolkit(report: Report) -> Path:
    return builds.configure("ci-suites", toolkits.own(), *builds.libraries(report, for_examples=True))


def own_toolkit(report: Report) -> None:
    """Tests and examples on this machine's toolkit; the benchmarks are built."""
    _build_and_test(report, "suites", configure_own_toolkit(report))


def other_core(report: Report) -> None:
    """The same tests on a toolkit with the other core; with kernels only where a GPU can run them."""
    arguments = [f"-DCUDA_EVENTS_KERNELS={has_gpu()}", *builds.libraries(report, for_examples=False)]
    _build_and_test(report, "other-core", builds.configure("ci-other-core", toolkits.other_core(), *arguments))


def address_sanitizer(report: Report) -> None:
    """Host tests under ASan and UBSan, built by clang++."""
    _sanitized(report, "asan")


def thread_sanitizer(report: Report) -> None:
    """The suites that use threads under TSan, built by clang++ as C++20."""
    _sanitized(report, "tsan", "test_host")


def thread_sanitizer_on_all(report: Report) -> None:
    """All host tests under TSan."""
    _sanitized(report, "tsan-all")
