"""Runs many commands at once, each in a process group of its own and under a time limit."""

import contextlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

SKIPPED = 77

# The commands already fill the cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}


@dataclass
class Job:
    command: list
    output: Path
    """Receives the standard output and the standard error."""
    environment: dict = field(default_factory=dict)


@dataclass
class Outcome:
    status: int | None
    """None after a timeout."""
    seconds: float
    output: str


def _kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _run(job, timeout, running):
    start = time.monotonic()
    with job.output.open("w") as output:
        try:
            process = subprocess.Popen(
                job.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=ONE_THREAD | dict(os.environ) | job.environment,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(127, 0, str(error))
    running.add(process)
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        status = None
        _kill_group(process)
        process.wait()
    running.discard(process)
    return Outcome(status, time.monotonic() - start, job.output.read_text(errors="replace"))


def run_all(jobs, workers, timeout):
    """Starts a dictionary's jobs in order, and yields each key with its outcome as the job ends."""
    running = set()
    pool = ThreadPoolExecutor(workers)
    try:
        keys = {pool.submit(_run, job, timeout, running): key for key, job in jobs.items()}
        for future in as_completed(keys):
            yield keys[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in running.copy():
            _kill_group(process)
