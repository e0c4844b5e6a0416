"""Passes a running program's records on to the report, the JSON file and the log."""

from pathlib import Path

from .._command import records
from .._command.console import Console
from .._command.outputs import OutputFile
from .._command.status import CommandError
from . import json_report, log, report
from .record_folder import RecordFolder
from .results import Process, Results
from .symbols import symbolise


class Monitor:
    """A failure here becomes one of the results' errors, and never disturbs the program."""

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
        self._write_log(log.HEADER)
        self._write_json(complete=False)

    def poll(self) -> None:
        changed = False
        for path, lines in self._folder.new_lines():
            if path not in self._processes:
                self._processes[path] = self._results.add_process(symbolise)
            changed |= self._receive(self._processes[path], lines)
            if new := self._results.findings[self._printed :]:
                self._printed += len(new)
                self._write_json(complete=False)
                self._console.write(line for each in new for line in report.describe(each, with_count=False))
                changed = False
        if changed:
            self._write_json(complete=False)

    def finish(self) -> None:
        self.poll()
        if not self._folder.exists:
            self._results.add_error("the checker's temporary folder was removed while the program ran")
        self._write_log(log.CLOSING)
        self._write_json(complete=True)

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
                    entries.append(log.entry(process, record))
            except ValueError as error:
                self._results.add_error(f"a record of {process} cannot be read: {error}")
        self._write_log(b"".join(entries))
        return changed

    def _write_log(self, data: bytes) -> None:
        try:
            if self._log:
                self._log.append(data)
        except CommandError as error:
            self._log = None  # With a gap in it, the log would replay as a different program.
            self._results.add_error(str(error))

    def _write_json(self, *, complete: bool) -> None:
        try:
            if self._json and (complete or self._json.is_regular):
                self._json.replace(json_report.encode(self._results, complete=complete, replayed=False))
        except CommandError as error:
            self._results.add_error(str(error))
