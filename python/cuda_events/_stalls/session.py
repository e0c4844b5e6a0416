"""Passes the records of a run or of a log on to their processes, and to the trace and the log."""

import time
from collections.abc import Callable, Hashable

import psutil

from .._command import logs
from .._command.outputs import OutputFailures, OutputFile
from .._command.records import Record, field
from .._stacks.sites import Sites
from .places import Suppressions
from .process import Process
from .results import ProcessResult
from .trace import Trace

LOG = logs.LogFormat("stalls", version=1)

_SILENT_SECONDS = 2  # A process in another container may be alive although its number is unknown here.


class Session:
    """A file that cannot be written is noted, and never disturbs the program."""

    def __init__(
        self,
        suppressions: Suppressions,
        new_sites: Callable[[], Sites],
        trace_file: OutputFile | None,
        log_file: OutputFile | None,
    ) -> None:
        self.errors: list[str] = []
        self.program_status: int | None = None
        self.output_failures = OutputFailures()
        self.trace = Trace(lambda data: self._write(trace_file, data)) if trace_file else None
        self._suppressions = suppressions
        self._new_sites = new_sites
        self._log = log_file
        self._whole_files = [file for file in (trace_file, log_file) if file]
        self._processes: dict[Hashable, Process] = {}
        self._last_heard: dict[Hashable, float] = {}
        self._write(log_file, LOG.header)

    def receive(self, source: Hashable, record: Record) -> None:
        """Raises ValueError, with the reason, for a bad record."""
        if source not in self._processes:
            self._processes[source] = Process(len(self._processes) + 1, self._new_sites(), self._suppressions)
            self._processes[source].model.keep_slices(bool(self.trace and not self.trace.is_full))
        process = self._processes[source]
        process.receive(record)
        self._last_heard[source] = time.monotonic()
        if self.trace and record["type"] in ("calls", "end", "dead"):
            self.trace.add(process)
        if self._log:
            # A log needs no binary or source file, so it has a wait's frames, and its text before it.
            if record["type"] == "site" and "frames" in record:
                record = {**record, "frames": [frame.to_record() for frame in process.sites.stack(record["id"])]}
            for each in (*process.sites.new_sources, record):
                self._write(self._log, logs.encode({"type": each["type"], "process": process.number, **each}))
        process.sites.new_sources.clear()

    def retire_dead_processes(self) -> None:
        """Lets the models of those that were killed, or left through _exit, free their records."""
        for source, moment in list(self._last_heard.items()):
            result = self._processes[source].result
            if time.monotonic() > moment + _SILENT_SECONDS and not psutil.pid_exists(result.pid):
                if not result.ended:
                    self.receive(source, {"type": "dead"})
                del self._last_heard[source]

    def add_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)
            self._write(self._log, logs.run_error(message))

    def add_status(self, status: int) -> None:
        self.program_status = status
        self._write(self._log, logs.encode({"type": "status", "status": status}))

    def replay(self, path: str) -> logs.CutOffError | None:
        """A log that is cut off is taken as far as it goes, and the error returned. Raises CommandError otherwise."""
        try:
            for _, line, record in LOG.read(path):
                try:
                    if record.get("type") == "error" and "process" not in record:
                        self.add_error(field(record, "message", str))
                    elif record.get("type") == "status":
                        self.add_status(field(record, "status", int))
                    else:
                        self.receive(field(record, "process", int), record)
                except ValueError as error:
                    raise logs.damaged(path, line, error) from None
        except logs.CutOffError as error:
            return error
        return None

    def finish(self) -> list[ProcessResult]:
        results = []
        for process in self._processes.values():
            results.append(process.finish())
            if self.trace:
                self.trace.add(process)
        if self.trace:
            self.trace.close()
        self._write(self._log, logs.CLOSING)
        for file in self._whole_files:
            with self.output_failures.noting():
                file.commit()
        return results

    def _write(self, file: OutputFile | None, data: bytes) -> None:
        """After a failure nothing more is written: with a gap in it, a log would replay as a different program."""
        if file in self._whole_files:
            self._whole_files.remove(file)
            with self.output_failures.noting():
                file.append(data)
                self._whole_files.append(file)
