"""Configuring and building the project with CMake."""

import os
import re
import shutil
from pathlib import Path

import deps
import toolkits
from report import Report
from system import JOBS, ROOT, CommandError, prepend_path, run
from toolkits import Toolkit

TESTS = "-DCUDA_EVENTS_BUILD_TESTS=ON"
EXAMPLES = "-DCUDA_EVENTS_BUILD_EXAMPLES=ON"
EVERYTHING = [TESTS, EXAMPLES, "-DCUDA_EVENTS_BUILD_BENCHMARKS=ON"]
NO_KERNELS = "-DCUDA_EVENTS_KERNELS=OFF"


def configure(folder: Path, toolkit: Toolkit, *arguments: str) -> None:
    """Configures `folder`. Where two arguments set one variable, the later wins."""
    defaults = [f"-DCUDAToolkit_ROOT={toolkit.root}", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"]
    if not (folder / "CMakeCache.txt").exists():
        if shutil.which("ninja"):
            defaults += ["-G", "Ninja"]
        if shutil.which("ccache"):
            defaults += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("CXX", "CUDA")]
    run("cmake", "-S", ROOT, "-B", folder, *defaults, *arguments)


def build(folder: Path, *targets: str) -> None:
    keep_going = ["-k", "0"] if (folder / "build.ninja").exists() else ["-k"]  # So that one run shows every error.
    try:
        run("cmake", "--build", folder, "--parallel", str(JOBS), "--target", *(targets or ["all"]), "--", *keep_going)
    except CommandError as error:
        raise CommandError(re.sub(r"(?m)^\[[\d/% ]+\] .*\n", "", str(error))) from None  # Less the progress lines.


def use_test_libraries(report: Report) -> None:
    """Lets CMake find Catch2 and RapidCheck. Failing that, CMake fetches Catch2 itself."""
    if libraries := report.optional("the property tests", deps.test_libraries):
        prepend_path("CMAKE_PREFIX_PATH", libraries)


def use_extras(report: Report) -> list[str]:
    """Provides what adapters, examples, trace tests, printers and benchmarks need; returns CMake arguments."""
    if kokkos := report.optional("the Kokkos adapter", deps.kokkos):
        prepend_path("CMAKE_PREFIX_PATH", kokkos)
    if toolkits.own().release == "13.0" and (rmm := report.optional("the RMM example", deps.rmm)):
        prepend_path("CMAKE_PREFIX_PATH", rmm)
    if dot := report.optional("the checks of DOT output", lambda: deps.program("dot", "graphviz=14.1.2")):
        expose(dot)
    if gdb := report.optional("the debugger printers", lambda: deps.program("gdb", "gdb=18.1")):
        expose(gdb)
    arguments = []
    if pytorch := report.optional("the PyTorch example", deps.pytorch_include):
        arguments.append(f"-DCUDA_EVENTS_PYTORCH_INCLUDE={pytorch}")
    if cudax := report.optional("the sender adapter", deps.cudax_include):
        arguments.append(f"-DCUDA_EVENTS_CUDAX_INCLUDE={cudax}")
    if peer := report.optional("NVIDIA's core in the benchmarks", lambda: toolkits.get(toolkits.NVIDIA_CORE)):
        arguments.append(f"-DCUDA_EVENTS_PEER_CCCL={peer.include_path[0]}")
    return arguments


def expose(program: Path) -> None:
    """Puts `program` on PATH, without shadowing the machine's programs with the rest of its folder."""
    if not shutil.which(program.name):
        os.environ["PATH"] += os.pathsep + str(program.parent)
