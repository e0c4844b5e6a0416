"""Configuring and building the presets of CMakePresets.json.

A preset says what is built, and how. This module adds only where this machine keeps its tools and libraries.
"""

import re
import shutil
from pathlib import Path

import deps
import toolkits
from report import Report
from system import BUILD, JOBS, ROOT, CommandError, exclusively, has_gpu, run
from toolkits import Toolkit


def configure(preset: str, toolkit: Toolkit, *arguments: str, folder: Path | None = None) -> Path:
    """Configures a preset, and returns its build folder. Where two arguments set one variable, the later wins."""
    folder = folder or BUILD / preset
    located = [f"-DCUDAToolkit_ROOT={toolkit.root}", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"]
    with exclusively(folder):
        if not (folder / "CMakeCache.txt").exists():
            if shutil.which("ninja"):
                located += ["-G", "Ninja"]
            if shutil.which("ccache"):
                located += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("CXX", "CUDA")]
        run("cmake", "--preset", preset, "-S", ROOT, "-B", folder, *located, *arguments)
    return folder


def build(folder: Path, *targets: str) -> None:
    keep_going = ["-k", "0"] if (folder / "build.ninja").exists() else ["-k"]  # So that one run shows every error.
    command = ["cmake", "--build", str(folder), "--parallel", str(JOBS), "--target", *(targets or ["all"])]
    try:
        with exclusively(folder):
            run(*command, "--", *keep_going)
    except CommandError as error:
        raise CommandError(re.sub(r"(?m)^\[[\d/% ]+\] .*\n", "", str(error))) from None  # Less the progress lines.


def simulated_driver() -> Path | None:
    """The folder of the simulated driver, or None where there is a GPU."""
    if has_gpu():
        return None
    folder = configure("ci-driver", toolkits.own())
    build(folder, "simulated_driver")
    return folder / "sim"


def libraries(report: Report, *, for_examples: bool) -> list[str]:
    """Installs the libraries of the tests, and maybe of the examples and benchmarks. Returns CMake's arguments."""
    prefixes = [
        report.optional("the property tests", deps.test_libraries),  # Without these, CMake fetches Catch2 itself.
        report.optional("the Kokkos adapter", deps.kokkos),
    ]
    paths = {"CUDA_EVENTS_GDB": report.optional("the debugger printers", lambda: deps.program("gdb", "gdb=18.1"))}
    if for_examples:
        if toolkits.own().release == "13.0":
            prefixes.append(report.optional("the RMM example", deps.rmm))
        cccl = report.optional("the sender adapter, and NVIDIA's core in the benchmarks", deps.cudax_include)
        paths |= {
            "CUDA_EVENTS_PYTORCH_INCLUDE": report.optional("the PyTorch example", deps.pytorch_include),
            "CUDA_EVENTS_CUDAX_INCLUDE": cccl,
            "CUDA_EVENTS_PEER_CCCL": cccl,
        }
    search_path = ";".join(str(prefix) for prefix in prefixes if prefix)
    return [f"-DCMAKE_PREFIX_PATH={search_path}", *(f"-D{name}={path}" for name, path in paths.items() if path)]
