"""The CUDA toolkits: the machine's own, and the others that the library is checked on."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import deps
from system import run

# For each release, the version of its nvcc.
PINS = {
    "12.0": "12.0.76",
    "12.4": "12.4.131",
    "12.6": "12.6.85",
    "12.8": "12.8.93",
    "12.9": "12.9.86",
    "13.0": "13.0.88",
    "13.1": "13.1.115",
    "13.2": "13.2.51",
    "13.5": "13.5.37",
}
# The releases that come from NVIDIA's wheels, since conda-forge lacks them, and the version of each one's CCCL wheel.
CCCL_WHEELS = {"13.5": "13.3.5.0.6"}
OUR_CORE = "13.0"  # The last release on which the core is ours.
FIRST_NVIDIA_CORE = "13.1"
NVIDIA_CORE = "13.5"  # The release on which the full suites run on NVIDIA's core.


@dataclass(frozen=True)
class Toolkit:
    release: str
    nvcc: Path
    include: Path

    @property
    def root(self) -> Path:
        """Where CMake and clang find the toolkit. Conda's lies below its prefix, beside the headers."""
        return self.include.parent if (self.include.parent / "bin" / "nvcc").exists() else self.nvcc.parents[1]

    @property
    def include_path(self) -> list[Path]:
        """The folders that a host compiler must search, libcu++'s first."""
        return [folder for folder in (self.include / "cccl", self.include) if folder.is_dir()]


def _describe(nvcc: Path) -> Toolkit:
    release = re.findall(r"release (\d+\.\d+)", run(nvcc, "--version"))[0]
    # nvcc knows where its headers are, whatever the layout. One that names none has them on the system's path.
    folders = re.findall(r'INCLUDES="-I([^"]+)"', run(nvcc, "--dryrun", "-c", "-x", "cu", os.devnull))
    return Toolkit(release, nvcc, Path(folders[0] if folders else "/usr/include").resolve())


@cache
def own() -> Toolkit:
    return _describe(Path(os.environ["CUDACXX"]).resolve())


@cache
def get(release: str) -> Toolkit:
    """The machine's toolkit if it is that release, else one from conda-forge or from NVIDIA's wheels."""
    if release == own().release:
        return own()
    if release in CCCL_WHEELS:
        parts = ("nvidia-cuda-nvcc", "nvidia-cuda-crt", "nvidia-nvvm", "nvidia-cuda-runtime")
        wheels = [*(f"{part}=={PINS[release]}" for part in parts), f"nvidia-cuda-cccl=={CCCL_WHEELS[release]}"]
        return _describe(deps.toolkit_wheels(release, *wheels) / "bin" / "nvcc")
    prefix = deps.conda(
        f"cuda-{release}",
        f"cuda-version={release}",
        f"cuda-nvcc-impl={PINS[release]}",
        "cuda-cudart-dev",
        "cuda-cudart-static",
    )
    return _describe(prefix / "bin" / "nvcc")


def other_core() -> Toolkit:
    """A toolkit with whichever core the machine's own does not use."""
    ours = tuple(map(int, own().release.split("."))) <= tuple(map(int, OUR_CORE.split(".")))
    return get(NVIDIA_CORE if ours else OUR_CORE)
