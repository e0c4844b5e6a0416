"""Measures whether the race checker's time and memory grow faster than the job. It needs an idle GPU.

Each subject runs at a size and at ten times that size. It times itself after a warm-up.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent

FACTOR = 10
# Linear growth gives FACTOR and quadratic growth its square. Figures below the floors are mostly noise.
LARGEST_RATIO = 2 * FACTOR
FLOOR_MS = 10
FLOOR_MIB = 4


class Row(NamedTuple):
    title: str
    size: int


ROWS = {
    "pipeline": Row("Steps whose reader reads all finished rows", 5000),
    "launches": Row("Launches with no wait", 3000),
    "graph_nodes": Row("Kernel, copy and memset nodes of a graph", 300),
    "downloads": Row("Small downloads in flight", 1000),
    "value_waits": Row("Value waits on a counter", 1000),
    "allocations": Row("Stream-ordered allocations", 1000),
    "pinned_stores": Row("Kernels that store to pinned memory", 1000),
    "streams": Row("Short-lived streams", 500),
}


class Result(NamedTuple):
    ms: float
    start_mib: float
    peak_mib: float

    @property
    def added_mib(self) -> float:
        return self.peak_mib - self.start_mib


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=ROWS, default=list(ROWS), help="the rows to measure")
    add("--build", type=Path, metavar="DIR", help="the folder with scaling_subjects, which is compiled if missing")
    add("--output", type=Path, metavar="DIR", help="keep every run's output and report")
    add("--timeout", type=float, default=15, metavar="S", help="the seconds that one run may take")
    add("--plain", action="store_true", help="run without the checker, to see how the driver itself scales")
    return parser.parse_args()


def subjects(build: Path) -> Path:
    program = build.resolve() / "scaling_subjects"
    if not program.exists():
        build.mkdir(parents=True, exist_ok=True)
        options = ["-std=c++17", "-O2", "-g", "-arch=native"]
        subprocess.run(["nvcc", *options, "-o", program, HERE / "scaling_subjects.cu"], check=True)
    return program


def run(command: list[str], output: Path, timeout: float) -> Result:
    """Raises RuntimeError unless the subject prints its result and the status is 0, which means fully checked."""
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True) as process,
    ):
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise RuntimeError("timed out") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    text = output.read_text(errors="replace")
    printed = re.search(r"(?m)^result: (.*)", text)
    if process.returncode != 0 or not printed:
        raise RuntimeError(f"status {process.returncode}: {' '.join(text.split())[-300:]}")
    return Result(**json.loads(printed[1]))


def measure(name: str, size: int, program: Path, folder: Path, arguments: argparse.Namespace) -> Result:
    checker = [sys.executable, "-m", "cuda_events", "races", "--json", str(folder / f"{name}.{size}.report.json"), "--"]
    command = [*([] if arguments.plain else checker), str(program), name, str(size)]
    try:
        return run(command, folder / f"{name}.{size}.txt", arguments.timeout)
    except RuntimeError as error:
        raise RuntimeError(f"at {size:,}: {error}") from None


def scales(small: Result, large: Result) -> bool:
    time_ratio = large.ms / max(small.ms, FLOOR_MS)
    memory_ratio = large.added_mib / max(small.added_mib, FLOOR_MIB)
    return max(time_ratio, memory_ratio) <= LARGEST_RATIO


def describe(row: Row, small: Result, large: Result) -> str:
    return (
        f"{row.title}, {row.size:,} and {FACTOR * row.size:,}: "
        f"{small.ms:,.1f} and {large.ms:,.1f} ms ({large.ms / small.ms:.1f}x); "
        f"peak {small.peak_mib:.0f} and {large.peak_mib:.0f} MiB, "
        f"of which {small.added_mib:.1f} and {large.added_mib:.1f} came after the warm-up"
    )


def main() -> int:
    arguments = parse_arguments()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        program = subjects(arguments.build or Path(scratch))
        folder = (arguments.output or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only:
            row = ROWS[name]
            try:
                small, large = (measure(name, times * row.size, program, folder, arguments) for times in (1, FACTOR))
                is_ok, line = scales(small, large), describe(row, small, large)
            except RuntimeError as error:
                is_ok, line = False, f"{row.title}, {error}"
            print(f"{'ok' if is_ok else 'FAILED':7}{line}", flush=True)
            failures += not is_ok
    print(f"\n{len(arguments.only) - failures} ok, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
