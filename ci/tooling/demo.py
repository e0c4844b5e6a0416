"""Builds and runs the first examples: on the GPU, or failing that a kernel-free one on the simulated driver."""

import argparse
import os
import subprocess
import sys

import builds
import toolkits
from system import BUILD, SKIPPED, CommandError

FOLDER = BUILD / "demo"


def show(example: str, *also_build: str) -> int:
    print(f"\n== {example}")
    builds.build(FOLDER, example, *also_build)
    return subprocess.run([FOLDER / "bin" / example], check=False).returncode


def main() -> int:
    argparse.ArgumentParser(prog="ci/demo", description=__doc__).parse_args()
    print(f"Building with CUDA {toolkits.own().release} in {FOLDER}")
    builds.configure("demo", toolkits.own(), folder=FOLDER)

    status = show("example_sort_then_reduce")
    if status != SKIPPED:
        return status or show("example_measure")

    print("\nThere is no usable GPU, so a version without kernels runs on the simulated driver.")
    print("SIMULATED DRIVER: what follows is no GPU timing.")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(FOLDER / "sim"), os.getenv("LD_LIBRARY_PATH")]))
    return show("example_no_kernels", "simulated_driver")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
