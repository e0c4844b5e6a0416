"""Prints what including <cuda/stream> costs, beside the toolkit headers that it stands on."""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

SOURCES = {
    "<cuda/stream>": "#include <cuda/stream>\n",
    "<cuda_runtime_api.h> and <cuda/std/chrono>": "#include <cuda_runtime_api.h>\n#include <cuda/std/chrono>\n",
}


def compile_seconds(command: list[str], source: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, input=source, text=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", type=Path, help="the CUDA toolkit's include folder")
    parser.add_argument("--compiler", default="g++")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()

    ours = Path(__file__).resolve().parents[2] / "include"
    command = [options.compiler, "-std=c++17", "-xc++", "-c", "-", "-o", os.devnull, f"-I{ours}"]
    command += [f"-isystem{options.toolkit}", f"-isystem{options.toolkit / 'cccl'}"]
    rounds = [[compile_seconds(command, source) for source in SOURCES.values()] for _ in range(options.rounds)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(SOURCES, medians, strict=True):
        print(f"{seconds:.3f} s  {name}")
    print(f"{medians[0] / medians[1]:.2f}x")


if __name__ == "__main__":
    main()
