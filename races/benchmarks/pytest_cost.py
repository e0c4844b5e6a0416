"""Measures what --cuda-races costs a suite of small PyTorch tests, from start to exit. It needs an idle GPU."""

import argparse
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

SUITE = Path(__file__).with_name("small_tests.py")
WAYS = {"plain": [], "--cuda-races": ["--cuda-races"], "--cuda-side-stream": ["--cuda-side-stream"]}


def seconds(options: list[str]) -> float:
    # The project's own configuration turns the plugin off.
    command = [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", "-p", "no:cacheprovider", *options, str(SUITE)]
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.monotonic() - start
    if done.returncode != 0 or not re.search(r"(?m)^300 passed", done.stdout):
        sys.exit(f"The suite failed with status {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="of each way, in turn")
    runs = parser.parse_args().runs
    seconds([])  # It fills the caches of files and bytecode.
    rounds = [{way: seconds(options) for way, options in WAYS.items()} for _ in range(runs)]
    medians = {way: statistics.median(each[way] for each in rounds) for way in WAYS}
    for way, median in medians.items():
        times = ", ".join(f"{each[way]:.1f}" for each in rounds)
        print(f"{way:20}{median:6.1f} s {median / medians['plain']:6.2f}x   ({times})")


if __name__ == "__main__":
    main()
