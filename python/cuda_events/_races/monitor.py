"""Passes a running program's records on to the report, the JSON file and the log."""

from pathlib import Path

from .._command import records
from .._command.console import Console
from .._command.outputs import OutputFile
from . import json_report, log, report
from .record_folder import RecordFolder, State
from .results import Process, Results
from .symbols import symbolise


class Monitor:
    """A failure here is noted in the results, and never disturbs the program."""

    def __init__(
        self, folder: Path, results: Results, console: Console, json: OutputFile | None, log_file: OutputFile | None
    ) -> None:
        self._folder = RecordFolder(folder)
        self._results = results
        self._console = console
        self._json = json
        self._log = log_file
        self._processes: dict[Path, Process] = {}
        self._printed = 0
        self._json_is_whole = False
        self._write_log(log.HEADER + b"".join(map(log.run_error, results.errors)))
        self._write_json()

    def poll(self) -> None:
        changed = False
        for path, lines in self._folder.new_lines():
            changed |= self._receive(self._process(path), lines)
            if new := self._results.findings[self._printed :]:
                self._printed += len(new)
                self._write_json()
                with self._results.noting_output_failure():
                    self._console.deliver(line for each in new for line in report.describe(each, with_count=False))
                changed = False
        if changed:
            self._write_json()

    def finish(self) -> None:
        # A process may still be running. What its state counts as done is in the records that are read afterwards.
        states = self._folder.states()
        self.poll()
        for path in sorted({*self._processes, *states}):
            process = self._process(path)
            state = states.get(path) or State(process.in_flight, 0)
            unwritten = state.unwritten or self._folder.partial_line(path)
            record = {"type": "state", "in_flight": state.in_flight, "unwritten": unwritten}
            process.receive(record)
            self._write_log(log.line_for(process, record))
        if not self._folder.exists:
            self._add_error("its temporary folder was removed while the program ran")
        self._results.finished = True
        self._write_log(log.CLOSING)
        self._write_json()

    def commit(self) -> None:
        """After `finish`, lets the files that are whole replace earlier ones."""
        for file in filter(None, [self._log, self._json if self._json_is_whole else None]):
            with self._results.noting_output_failure():
                file.commit()

    def _process(self, path: Path) -> Process:
        if path not in self._processes:
            self._processes[path] = self._results.add_process(symbolise)
        return self._processes[path]

    def _add_error(self, message: str) -> None:
        if message not in self._results.errors:
            self._results.add_error(message)
            self._write_log(log.run_error(message))

    def _receive(self, process: Process, lines: list[bytes]) -> bool:
        """Returns whether the results may have changed."""
        entries, changed = [], False
        for line in lines:
            try:
                record = records.parse(line)
                if record.get("type") != "op":
                    process.receive(record)
                    changed |= record["type"] != "site"
                if self._log:
                    entries.append(log.line_for(process, record))
            except ValueError as error:
                self._add_error(f"a record of {process} cannot be read: {error}")
        self._write_log(b"".join(entries))
        return changed

    def _write_log(self, data: bytes) -> None:
        # After a failure nothing more is written: with a gap in it, the log would replay as a different program.
        file, self._log = self._log, None
        if file:
            with self._results.noting_output_failure():
                file.append(data)
                self._log = file

    def _write_json(self) -> None:
        if self._json and (self._results.finished or self._json.is_regular):
            with self._results.noting_output_failure():
                self._json.replace(json_report.encode(self._results, replayed=False))
                self._json_is_whole = self._results.finished
