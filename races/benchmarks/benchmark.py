"""Measures what the race checker costs, beside PyTorch's stream sanitizer and compute-sanitizer. It needs an idle GPU.

The subjects time themselves, so a tool's start is not counted. The steady step is the mean of a run's second half. The
whole run has 200 steps, and includes the checker's learning. The slow tools take only a few steps.
"""

import argparse
import contextlib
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

RACES = [sys.executable, "-m", "cuda_events", "races"]
TOOLS = {
    "plain": [],
    "ours": [*RACES, "--"],
    "mark-all": [*RACES, "--mark-all", "--"],
    "pytorch": ["env", "TORCH_CUDA_SANITIZER=1"],
    "memcheck": ["compute-sanitizer", "--tool", "memcheck", "--report-api-errors", "no"],
}
FAST_TOOLS = ("plain", "ours")
NATIVE_TOOLS = (*FAST_TOOLS, "mark-all", "memcheck")
STEPS, FEW_STEPS = 200, 4


class Row(NamedTuple):
    title: str
    is_python: bool
    tools: tuple[str, ...] = tuple(TOOLS)


ROWS = {
    "llama": Row("A Llama training step", True),
    "resnet": Row("A ResNet-50 training step", True),
    "llama_lengths": Row("The Llama with a new length in each step", True),
    "fsdp": Row("FSDP2 on two ranks", True),
    "generate": Row("A token of generate", True),
    "replay": Row("Replaying a captured ResNet-50", True, NATIVE_TOOLS),
    "launch_bound": Row("A launch-bound training step", True),
    "bandwidth": Row("A bandwidth-bound kernel on two streams", False, NATIVE_TOOLS),
    "launches": Row("100,000 tiny launches", False, NATIVE_TOOLS),
    "managed_compute": Row("Managed memory beside a compute-bound kernel", False, FAST_TOOLS),
    "managed_bandwidth": Row("Managed memory beside a bandwidth-bound kernel", False, FAST_TOOLS),
    "managed_rounds": Row("2,000 short rounds on a small managed array", False, FAST_TOOLS),
    "growth": Row("A small model under the checker", True, ("ours",)),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=ROWS, default=list(ROWS), help="the rows to measure")
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="the tools to measure")
    add("--build", type=Path, metavar="DIR", help="the folder with kernel_subjects, which is compiled if it is missing")
    add("--timeout", type=float, default=90, metavar="S", help="the seconds that one run may take")
    return parser.parse_args()


def subject(row: str, steps: int, build: Path) -> list[str]:
    """The command of a row's subject."""
    if ROWS[row].is_python:
        ranks = [sys.executable, str(HERE.parent / "test" / "corpus_ranks.py")] if row == "fsdp" else []
        return [*ranks, sys.executable, str(HERE / "training_subjects.py"), row, str(steps)]
    program = build.resolve() / "kernel_subjects"
    if not program.exists():
        build.mkdir(parents=True, exist_ok=True)
        options = ["-std=c++17", "-O2", "-g", "-arch=native"]
        subprocess.run(["nvcc", *options, "-o", program, HERE / "kernel_subjects.cu"], check=True)
    return [str(program), row]


class Run:
    """Starting Python's frameworks takes longer than most subjects. So several start at once, and then take turns."""

    def __init__(self, row: str, tool: str, build: Path) -> None:
        self.row, self.tool = row, tool
        self._command = [*TOOLS[tool], *subject(row, STEPS if tool in FAST_TOOLS else FEW_STEPS, build)]
        self._process: subprocess.Popen[str] | None = None
        self._output = ""

    def start(self) -> subprocess.Popen[str]:
        self._process = self._process or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        return self._process

    def wait_until_ready(self) -> None:
        for line in self.start().stdout or ():
            self._output += line
            if line == "ready\n":
                return

    def finish(self, timeout: float) -> Result:
        """Raises OSError or RuntimeError unless the subject ends well and prints its result."""
        process = self.start()
        try:
            output = self._output + process.communicate("go", timeout)[0]  # There is a byte for each rank.
        except subprocess.TimeoutExpired:
            raise RuntimeError("timed out") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        printed = re.search(r"(?m)^result: (.*)", output)
        if not printed or process.returncode != 0:
            ending = "".join(f"\n    {line[:200]}" for line in output.splitlines()[-20:])
            raise RuntimeError(f"status {process.returncode}, {printed[0] if printed else 'no result'}{ending}")
        result: Result = json.loads(printed[1])
        if self.tool == "ours" and (counts := re.search(r"Checked ([\d,]+) kernels \(([\d,]+) marked", output)):
            result["marked_percent"] = 100 * int(counts[2].replace(",", "")) / int(counts[1].replace(",", ""))
            result["possible_races"] = len(re.findall(r"(?m)^possible race", output))
        return result


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for title, *cells in rows:
        print(title.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")


def time_cell(results: dict[str, Result | None], tool: str, key: str, unit: str) -> str:
    result, plain = results.get(tool, {}), results.get("plain")
    if not result or key not in result:
        return "failed" if result is None else "-"
    ratio = f" ({result[key] / plain[key]:.2f}x)" if plain and tool != "plain" else ""
    return f"{result[key]:.2f} {unit}{ratio}"


def print_results(results: dict[str, dict[str, Result | None]], tools: list[str]) -> None:
    timed = [row for row in results if row != "growth"]
    for title, key, unit, shown in ("Steady", "ms", "ms", tools), ("The whole run", "whole_s", "s", list(FAST_TOOLS)):
        rows = [[ROWS[row].title, *(time_cell(results[row], tool, key, unit) for tool in shown)] for row in timed]
        print_table([[title, *shown], *rows])
    if growth := results.get("growth", {}).get("ours"):
        titles = {"ms": "Time of a step, ms", "host_mib": "Resident host memory, MiB", "gpu_mib": "GPU memory, MiB"}
        rows = [
            [title, *(f"{growth[f'{key}_{step}']:.2f}" for step in (1000, 10_000))] for key, title in titles.items()
        ]
        print_table([[ROWS["growth"].title, "step 1,000", "step 10,000"], *rows])


def measure(run: Run, timeout: float) -> Result | None:
    """Runs a subject and prints how that went, so that an interrupted benchmark loses nothing."""
    start, label = time.monotonic(), f"{run.row}, {run.tool}"
    try:
        result = run.finish(timeout)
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
        build = arguments.build or Path(scratch)
        runs = [Run(row, tool, build) for row in arguments.only for tool in ROWS[row].tools if tool in arguments.tools]
        at_once = len(os.sched_getaffinity(0))
        for first in range(0, len(runs), at_once):
            group = runs[first : first + at_once]
            for prepare in (Run.start, Run.wait_until_ready):
                for run in group:
                    if ROWS[run.row].is_python:
                        with contextlib.suppress(OSError):  # Its turn reports that.
                            prepare(run)
            for run in group:
                results.setdefault(run.row, {})[run.tool] = measure(run, arguments.timeout)
    print_results(results, arguments.tools)
    return 1 if any(None in row.values() for row in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
