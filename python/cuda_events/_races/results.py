"""Gathers the records of all processes into one result."""

from collections import Counter
from collections.abc import Callable, Hashable

from .._command.records import Record, field
from .findings import Finding
from .frames import Frame, Stack
from .suppressions import Suppression, first_match


class Results:
    def __init__(self, suppressions: list[Suppression]) -> None:
        self.processes: list[Process] = []
        self.findings: list[Finding] = []
        self.suppressed: list[Finding] = []
        self.errors: list[str] = []
        self._suppressions = suppressions
        self._by_identity: dict[Hashable, Finding] = {}

    def add_process(self, symbolise: Callable[[Stack], Stack]) -> "Process":
        self.processes.append(Process(self, len(self.processes) + 1, symbolise))
        return self.processes[-1]

    def add_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)

    def merge(self, finding: Finding) -> Finding:
        """The finding that stands for this one, which is itself if it is the first of its kind."""
        finding.suppressed_by = str(first_match(self._suppressions, finding) or "")
        merged = self._by_identity.setdefault(finding.identity, finding)
        if merged is finding:
            group = self.suppressed if finding.suppressed_by else self.findings
            group.append(finding)
            finding.number = len(group)
        return merged

    @property
    def has_race(self) -> bool:
        return any(not finding.possible for finding in self.findings)

    @property
    def checked(self) -> Counter[str]:
        return _sum([process.checked for process in self.processes])

    @property
    def unchecked(self) -> Counter[str]:
        return +_sum([process.unchecked for process in self.processes])


def _sum(tables: list[dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for table in tables:
        total.update(table)
    return total


def _counts(record: Record, key: str) -> dict[str, int]:
    table = field(record, key, dict, {})
    return {name: field(table, name, int) for name in table}


class Process:
    """One process that used CUDA. The ids of sites and findings are its own."""

    def __init__(self, results: Results, number: int, symbolise: Callable[[Stack], Stack]) -> None:
        self.number = number
        self.pid = 0
        self.command = ""
        self.ended = False
        self.in_flight = 0
        self.checked: dict[str, int] = {}
        self.unchecked: dict[str, int] = {}
        self._results = results
        self._symbolise = symbolise
        self._sites: dict[int, Stack] = {}
        self._findings: dict[int, Finding] = {}
        self._counts: Counter[int] = Counter()

    def __str__(self) -> str:
        return f"process {self.pid} ({self.command})" if self.command else f"process {self.pid}"

    def stack(self, site: int) -> Stack:
        return self._symbolise(self._sites.get(site, ()))

    def receive(self, record: Record) -> None:
        """Takes any record but an operation. Raises ValueError for a bad one."""
        match field(record, "type", str):
            case "process":
                self.pid, self.command = field(record, "pid", int), field(record, "command", str, "")
            case "error":
                self._results.add_error(field(record, "message", str))
            case "site":
                self._sites[field(record, "id", int)] = tuple(map(Frame.from_record, field(record, "frames", list)))
            case "finding":
                finding = field(record, "id", int)
                self._findings[finding] = self._results.merge(Finding.from_record(record, self.stack))
                self._set_count(finding, 1)
            case "count":
                self._set_count(field(record, "finding", int), field(record, "count", int))
            case "totals":
                self.checked, self.unchecked = _counts(record, "checked"), _counts(record, "unchecked")
                self.in_flight = field(record, "in_flight", int, 0)
            case "end":
                self.ended = True
            case other:
                raise ValueError(f'the type "{other}" is unknown')

    def _set_count(self, finding: int, count: int) -> None:
        if finding not in self._findings:
            raise ValueError(f"there is no finding {finding}")
        self._findings[finding].count += count - self._counts[finding]
        self._counts[finding] = count
