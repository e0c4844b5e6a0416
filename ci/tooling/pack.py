"""Builds the tests, examples and benchmarks, and packs them for a GPU machine with no network.

Copy the output folder there and start its `run` script. It holds the build for this machine's toolkit, and the
suites for a toolkit with the other core.
"""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

import builds
import toolkits
from report import Report
from system import BUILD, ROOT, CommandError, run

# The C library and the driver must be those of the machine that runs the programs. cuBLAS, which only the
# accuracy benchmark needs, would make the pack ten times as large.
NOT_PACKED = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|cuda|cublas|cublasLt))\.so")


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)
    if is_elf(destination):
        run("strip", "--strip-unneeded", destination)


def collect(build: Path, destination: Path) -> None:
    """Copies a build's programs and simulated driver, and the shared libraries that they load."""
    libraries: dict[str, str] = {}
    for file in sorted([*build.glob("bin/**/*"), *build.glob("sim/**/*.so*")]):
        if file.is_file():
            copy(file, destination / file.relative_to(build))
            if is_elf(file):
                libraries |= {
                    name: path
                    for name, path in re.findall(r"(\S+) => (/.*) \(0x", run("ldd", file))
                    # Of two copies of a library, the one that we installed is the newer, and serves every program.
                    if not NOT_PACKED.match(name) and not (name in libraries and path.startswith(("/lib", "/usr/lib")))
                }
    for name, path in libraries.items():
        copy(Path(path), destination / "lib" / name)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/pack", description=__doc__)
    parser.add_argument("--output", type=Path, default=BUILD / "pack", help="folder to fill (default: %(default)s)")
    parser.add_argument("--build", type=Path, default=BUILD / "pack-own", help="build folder for this toolkit")
    parser.add_argument("--other-build", type=Path, default=BUILD / "pack-other", help="the same for the other core")
    parser.add_argument("--one-core", action="store_true", help="leave out the other core")
    parser.add_argument("--target", action="append", default=[], help="build only this CMake target; may repeat")
    parser.add_argument("-D", action="append", default=[], metavar="VAR=VALUE", help="passed to CMake; may repeat")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    output: Path = options.output.resolve()
    if output.exists() and any(output.iterdir()) and not (output / ".pack").exists():
        sys.exit(f"{output} is neither empty nor an earlier pack, so it is left alone")

    report = Report()
    plans = [(toolkits.own(), options.build.resolve(), "pack-own")]
    if not options.one_core and (other := report.optional("the other core", toolkits.other_core)):
        plans.append((other, options.other_build.resolve(), "pack-other"))
    definitions = [f"-D{definition}" for definition in options.D]
    if architectures := os.environ.get("CUDAARCHS"):
        definitions.insert(0, f"-DCMAKE_CUDA_ARCHITECTURES={architectures}")

    for toolkit, folder, preset in plans:
        print(f"building for CUDA {toolkit.release} in {folder}")
        libraries = builds.libraries(report, for_examples=preset == "pack-own")
        builds.configure(preset, toolkit, *libraries, *definitions, folder=folder)
        builds.build(folder, *options.target)

    shutil.rmtree(output, ignore_errors=True)
    copy(ROOT / "ci" / "run-pack.sh", output / "run")
    (output / ".pack").touch()
    for toolkit, folder, _ in plans:
        collect(folder, output / f"cuda-{toolkit.release}")
    size = sum(file.stat().st_size for file in output.rglob("*") if file.is_file())
    print(f"packed {size / 2**20:.1f} MiB into {output}")
    return 1 if report.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
