"""All that a check has to tell, whether it comes from a program, a log or saved reports."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._stacks.frames import Frame
from .findings import Finding, join


class BlindSpot(NamedTuple):
    reason: str
    location: Frame | None


class ProcessState(NamedTuple):
    pid: int  # 0 if the process could not even tell that.
    command: str
    rank: int | None
    ended: bool
    in_flight: int
    unwritten: int  # Bytes of records.

    def __str__(self) -> str:
        return f"process {self.pid} ({self.command})" if self.command else f"process {self.pid}"


@dataclass
class Report:
    findings: list[Finding]
    suppressed: list[Finding]
    checked: Counter[str]
    unchecked: Counter[str]
    blind_spots: Counter[BlindSpot]  # The part of what was not checked in which a race could hide.
    processes: list[ProcessState]
    errors: list[str]
    complete: bool  # Whether the program, or the log, has come to its end.
    replayed: bool = False
    incomplete: list[str] = dataclasses.field(default_factory=list)  # Why the check is, in sentences.
    unused_suppressions: list[str] = dataclasses.field(default_factory=list)
    known: list[Finding] = dataclasses.field(default_factory=list)  # Those that the baseline has too.
    mended: int = 0  # How many of the baseline's findings were not seen.

    @property
    def has_race(self) -> bool:
        return any(not finding.possible for finding in self.findings)

    @property
    def verdict(self) -> str:
        if self.has_race:
            return "races"
        return "incomplete" if self.incomplete else "no races"


def total(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    """Unlike the sum of Counters, it keeps the keys whose count is 0."""
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part)
    return counts


def merge(reports: dict[str, Report]) -> Report:
    """Takes them by the names of their files."""
    parts = reports.values()
    return Report(
        findings=join((name, each.findings) for name, each in reports.items()),
        suppressed=join((name, each.suppressed) for name, each in reports.items()),
        known=join((name, each.known) for name, each in reports.items()),
        checked=total(each.checked for each in parts),
        unchecked=sum((each.unchecked for each in parts), Counter()),
        blind_spots=sum((each.blind_spots for each in parts), Counter()),
        processes=[process for each in parts for process in each.processes],
        errors=list(dict.fromkeys(error for each in parts for error in each.errors)),
        complete=all(each.complete for each in parts),
        replayed=any(each.replayed for each in parts),
        incomplete=[f"{name}: {cause}" for name, each in reports.items() for cause in each.incomplete],
        unused_suppressions=[
            line
            for line in next(iter(parts)).unused_suppressions
            if all(line in each.unused_suppressions for each in parts)
        ],
    )
