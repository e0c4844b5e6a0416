"""The checkout's folders, and running programs."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUDA_EVENTS_BUILD", "build")
DEPS = ROOT / os.environ.get("CUDA_EVENTS_DEPS", ".deps")
JOBS = int(os.environ.get("CUDA_EVENTS_JOBS", len(os.sched_getaffinity(0))))
CXX = os.environ.get("CXX", "c++")
SKIPPED = 77  # The exit status of a program that cannot run here.


class CommandError(Exception):
    """A program failed. The text is its command line and its output."""


def run(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    """Runs a program quietly, with `env` added to the environment, and returns its output."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise CommandError(str(error)) from error
    if result.returncode != 0:
        raise CommandError(f"$ {shlex.join(words)}\n{result.stdout}")
    return result.stdout


def sources() -> list[Path]:
    """The project's files, relative to its root. An archive has no git to ask."""
    tops = [ROOT / name for name in (".ci", ".devcontainer", "ci", "cmake", "docs", "libcudacxx", "test")]
    files = (file for top in tops for file in top.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return sorted(file.relative_to(ROOT) for file in files)


def prepend_path(variable: str, folder: Path) -> None:
    """Puts `folder` first in a search path, for every program started from now on."""
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    try:
        return "GPU 0" in run("nvidia-smi", "-L")
    except CommandError:
        return False
