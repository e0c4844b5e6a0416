"""Gathers the records of all processes into one result."""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from .._command.records import Record, field
from .._command.status import CommandError
from .findings import Finding
from .frames import Frame, Stack
from .suppressions import Suppression, first_match


class Results:
    def __init__(self, suppressions: list[Suppression]) -> None:
        self.processes: list[Process] = []
        self.findings: list[Finding] = []
        self.suppressed: list[Finding] = []
        self.errors: list[str] = []  # These make the check incomplete.
        self.output_failures: list[str] = []  # These fail the command, whatever the verdict is.
        self.finished = False  # Whether the program, or the log, has come to its end.
        self._suppressions = suppressions
        self._by_identity: dict[Hashable, Finding] = {}

    def add_process(self, symbolise: Callable[[Stack], Stack]) -> "Process":
        self.processes.append(Process(self, len(self.processes) + 1, symbolise))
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
        self.introduced = False
        self.ended = False
        self.unwritten = 0
        self.checked: dict[str, int] = {}
        self.unchecked: dict[str, int] = {}
        self._results = results
        self._symbolise = symbolise
        self._counted_in_flight = 0
        self._final_in_flight: int | None = None
        self._sites: dict[int, Stack] = {}
        self._findings: dict[int, Finding | None] = {}  # None is one that another finding hides.
        self._counts: Counter[int] = Counter()

    def __str__(self) -> str:
        return f"process {self.pid} ({self.command})" if self.command else f"process {self.pid}"

    @property
    def in_flight(self) -> int:
        """The "state" record is exact, whereas the totals of a process that was killed may be stale."""
        return self._counted_in_flight if self._final_in_flight is None else self._final_in_flight

    def stack(self, site: int) -> Stack:
        return self._symbolise(self._sites.get(site, ()))

    def receive(self, record: Record) -> None:
        """Takes any record but an operation. Raises ValueError for a bad one."""
        match field(record, "type", str):
            case "process":
                self.pid, self.command = field(record, "pid", int), field(record, "command", str, "")
                self.introduced = True
            case "error":
                self._results.add_error(field(record, "message", str))
            case "site":
                self._sites[field(record, "id", int)] = tuple(map(Frame.from_record, field(record, "frames", list)))
            case "finding":
                self._add_finding(record)
            case "count":
                self._set_count(field(record, "finding", int), field(record, "count", int))
            case "totals":
                self.checked, self.unchecked = _counts(record, "checked"), _counts(record, "unchecked")
                self._counted_in_flight = field(record, "in_flight", int, 0)
            case "state":
                self._final_in_flight, self.unwritten = field(record, "in_flight", int), field(record, "unwritten", int)
            case "end":
                self.ended = True
            case other:
                raise ValueError(f'the type "{other}" is unknown')

    def _add_finding(self, record: Record) -> None:
        """An access that a later one displaced matters only if the later one's finding is suppressed."""
        number, behind = field(record, "id", int), field(record, "behind", int, 0)
        if behind and not ((front := self._finding(behind)) and front.suppressed_by):
            self._findings[number] = None
            return
        self._findings[number] = self._results.merge(Finding.from_record(record, self.stack))
        self._set_count(number, 1)

    def _finding(self, number: int) -> Finding | None:
        if number not in self._findings:
            raise ValueError(f"there is no finding {number}")
        return self._findings[number]

    def _set_count(self, number: int, count: int) -> None:
        if finding := self._finding(number):
            finding.count += count - self._counts[number]
            self._counts[number] = count
