"""Runs a program again and again, and collects the results of the runs that finish."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from .._command.console import FAINT, STDERR, Console, Line
from .._command.outputs import OutputFile, temporary_folder
from .._command.quantities import counted, size
from .._command.status import CommandError, cannot_run
from . import result_file
from .cases import Measurement

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_GRACE_SECONDS = 3


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Turns the signals that would end us into Interrupted, so that the program is stopped and nothing is left."""

    def interrupt(number: int, _: object) -> None:
        raise Interrupted(number)

    heeded = [number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in heeded}
    previous[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Ignoring it would discard the status.
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Series:
    """The runs of one program. Each finished run is saved at once, but an earlier file stays until `commit`."""

    def __init__(self, subject: str, command: list[str], file: str | None, stdout: int | None = None) -> None:
        self.measurements: list[Measurement] = []
        self.finished = 0
        self._subject = subject
        self._command = command
        self._stdout = stdout
        self._unnamed = 0  # The most that one run has dropped.
        self._data = bytearray()
        self._output = OutputFile(file, result_file.KIND) if file else None

    def __enter__(self) -> "Series":
        try:
            if self._output:
                self._output.check_replaceable()
        except CommandError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._output:
            self._output.close()
            runs = counted(self.finished, "run")
            say(f"saved {runs} in {self._output.written_to}" if self.finished else f"did not write {self._output.name}")

    def commit(self) -> None:
        """Says that the series is whole."""
        if self._output:
            self._output.commit()

    def notes(self) -> list[str]:
        if not self._unnamed:
            return []
        return [
            f"{counted(self._unnamed, 'measurement')} in a run of {self._subject} had no name, and "
            f"{'was' if self._unnamed == 1 else 'were'} dropped. Set the option `name`, or run it in a test of pytest."
        ]

    def run(self, planned: int) -> None:
        """Raises CommandError, with the program's status if it failed."""
        title = f"run {self.finished + 1} of {planned} of {self._subject}"
        say(f"{title} ...")
        start = time.monotonic()
        with temporary_folder("bench") as folder:
            path = Path(folder, "results.jsonl").absolute()
            unnamed = path.with_name("unnamed")  # It gets one byte for each such result.
            path.touch()
            unnamed.touch()
            variables = {"CUDA_EVENTS_RESULTS": str(path), "CUDA_EVENTS_UNNAMED": str(unnamed)}
            status = _execute(self._command, {**os.environ, **variables}, self._stdout)
            if status > 0:
                raise CommandError(f"{title} failed with status {status}", status)
            if status < 0:
                raise CommandError(f"{title} was ended by signal {-status} ({signal.strsignal(-status)})", 128 - status)
            data = result_file.read(str(path))
            self._unnamed = max(self._unnamed, len(result_file.read(str(unnamed))))
        measured = result_file.parse(data, f"the results of {title}")
        if not measured:
            raise CommandError(
                f"{title} measured nothing with a name. Set the option `name` of measure, compare or rank, and check "
                "that the program was built with the headers of this release and inherits CUDA_EVENTS_RESULTS."
            )
        self._keep(data, measured)
        cases = counted(len({each.case for each in measured}), "case")
        disqualified = len({each.case for each in measured if each.disqualified})
        remark = f", {disqualified} disqualified" if disqualified else ""
        say(f"{title}: {cases} in {time.monotonic() - start:.1f} s{remark}")

    def _keep(self, data: bytearray, measured: list[Measurement]) -> None:
        if self._output:
            if len(self._data) + len(data) > result_file.SIZE_LIMIT:
                raise CommandError(f"{self._output.name} would exceed the limit of {size(result_file.SIZE_LIMIT)}")
            self._data += data
            self._output.replace(bytes(self._data if self._output.is_regular else data))
        self.measurements += measured
        self.finished += 1


def say(text: str) -> None:
    Console(STDERR).write([Line(f"cuda-events: {text}", FAINT)])


def _execute(command: list[str], environment: dict[str, str], stdout: int | None) -> int:
    try:
        process = subprocess.Popen(command, env=environment, stdout=stdout)
    except OSError as error:
        raise cannot_run(command[0], error) from None
    try:
        return process.wait()
    except Interrupted as interruption:
        # A shell passes no signal on, and a process that is left over would disturb the next job.
        family = []
        with contextlib.suppress(psutil.Error):
            program = psutil.Process(process.pid)
            family = [program, *program.children(recursive=True)]
        # A signal from the terminal has reached the program too, so it first gets a moment to act on that.
        for seconds, number in ((0.5, interruption.number), (_GRACE_SECONDS, signal.SIGKILL)):
            with contextlib.suppress(subprocess.TimeoutExpired, Interrupted):
                process.wait(seconds)
            for member in family:
                with contextlib.suppress(psutil.Error):
                    member.send_signal(number)
        raise
