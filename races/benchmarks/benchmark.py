"""Measures what the race checker costs, beside PyTorch's stream sanitizer and compute-sanitizer. It needs an idle GPU.

The subjects time themselves after a warm-up, so a tool's start is not counted.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent

Result = dict[str, float]

TOOLS = {
    "plain": [],
    "ours": [sys.executable, "-m", "cuda_events", "races", "--"],
    "pytorch": ["env", "TORCH_CUDA_SANITIZER=1"],
    "memcheck": ["compute-sanitizer", "--tool", "memcheck", "--report-api-errors", "no"],
}


class Row(NamedTuple):
    title: str
    is_python: bool
    tools: tuple[str, ...]


ROWS = {
    "train": Row("A training step", True, ("plain", "ours", "pytorch", "memcheck")),
    "bandwidth": Row("A bandwidth-bound kernel on two streams", False, ("plain", "ours", "memcheck")),
    "launches": Row("100,000 tiny launches", False, ("plain", "ours", "memcheck")),
    "managed_compute": Row("Managed memory beside a compute-bound kernel", False, ("plain", "ours")),
    "managed_bandwidth": Row("Managed memory beside a bandwidth-bound kernel", False, ("plain", "ours")),
    "managed_rounds": Row("2,000 short rounds on a small managed array", False, ("plain", "ours")),
    "growth": Row("A small model under the checker", True, ("ours",)),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=ROWS, default=list(ROWS), help="the rows to measure")
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="the tools to measure")
    add("--build", type=Path, metavar="DIR", help="the folder with kernel_subjects, which is compiled if it is missing")
    add("--timeout", type=float, default=45, metavar="S", help="the seconds that one run may take")
    return parser.parse_args()


def subject(row: str, build: Path) -> list[str]:
    """The command of a row's subject."""
    if ROWS[row].is_python:
        return [sys.executable, str(HERE / "training_subjects.py"), row]
    program = build.resolve() / "kernel_subjects"
    if not program.exists():
        build.mkdir(parents=True, exist_ok=True)
        options = ["-std=c++17", "-O2", "-g", "-arch=native"]
        subprocess.run(["nvcc", *options, "-o", program, HERE / "kernel_subjects.cu"], check=True)
    return [str(program), row]


def run(command: list[str], timeout: float) -> Result:
    """Raises OSError or RuntimeError unless the subject ends well and prints its result."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", start_new_session=True
    ) as process:
        try:
            output = process.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            raise RuntimeError("timed out") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    printed = re.search(r"(?m)^result: (.*)", output)
    if process.returncode != 0 or not printed:
        ending = "".join(f"\n    {line[:200]}" for line in output.splitlines()[-20:])
        raise RuntimeError(f"status {process.returncode}, {printed[0] if printed else 'no result'}{ending}")
    result: Result = json.loads(printed[1])
    return result


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for title, *cells in rows:
        print(title.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")


def time_cell(results: dict[str, Result | None], tool: str) -> str:
    if tool not in results:
        return "-"
    result, plain = results[tool], results.get("plain")
    if result is None:
        return "failed"
    ratio = f" ({result['ms'] / plain['ms']:.1f}x)" if plain and tool != "plain" else ""
    return f"{result['ms']:.2f} ms{ratio}"


def print_results(results: dict[str, dict[str, Result | None]], tools: list[str]) -> None:
    timed = [row for row in results if row != "growth"]
    if timed:
        rows = [[ROWS[row].title, *(time_cell(results[row], tool) for tool in tools)] for row in timed]
        print_table([["", *tools], *rows])
    if growth := results.get("growth", {}).get("ours"):
        titles = {"ms": "Time of a step, ms", "host_mib": "Resident host memory, MiB", "gpu_mib": "GPU memory, MiB"}
        rows = [[title, *(f"{growth[f'{key}_{step}']:.2f}" for step in (100, 1000))] for key, title in titles.items()]
        print_table([[ROWS["growth"].title, "step 100", "step 1,000"], *rows])


def measure(command: list[str], label: str, timeout: float) -> Result | None:
    """Runs a subject and prints how that went, so that an interrupted benchmark loses nothing."""
    start = time.monotonic()
    try:
        result = run(command, timeout)
    except (OSError, RuntimeError) as error:
        print(f"{label}: FAILED: {error}", flush=True)
        return None
    figures = ", ".join(f"{key} {value:.2f}" for key, value in result.items())
    print(f"{label}: {figures} (ran for {time.monotonic() - start:.0f} s)", flush=True)
    return result


def main() -> int:
    arguments = parse_arguments()
    results: dict[str, dict[str, Result | None]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for row in arguments.only:
            results[row] = {}
            for tool in ROWS[row].tools:
                if tool in arguments.tools:
                    command = [*TOOLS[tool], *subject(row, arguments.build or Path(scratch))]
                    results[row][tool] = measure(command, f"{row}, {tool}", arguments.timeout)
    print_results(results, arguments.tools)
    return 1 if any(None in row.values() for row in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
