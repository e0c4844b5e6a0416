"""Passes a running program's records on to the report, the JSON file and the log."""

import time
from collections.abc import Hashable
from pathlib import Path

from .._command import logs, records
from .._command.console import Console
from .._command.outputs import OutputFile
from .._command.record_folder import RecordFolder, State
from .._stacks.sites import Sites
from .._stacks.sources import Sources
from .._stacks.symbols import symbolise
from . import finding_text, json_report, log
from .process import Process
from .report import Report
from .results import Results

# The pairs of one cause come in a burst. A finding is printed once that has paused, or has gone on for too long.
_PAUSE_SECONDS = 1
_LONGEST_DELAY_SECONDS = 5
_JSON_SHARE = 0.1  # Of the time, for rewriting the file when only counts have changed.


class Monitor:
    """A failure here is noted in the results, and never disturbs the program. Without a console it prints nothing."""

    def __init__(
        self,
        folder: Path,
        results: Results,
        console: Console | None,
        json: OutputFile | None,
        log_file: OutputFile | None,
    ) -> None:
        self._folder = RecordFolder(folder)
        self._results = results
        self._console = console
        self._json = json
        self._log = log_file
        self._processes: dict[Path, Process] = {}
        self._numbers: dict[Hashable, int] = {}  # Those of the printed findings, by their pairs.
        self._unprinted: list[float] = []  # When pairs have come.
        self._json_is_stale = False
        self._json_is_due = 0.0
        self._json_is_whole = False
        self._write_log(log.FORMAT.header + b"".join(map(logs.run_error, results.errors)))
        self._write_json()

    def poll(self) -> None:
        for path, lines in self._folder.new_lines():
            process = self._process(path)
            known = len(process.pairs)
            self._json_is_stale |= self._receive(process, lines)
            if len(process.pairs) > known:
                self._unprinted.append(time.monotonic())
                self._json_is_due = 0
        now = time.monotonic()
        if self._json_is_stale and now >= self._json_is_due:
            self._write_json()
        if self._unprinted and now > min(
            self._unprinted[-1] + _PAUSE_SECONDS, self._unprinted[0] + _LONGEST_DELAY_SECONDS
        ):
            self._print_findings()

    def finish(self) -> Report:
        # A process may still be running. What its state counts as done is in the records that are read afterwards.
        states = self._folder.states()
        self.poll()
        for path in sorted({*self._processes, *states}):
            process = self._process(path)
            state = states.get(path) or State(process.state.in_flight, 0)
            unwritten = state.unwritten or self._folder.partial_line(path)
            record = {"type": "state", "in_flight": state.in_flight, "unwritten": unwritten}
            process.receive(record)
            self._write_log(log.line_for(process, record))
        if not self._folder.exists:
            self._add_error("its temporary folder was removed while the program ran")
        self._results.finished = True
        self._write_log(logs.CLOSING)
        report = self._report()
        self._write_json(report)
        self._print_findings(report)
        return report

    def commit(self) -> None:
        """After `finish`, lets the files that are whole replace earlier ones."""
        for file in filter(None, [self._log, self._json if self._json_is_whole else None]):
            with self._results.output_failures.noting():
                file.commit()

    def _report(self) -> Report:
        """Its findings keep the numbers under which they were printed."""
        report = self._results.report()
        used: set[int] = set()
        unused = max(self._numbers.values(), default=0) + 1
        for finding in report.findings:
            printed = {
                self._numbers.get(pair.identity, 0) for pair in finding.pairs if pair.possible == finding.possible
            }
            finding.number = min(printed - used - {0}, default=unused)
            unused += finding.number == unused
            used.add(finding.number)
        report.findings.sort(key=lambda finding: finding.number)
        return report

    def _process(self, path: Path) -> Process:
        if path not in self._processes:
            self._processes[path] = self._results.add_process(Sites(symbolise, Sources()))
        return self._processes[path]

    def _add_error(self, message: str) -> None:
        if message not in self._results.errors:
            self._results.add_error(message)
            self._write_log(logs.run_error(message))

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
                self._add_error(f"a record of {process.state} cannot be read: {error}")
        entries += [log.line_for(process, record) for record in process.sites.new_sources]
        process.sites.new_sources.clear()
        self._write_log(b"".join(entries))
        return changed

    def _print_findings(self, report: Report | None = None) -> None:
        self._unprinted.clear()
        if self._console:
            printed = set(self._numbers.values())
            findings = (report or self._report()).findings
            self._numbers |= {pair.identity: finding.number for finding in findings for pair in finding.pairs}
            new = (finding for finding in findings if finding.number not in printed)
            with self._results.output_failures.noting():
                self._console.deliver(line for each in new for line in finding_text.describe(each, with_count=False))

    def _write_log(self, data: bytes) -> None:
        # After a failure nothing more is written: with a gap in it, the log would replay as a different program.
        file, self._log = self._log, None
        if file:
            with self._results.output_failures.noting():
                file.append(data)
                self._log = file

    def _write_json(self, report: Report | None = None) -> None:
        self._json_is_stale = False
        if self._json and (self._results.finished or self._json.is_regular):
            start = time.monotonic()
            with self._results.output_failures.noting():
                self._json.replace(json_report.encode(report or self._report()))
                self._json_is_due = start + (time.monotonic() - start) / _JSON_SHARE
                self._json_is_whole = self._results.finished
