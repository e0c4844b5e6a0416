"""Runs many commands at once, each in a process group of its own and under a time limit."""

import contextlib
import os
import signal
import subprocess
import sys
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


def report_file(label, folder):
    return folder / f"{label}.report.json"


def checker_job(label, command, folder, keep_log=False, mark_all=False):
    """A run of the checker with its default options, unless `mark_all`. It removes an earlier run's report."""
    report_file(label, folder).unlink(missing_ok=True)
    checker = [sys.executable, "-m", "cuda_events", "races", "--json", str(report_file(label, folder))]
    checker += ["--mark-all"] * mark_all
    if keep_log:
        checker += ["--log", str(folder / f"{label}.jsonl")]
    return Job([*checker, "--", *command], folder / f"{label}.txt")


def _environment(job):
    modules = filter(None, [str(Path(__file__).resolve().parent), os.getenv("PYTHONPATH")])
    return ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(modules)} | job.environment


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
                env=_environment(job),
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
    # Leaving by an exception ends the jobs, which are in other process groups.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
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
