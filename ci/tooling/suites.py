"""The stages that build the Catch2 suites and run them through CTest."""

import os

import builds
import deps
import toolkits
from report import Report
from system import BUILD, JOBS, has_gpu
from toolkits import Toolkit

# The sanitizers cannot see into NVIDIA's driver.
SANITIZED = [builds.TESTS, builds.NO_KERNELS, "-DCUDA_EVENTS_TEST_DRIVER=simulated"]


def _run(report: Report, name: str, toolkit: Toolkit, *arguments: str) -> None:
    folder = BUILD / name
    builds.use_test_libraries(report)
    builds.configure(folder, toolkit, *arguments)
    builds.build(folder)
    junit = folder / "results.xml"
    # On a GPU, tests would disturb each other's timing.
    options = ["--parallel", str(1 if has_gpu() else JOBS), "--timeout", "300", "--no-tests=error"]
    report.run_suite(name, junit, "ctest", "--test-dir", folder, "--output-junit", junit, *options)


def own_toolkit(report: Report) -> None:
    """Tests and examples on this machine's toolkit; the benchmarks are built."""
    _run(report, "suites", toolkits.own(), *builds.EVERYTHING, *builds.use_extras(report))


def other_core(report: Report) -> None:
    """The same tests on a toolkit with the other core; with kernels only where a GPU can run them."""
    _run(report, "other-core", toolkits.other_core(), builds.TESTS, f"-DCUDA_EVENTS_KERNELS={has_gpu()}")


def address_sanitizer(report: Report) -> None:
    """Host tests under ASan and UBSan."""
    _run(
        report, "asan", toolkits.own(), *SANITIZED, "-DCUDA_EVENTS_SANITIZE=address,undefined", "-DCMAKE_CXX_FLAGS=-g1"
    )


def thread_sanitizer(report: Report) -> None:
    """Host tests under TSan, built by clang++ as C++20."""
    os.environ.setdefault("TSAN_OPTIONS", "atexit_sleep_ms=50")  # By default, each test ends with a second's sleep.
    compiler = [f"-DCMAKE_CXX_COMPILER={deps.clang()}", "-DCMAKE_CXX_STANDARD=20", "-DCMAKE_CXX_FLAGS=-g1"]
    _run(report, "tsan", toolkits.own(), *SANITIZED, "-DCUDA_EVENTS_SANITIZE=thread", *compiler)
