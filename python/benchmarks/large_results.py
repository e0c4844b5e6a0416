"""Times report and compare on result files of 10,000 and 100,000 lines. It needs no GPU."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEMPLATE = Path(__file__).parents[1] / "tests/results_v1.jsonl"
COMMANDS = ("report {}", "report --format google-benchmark {}", "compare {} {}")


def write(path: Path, lines: int, cases: int) -> None:
    record, generator = json.loads(TEMPLATE.read_text().splitlines()[0]), random.Random(0)
    with path.open("w") as file:
        for line in range(lines):
            run, case = divmod(line, cases)
            median = round((2000 + 50 * case) * generator.gauss(1, 0.01))
            record.update(run_id=str(run), parameters={"n": str(case)})
            record.update(median_ns=median, median_low_ns=median - 16, median_high_ns=median + 16)
            print(json.dumps(record), file=file)


def seconds(command: str, path: Path) -> float:
    start = time.perf_counter()
    words = [str(path) if word == "{}" else word for word in command.split()]
    subprocess.run([sys.executable, "-m", "cuda_events", *words], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    print("File | Command | 10,000 lines | 100,000 lines | Ratio")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        for shape, cases in (("100 cases", (100, 100)), ("5 runs", (2000, 20_000))):
            write(small, 10_000, cases[0])
            write(large, 100_000, cases[1])
            for command in COMMANDS:
                short, long = seconds(command, small), seconds(command, large)
                print(f"{shape} | {command.replace(' {}', '')} | {short:.2f} s | {long:.2f} s | {long / short:.1f}")


if __name__ == "__main__":
    main()
