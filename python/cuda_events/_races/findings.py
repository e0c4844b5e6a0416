"""A finding: the pairs of accesses that one change would mend."""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from .._stacks.frames import Frame
from .pairs import Pair

BEFORE, AFTER = "before", "after"


@dataclass(frozen=True)
class Wait:
    """One that the program lacks."""

    position: str  # BEFORE a second access, or AFTER a first.
    location: Frame | None  # The line of that access, in the code that is to wait.
    stream: int  # The one that waits. The host is 0.
    stream_name: str
    awaited_stream: int
    awaited_stream_name: str

    @classmethod
    def between(cls, pair: Pair, position: str, location: Frame | None) -> "Wait":
        """The second side's stream waits for the first's."""
        first, second = pair.sides
        return cls(position, location, second.stream, second.stream_name, first.stream, first.stream_name)

    @property
    def identity(self) -> Hashable:
        return self.position, self.location and self.location.identity, self.stream, self.awaited_stream


@dataclass(eq=False)
class Finding:
    pairs: list[Pair]  # The first is shown.
    wait: Wait | None  # None if something else mends it.
    processes: int = 1
    ranks: frozenset[int] = frozenset()
    tests: tuple[str, ...] = ()
    number: int = 0

    def __post_init__(self) -> None:
        """Equal pairs become one, and a certain one is shown if there is any."""
        merged: dict[Hashable, Pair] = {}
        for pair in sorted(self.pairs, key=lambda pair: pair.possible):
            same = merged.get(pair.identity)
            merged[pair.identity] = dataclasses.replace(same, count=same.count + pair.count) if same else pair
        self.pairs = list(merged.values())

    @property
    def shown(self) -> Pair:
        return self.pairs[0]

    @property
    def possible(self) -> bool:
        return self.shown.possible

    @property
    def count(self) -> int:
        return sum(pair.count for pair in self.pairs)


def _marks(finding: Finding) -> Iterator[Hashable]:
    """What shows that another run's finding has the same cause, the surest first."""
    yield from ((pair.identity, pair.suppressed_by) for pair in finding.pairs)
    if finding.wait and finding.wait.location:
        yield finding.wait.identity, finding.shown.suppressed_by


def join(runs: Iterable[tuple[Hashable, list[Finding]]]) -> list[Finding]:
    """Makes one finding of those that several tests, processes or reports have. Each list comes with its process."""
    groups: list[list[tuple[Hashable, Finding]]] = []
    by_mark: dict[Hashable, list[tuple[Hashable, Finding]]] = {}
    for process, findings in runs:
        new_marks: dict[Hashable, list[tuple[Hashable, Finding]]] = {}
        for finding in findings:
            group = next((by_mark[mark] for mark in _marks(finding) if mark in by_mark), [])
            if not group:
                groups.append(group)
            group.append((process, finding))
            new_marks |= dict.fromkeys(_marks(finding), group)
        for mark, group in new_marks.items():
            by_mark.setdefault(mark, group)
    return [_joined(group) for group in groups]


def _joined(group: list[tuple[Hashable, Finding]]) -> Finding:
    findings = sorted((finding for _, finding in group), key=lambda finding: finding.possible)
    return Finding(
        pairs=[pair for finding in findings for pair in finding.pairs],
        wait=findings[0].wait,
        processes=sum({process: finding.processes for process, finding in group}.values()),
        ranks=frozenset(rank for finding in findings for rank in finding.ranks),
        tests=tuple(dict.fromkeys(test for finding in findings for test in finding.tests)),
    )
