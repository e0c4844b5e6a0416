"""Runs `cuda-events stalls` as a user does."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "cuda_events", "stalls"]
SPOILS_FREED_MEMORY = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"  # As GLIBC_TUNABLES.


def stalls(folder, *arguments, **settings):
    """The finished process, with the JSON report as `report`."""
    file = folder / "report.json"
    command = [*COMMAND, "--json", file, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False, **settings)
    done.report = json.loads(file.read_text()) if file.exists() else None
    return done


def script(folder, source, name="program.py"):
    (folder / name).write_text(textwrap.dedent(source))
    return [sys.executable, folder / name]


def steady(report):
    """That of the only process with one."""
    (part,) = (each["steady"] for each in report["processes"] if each["steady"])
    return part


def by_source(report):
    return {each["location"]["source"]: each for each in steady(report)["stalls"] if each["location"]}
