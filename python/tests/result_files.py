"""Makes result files by hand, and runs the commands that read them."""

import json
import os
import subprocess
import sys
from pathlib import Path

RELEASED = Path(__file__).with_name("results_v1.jsonl")
COMMAND = [sys.executable, "-m", "cuda_events"]

# What five processes make of one time.
NOISE = (1.0, 1.001, 0.999, 1.002, 0.998)


def measurement(name="k", time=50_000, run="r", gpu="H100", **others):
    return {
        "format": "cuda_events.measurement",
        "version": 1,
        "name": name,
        "run_id": run,
        "environment": {"gpu": gpu, "driver_version": "13.0", "library_version": "1.1.0"},
        "median_ns": round(time),
        "median_low_ns": round(time),
        "median_high_ns": round(time),
        "warnings": [],
        **others,
    }


def runs(side, name="k", time=50_000, noise=NOISE, **others):
    return [measurement(name, time * factor, f"{side}{index}", **others) for index, factor in enumerate(noise)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(path, records):
    path.write_text(lines(records))
    return path


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def command(*arguments, **options):
    variables = {name: value for name, value in os.environ.items() if name not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, check=False, env=variables, **options)


def row(text, start):
    """The one line of a table that starts with these words, with single spaces."""
    (found,) = (line for line in (" ".join(line.split()) for line in text.splitlines()) if line.startswith(start + " "))
    return found
