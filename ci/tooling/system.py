"""The checkout's folders, and running programs."""

import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUDA_EVENTS_BUILD", "build")
DEPS = ROOT / os.environ.get("CUDA_EVENTS_DEPS", ".deps")
JOBS = int(os.environ.get("CUDA_EVENTS_JOBS", len(os.sched_getaffinity(0))))
CXX = os.environ.get("CXX", "c++")
SKIPPED = 77  # The exit status of a program that cannot run here.

_locks: dict[object, threading.Lock] = {}


class CommandError(Exception):
    """A program failed. The text is its command line and its output."""


def exclusively(resource: object) -> threading.Lock:
    """The lock of something that stages share, such as a folder."""
    return _locks.setdefault(resource, threading.Lock())


def run(*command: str | Path, cwd: Path = ROOT, urgent: bool = False) -> str:
    """Runs a program quietly, and returns its output. Tests that time things are `urgent`: the rest yields to them."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words if urgent else ["nice", *words],
            cwd=cwd,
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
    """The project's files, relative to its root: all that git does not ignore, committed or not."""
    with tempfile.TemporaryDirectory() as empty:
        repository = ROOT / ".git"
        if not repository.exists():  # An archive has none, but its .gitignore still counts.
            repository = Path(empty)
            run("git", "init", "--bare", repository)
        git: list[str | Path] = ["git", "--git-dir", repository, "--work-tree", ROOT]
        listing = run(*git, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = (ROOT / name for name in listing.split("\0"))
    return sorted(file.relative_to(ROOT) for file in files if file.is_file() and not {BUILD, DEPS} & set(file.parents))


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    try:
        return "GPU 0" in run("nvidia-smi", "-L")
    except CommandError:
        return False
