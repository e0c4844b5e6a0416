"""Builds and runs the first examples, and finds a race.

Without a GPU, a kernel-free example runs on the simulated driver, and the race is replayed from a log.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import builds
import deps
import toolkits
from system import BUILD, JOBS, ROOT, SKIPPED, CommandError, run

FOLDER = BUILD / "demo"
RACE_FOUND = 66


def show(example: str, *also_build: str) -> int:
    print(f"\n== {example}")
    builds.build(FOLDER, example, *also_build)
    return subprocess.run([FOLDER / "bin" / example], check=False).returncode


def find_race(*arguments: str | Path) -> int:
    """Installs the Python package beside the examples, and succeeds if its command reports a race."""
    print("\n== cuda-events races (the Python package is built first)", flush=True)
    site, tools = FOLDER / "site", deps.python_tools("package")
    pip = ["install", "--quiet", "--upgrade", "--target", str(site), f"{ROOT}[races]"]
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", tools / "pip", *pip)
    command: list[str | Path] = [tools / "python", "-m", "cuda_events", "races", *arguments]
    status = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(site)}, check=False).returncode
    return 0 if status == RACE_FOUND else status or 1


def find_race_live() -> int:
    program = FOLDER / "bin" / "missing_wait"
    run(toolkits.own().nvcc, "-g", "-arch=native", ROOT / "races/examples/missing_wait.cu", "-o", program)
    return find_race("--", program)


def main() -> int:
    argparse.ArgumentParser(prog="ci/demo", description=__doc__).parse_args()
    print(f"Building with CUDA {toolkits.own().release} in {FOLDER}")
    builds.configure("demo", toolkits.own(), folder=FOLDER)

    status = show("example_sort_then_reduce")
    if status != SKIPPED:
        return status or show("example_measure") or find_race_live()

    print("\nThere is no usable GPU, so a version without kernels runs on the simulated driver.")
    print("SIMULATED DRIVER: what follows is no GPU timing.")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(FOLDER / "sim"), os.getenv("LD_LIBRARY_PATH")]))
    status = show("example_no_kernels", "simulated_driver")
    print("\nFROM A LOG: what follows was recorded on an H200 from races/examples/missing_wait.cu.")
    return status or find_race("--replay", ROOT / "races/examples/missing_wait.jsonl")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
