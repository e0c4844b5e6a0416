"""Starts the benchmarks' programs together, since their imports are slow, and then runs one at a time."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
STALLS = [sys.executable, "-m", "cuda_events", "stalls"]


def build(name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["nvcc", "-O2", "-g", "-arch=native", HERE / f"{name}.cu", "-o", folder / name], check=True)
    return folder / name


class Program:
    """It prints "ready", waits for a byte, and ends with a line of JSON."""

    def __init__(self, *command: str | Path) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    def await_ready(self) -> None:
        assert self._process.stdout
        self._process.stdout.readline()

    def run(self) -> Any:  # noqa: ANN401
        output, errors = self._process.communicate("\n")
        if self._process.returncode != 0:
            sys.exit(f"{self._process.args!r} failed:\n{errors}")
        return json.loads(output.splitlines()[-1].removeprefix("result: "))
