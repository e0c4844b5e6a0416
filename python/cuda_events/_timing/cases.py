"""What a result file holds: cases, and what each process measured for them."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .._command.quantities import counted

DISQUALIFYING = frozenset({"failed_launch", "no_work", "unjoined_work"})


class Case(NamedTuple):
    """Measurements are of the same thing if they agree in all of these."""

    name: str
    parameters: tuple[tuple[str, str], ...] = ()  # Sorted.
    cold_cache: bool = False
    clocks: str = "boost"
    graph_runs: int = 0
    source: str = "measurement"  # Or "comparison", or "ranking".
    role: str = ""  # "baseline" or "candidate", or a variant's name.

    def settings(self) -> list[str]:
        """Those that are not the default."""
        words = ["cold"] if self.cold_cache else []
        words += [f"clocks={self.clocks}"] if self.clocks != "boost" else []
        return [*words, f"graph_runs={self.graph_runs}"] if self.graph_runs else words

    def words(self) -> list[str]:
        role = [self.role] if self.source != "measurement" else []
        return [
            self.name or "(unnamed)",
            *role,
            *(f"{key}={value}" for key, value in self.parameters),
            *self.settings(),
        ]

    def label(self) -> str:
        return " ".join(self.words())


class Measurement(NamedTuple):
    """Times are in nanoseconds."""

    case: Case
    run: object  # What tells its process from others.
    median: float
    reach: float  # How far the interval of the median extends, to its farther side.
    warnings: frozenset[str] = frozenset()
    excess: float = 0  # The overhead that was subtracted.
    samples: int = 1
    bytes_per_second: float | None = None
    items_per_second: float | None = None
    fraction_of_peak: float | None = None
    gpu: str = ""
    driver: str = ""
    old_flush: bool = False  # Whether it is a cold case from release 1.0, whose flush left the cache dirty.

    @property
    def disqualified(self) -> bool:
        return not self.warnings.isdisjoint(DISQUALIFYING)


class Results:
    """One measurement for each case and process, in the order of their first appearance."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        grouped: dict[tuple[Case, object, str], list[Measurement]] = defaultdict(list)
        for each in measurements:
            grouped[each.case, each.run, each.gpu].append(each)
        self.cases: dict[Case, list[Measurement]] = {}
        for (case, _, _), repeats in grouped.items():
            self.cases.setdefault(case, []).append(_middle(repeats))
        self.processes = {run for _, run, _ in grouped}
        self.gpus = {gpu for _, _, gpu in grouped}
        self.drivers = {repeats[0].driver for repeats in grouped.values()} - {""}
        self._repeated = list(dict.fromkeys(key[0] for key, repeats in grouped.items() if len(set(repeats)) > 1))

    def notes(self) -> list[str]:
        if not self._repeated:
            return []
        return [
            f"A process measured {counted(len(self._repeated), 'case')} more than once, such as "
            f"{self._repeated[0].label()}, and only the middle time counts. If those are different things, give them "
            "different names or parameters."
        ]


def _middle(repeats: list[Measurement]) -> Measurement:
    """Repeats share their process's bias, so they are one piece of evidence."""
    if len(repeats) == 1:
        return repeats[0]
    counting = sorted(usable(repeats) or repeats, key=lambda each: each.median)
    return counting[(len(counting) - 1) // 2]._replace(warnings=warnings_of(counting))


def warnings_of(runs: Iterable[Measurement]) -> frozenset[str]:
    return frozenset(warning for run in runs for warning in run.warnings)


def usable(runs: list[Measurement]) -> list[Measurement]:
    """The runs that have a time. None has if at least half are disqualified."""
    timed = [run for run in runs if not run.disqualified]
    return timed if 2 * len(timed) > len(runs) else []


def median_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
