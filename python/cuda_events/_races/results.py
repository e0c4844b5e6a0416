"""Gathers the records of all processes into one report."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from .._command.status import CommandError
from .._stacks.sites import Sites
from . import verdict
from .baseline import Baseline
from .findings import join
from .process import Process
from .report import Report, total
from .suppressions import Suppressions


class Results:
    def __init__(self, suppressions: Suppressions, baseline: Baseline) -> None:
        self.processes: list[Process] = []
        self.baseline = baseline
        self.errors: list[str] = []  # These make the check incomplete.
        self.output_failures: list[str] = []  # These fail the command, whatever the verdict is.
        self.finished = False  # Whether the program, or the log, has come to its end.
        self._suppressions = suppressions

    def add_process(self, sites: Sites) -> Process:
        self.processes.append(Process(len(self.processes) + 1, sites, self._suppressions.first_match, self.add_error))
        return self.processes[-1]

    def add_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)

    @contextlib.contextmanager
    def noting_output_failure(self) -> Iterator[None]:
        """An output that cannot be written stops neither the program nor the other outputs."""
        try:
            yield
        except CommandError as error:
            if str(error) not in self.output_failures:
                self.output_failures.append(str(error))

    def report(self) -> Report:
        findings = join((process, each) for process in self.processes for each in process.findings())
        report = Report(
            findings=[finding for finding in findings if not finding.shown.suppressed_by],
            suppressed=[finding for finding in findings if finding.shown.suppressed_by],
            checked=total(process.checked for process in self.processes),
            unchecked=sum((Counter(process.unchecked) for process in self.processes), Counter()),
            blind_spots=sum((process.blind_spots() for process in self.processes), Counter()),
            processes=[process.state for process in self.processes],
            errors=list(self.errors),
            complete=self.finished,
            unused_suppressions=self._suppressions.unused(),
        )
        report.incomplete = verdict.causes(report)
        report.errors += self.output_failures
        return self.baseline.apply(report)
