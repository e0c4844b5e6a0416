"""Builds wheels that install without a compiler on any Linux with glibc 2.28 or later.

The compiler, that C library and each Python come from conda-forge, so micromamba, mamba or conda is needed.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import deps
from system import JOBS, ROOT, CommandError, run

GLIBC = "2.28"  # That of PyTorch's wheels.
PYTHONS = ("3.10", "3.11", "3.12")  # The last one's wheel uses the stable ABI, and serves every later version.


def build(version: str, output: Path) -> Path:
    """Puts the wheel for that version of Python into `output`, and returns it."""
    machine = platform.machine()
    subdir = "linux-64" if machine == "x86_64" else f"linux-{machine}"
    toolchain = deps.conda("manylinux", f"gxx_impl_{subdir}=13.4", f"sysroot_{subdir}={GLIBC}")
    cxx = toolchain / "bin" / f"{machine}-conda-linux-gnu-g++"
    python = deps.python(version)
    tools = deps.python_tools("wheel")
    with tempfile.TemporaryDirectory() as folder:
        built, repaired, specs = (Path(folder, name) for name in ("built", "repaired", "specs"))
        specs.write_text(run(cxx, "-dumpspecs"))  # GCC's own. Conda's would put its folder into each library's RPATH.
        variables = [
            f"CXX={cxx}",
            f"LDFLAGS=-specs={specs}",
            f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}",
            f"PATH={tools}{os.pathsep}{os.environ['PATH']}",
        ]
        run("env", *variables, python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", built, ROOT)
        policy = ["--plat", f"manylinux_{GLIBC.replace('.', '_')}_{machine}", "--only-plat"]
        run("env", *variables, "auditwheel", "repair", *policy, "--wheel-dir", repaired, *built.iterdir())
        (wheel,) = repaired.iterdir()
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(wheel, output / wheel.name))


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/wheel", description=__doc__)
    parser.add_argument(
        "--python",
        action="append",
        choices=PYTHONS,
        help=f"build only for this version; {PYTHONS[-1]} also serves every later one (default: all three)",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="where to put them (default: %(default)s)")
    options = parser.parse_args()
    for version in options.python or PYTHONS:
        print(f"building for Python {version}")
        print(build(version, options.output.resolve()))


if __name__ == "__main__":
    try:
        main()
    except (CommandError, deps.UnavailableError, OSError) as error:
        sys.exit(str(error))
