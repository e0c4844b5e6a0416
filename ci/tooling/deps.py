"""Everything that is installed on demand: pinned, without root, into one ignored folder."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from system import CXX, DEPS, ROOT, CommandError, exclusively, run


class UnavailableError(Exception):
    """Something cannot be had on this machine. The text names it and says why."""


def _install(name: str, pins: str, fill: Callable[[Path], object]) -> Path:
    """Returns the folder `name`, first filling it afresh unless it already holds exactly `pins`."""
    folder = DEPS / name
    stamp = folder / ".pins"
    with exclusively(folder):
        if not stamp.exists() or stamp.read_text() != pins:
            print(f"   installing {name}\n", end="")  # In one piece, since other stages print too.
            shutil.rmtree(folder, ignore_errors=True)
            DEPS.mkdir(parents=True, exist_ok=True)
            try:
                fill(folder)
            except CommandError as error:
                raise UnavailableError(f"{name} could not be installed:\n{error}") from error
            stamp.write_text(pins)
    return folder


def python_tools(group: str) -> Path:
    """The bin folder of a virtual environment that holds ci/requirements/`group`.txt."""
    requirements = ROOT / "ci" / "requirements" / f"{group}.txt"

    def fill(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--quiet", "--no-compile", "-r", requirements)

    return _install(f"python-{group}", requirements.read_text(), fill) / "bin"


def conda(name: str, *packages: str) -> Path:
    """The prefix of an environment that holds `packages` from conda-forge."""

    def fill(folder: Path) -> None:
        client = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if client is None:
            raise UnavailableError(f"{name} comes from conda-forge, and there is no micromamba, mamba or conda")
        with exclusively("conda's package cache"):
            run(client, "create", "-y", "--quiet", "-p", folder, "--override-channels", "-c", "conda-forge", *packages)

    return _install(name, " ".join(packages), fill)


def _unpack_wheels(folder: Path, *wheels: str) -> None:
    run(python_tools("lit") / "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder, *wheels)


def toolkit_wheels(release: str, *wheels: str) -> Path:
    """The root of a toolkit that is put together from NVIDIA's wheels."""
    major = release.split(".")[0]
    root = Path("nvidia", f"cu{major}")

    def fill(folder: Path) -> None:
        _unpack_wheels(folder, *wheels)
        # A wheel cannot hold a symbolic link, and CMake and the linker look for this name.
        (folder / root / "lib" / "libcudart.so").symlink_to(f"libcudart.so.{major}")

    return _install(f"cuda-{release}", " ".join(wheels), fill) / root


def python(version: str) -> Path:
    return conda(f"python-{version}", f"python={version}", "pip") / "bin" / "python"


def old_cxx_library() -> Path:
    """The libstdc++ of GCC 11, which many conda environments hold."""
    return conda("libstdcxx-11", "libstdcxx-ng=11.2.0") / "lib" / "libstdc++.so.6"


def test_libraries() -> Path:
    return conda("test-libraries", "catch2=3.16.0", "rapidcheck=2023.4.13")


def cudax_include() -> Path:
    """A CCCL with the experimental senders, which no toolkit ships."""
    return conda("cccl", "cccl=3.2.0") / "include" / "cccl"


def rmm() -> Path:
    """The folder that holds RMM's wheels for CUDA 13.0, unpacked."""
    wheels = ("librmm-cu13==25.10.0", "rapids-logger==0.1.19")
    return _install("rmm", " ".join(wheels), lambda folder: _unpack_wheels(folder, *wheels))


def pytorch_include() -> Path:
    """PyTorch's C++ headers. The build for the CPU is a tenth of the size, and has those for CUDA too."""
    return conda("libtorch", "--no-deps", "libtorch=2.10.0=cpu_generic*") / "include"


def program(name: str, package: str) -> Path:
    """The machine's own copy of a program, or else that of a conda package."""
    found = shutil.which(name)
    return Path(found) if found else conda(name, package) / "bin" / name


def doxygen() -> Path:
    return conda("doxygen", "doxygen=1.13.2") / "bin" / "doxygen"


def clang_host_flags() -> list[str]:
    """What points a clang from elsewhere at this machine's C++ library."""
    return ["--no-default-config", f"--target={run(CXX, '-dumpmachine').strip()}", "--gcc-toolchain=/usr"]


def clang() -> Path:
    """A clang++ with its sanitizer runtimes: the pinned one where it can be had, else the machine's."""
    try:
        folder = conda("clang", "clang-22=22.1.5", "compiler-rt22=22.1.5") / "bin"
    except UnavailableError:
        found = shutil.which("clang++")
        if found is None:
            raise
        return Path(found)
    wrapper = folder / "clang++"
    with exclusively(wrapper):
        if not wrapper.exists():
            wrapper.write_text(f'#!/bin/sh\nexec "{folder}/clang++-22" {" ".join(clang_host_flags())} "$@"\n')
            wrapper.chmod(0o755)
    return wrapper


def kokkos() -> Path:
    """The prefix of Debian's Kokkos, unpacked. The distribution's release pins its version."""
    packages = ("libtrilinos-kokkos-dev", "libtrilinos-kokkos-13.2")

    def fill(folder: Path) -> None:
        if not shutil.which("apt-get"):
            raise UnavailableError("kokkos comes from Debian's packages, and there is no apt-get")
        # Package lists of our own, since the machine's may be absent or stale and only root can refresh them.
        apt = folder / "apt"
        (apt / "lists" / "partial").mkdir(parents=True)
        options = (f"-oDir::State::Lists={apt / 'lists'}", f"-oDir::Cache={apt}", "-oDebug::NoLocking=1")
        run("apt-get", *options, "update")
        run("apt-get", *options, "download", *packages, cwd=apt)
        for archive in apt.glob("*.deb"):
            run("dpkg", "-x", archive, folder)
        shutil.rmtree(apt)

    return _install("kokkos", " ".join(packages), fill) / "usr"


def kokkos_include() -> Path:
    return kokkos() / "include" / "trilinos"
