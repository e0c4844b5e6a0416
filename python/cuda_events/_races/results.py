"""Gathers the records of all processes into one report."""

from collections import Counter

from .._command.outputs import OutputFailures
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
        self.output_failures = OutputFailures()
        self.finished = False  # Whether the program, or the log, has come to its end.
        self._suppressions = suppressions

    def add_process(self, sites: Sites) -> Process:
        self.processes.append(Process(len(self.processes) + 1, sites, self._suppressions.first_match, self.add_error))
        return self.processes[-1]

    def add_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)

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
