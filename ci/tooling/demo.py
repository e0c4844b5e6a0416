"""Builds and runs the first examples, and finds a race and a needless wait.

Without a GPU, a kernel-free example runs on the simulated driver, and those two are replayed from logs.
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
EXAMPLES = {"races": Path("races/examples/missing_wait.cu"), "stalls": Path("stalls/examples/needless_wait.cu")}
FOUND = {"races": 66, "stalls": 1}


def show(example: str, *also_build: str) -> int:
    print(f"\n== {example}")
    builds.build(FOLDER, example, *also_build)
    return subprocess.run([FOLDER / "bin" / example], check=False).returncode


def install_package() -> None:
    print("\n== building the Python package", flush=True)
    pip = ["install", "--quiet", "--upgrade", "--target", str(FOLDER / "site"), f"{ROOT}[races]"]
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", deps.python_tools("package") / "pip", *pip)


def show_finding(tool: str, *arguments: str | Path) -> int:
    """Succeeds if the command finds what its example is there to show."""
    command: list[str | Path] = [deps.python_tools("package") / "python", "-m", "cuda_events", tool]
    command += ["--fail-above=10"] if tool == "stalls" else []
    variables = {**os.environ, "PYTHONPATH": str(FOLDER / "site")}
    status = subprocess.run([*command, *arguments], env=variables, check=False).returncode
    return 0 if status == FOUND[tool] else status or 1


def find_faults(*, has_gpu: bool) -> int:
    install_package()
    for tool, source in EXAMPLES.items():
        print(f"\n== cuda-events {tool}", flush=True)
        if has_gpu:
            program = FOLDER / "bin" / source.stem
            run(toolkits.own().nvcc, "-g", "-arch=native", ROOT / source, "-o", program)
            status = show_finding(tool, "--", program)
        else:
            print(f"FROM A LOG: what follows was recorded on an H200 from {source}.", flush=True)
            status = show_finding(tool, "--replay", ROOT / source.with_suffix(".jsonl"))
        if status != 0:
            return status
    return 0


def main() -> int:
    argparse.ArgumentParser(prog="ci/demo", description=__doc__).parse_args()
    print(f"Building with CUDA {toolkits.own().release} in {FOLDER}")
    builds.configure("demo", toolkits.own(), folder=FOLDER)

    status = show("example_sort_then_reduce")
    if status != SKIPPED:
        return status or show("example_measure") or find_faults(has_gpu=True)

    print("\nThere is no usable GPU, so a version without kernels runs on the simulated driver.")
    print("SIMULATED DRIVER: what follows is no GPU timing.")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(FOLDER / "sim"), os.getenv("LD_LIBRARY_PATH")]))
    status = show("example_no_kernels", "simulated_driver")
    return status or find_faults(has_gpu=False)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
