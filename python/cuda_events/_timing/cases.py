"""What a result file holds: cases, and what each process measured for them."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .._added_fields import estimated_loop_time
from .._command.quantities import counted

DISQUALIFYING = frozenset({"failed_launch", "no_work", "unjoined_work"})

_VISIBLE_LOOP_RATIO = 1.1


class Case(NamedTuple):
    """Measurements are of the same thing if they agree in all of these."""

    name: str
    parameters: tuple[tuple[str, str], ...] = ()  # Sorted.
    cold_cache: bool = False
    clocks: str = "boost"
    graph_runs: int = 0
    source: str = "measurement"  # Or "comparison", or "ranking".
    role: str = ""  # "baseline" or "candidate", or a variant's name.
    repeat: int = 0  # Counts from 1, where a process measured different things under one name.

    def settings(self) -> list[str]:
        """Those that are not the default."""
        words = ["cold"] if self.cold_cache else []
        words += [f"clocks={self.clocks}"] if self.clocks != "boost" else []
        words += [f"graph_runs={self.graph_runs}"] if self.graph_runs else []
        return [*words, f"#{self.repeat}"] if self.repeat else words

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


class Kernel(NamedTuple):
    """For one run of the body. The time is in nanoseconds."""

    name: str
    launches: float
    time: float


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
    mean: float | None = None
    host_time: float | None = None
    timed_loop: float | None = None  # Earlier releases timed none.
    empty_launch: float | None = None  # It shows how fast the host was.
    flops_per_second: float | None = None
    peak_bytes_per_second: float | None = None
    from_cache: bool = False
    write_back: float = 0
    clock_mhz: float | None = None
    has_setup: bool = False
    kernels: tuple[Kernel, ...] = ()

    @property
    def loop_time(self) -> float | None:
        if self.timed_loop or self.host_time is None:
            return self.timed_loop
        return estimated_loop_time(
            self.by_mean().median if "uneven_calls" in self.warnings else self.median, self.host_time
        )

    def by_mean(self) -> "Measurement":
        """With the mean in the median's place. Sampling stops once such a mean is known to a few percent."""
        if not self.mean:
            return self
        return self._replace(
            median=self.mean, reach=0.03 * self.mean if "uneven_calls" in self.warnings else self.reach
        )

    @property
    def disqualified(self) -> bool:
        return not self.warnings.isdisjoint(DISQUALIFYING)


class Results:
    """One measurement for each case and process, in the order of their first appearance."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self.measurements = list(measurements)
        self.by_process = grouped = _by_process(self.measurements)
        self.cases: dict[Case, list[Measurement]] = {}
        for (case, _, _), repeats in grouped.items():
            self.cases.setdefault(case, []).append(_middle(repeats))
        self.processes = {run for _, run, _ in grouped}
        self.gpus = {gpu for _, _, gpu in grouped}
        self.drivers = {repeats[0].driver for repeats in grouped.values()} - {""}
        self.repeated = list(dict.fromkeys(key[0] for key, repeats in grouped.items() if len(repeats) > 1))

    def notes(self) -> list[str]:
        treatments = {
            "only the middle time counts": self.repeated,
            "the times differ, so they are numbered in their order": [
                case._replace(repeat=0) for case in self.cases if case.repeat == 1
            ],
        }
        return [
            f"A process measured {counted(len(cases), 'case')} more than once, such as {cases[0].label()}, and "
            f"{treatment}. If those are different things, give them different names or parameters."
            for treatment, cases in treatments.items()
            if cases
        ]


def _by_process(measurements: Iterable[Measurement]) -> dict[tuple[Case, object, str], list[Measurement]]:
    """The repeats of each case in each process. A copy of a line, as from a file that was joined twice, is none."""
    grouped: dict[tuple[Case, object, str], list[Measurement]] = defaultdict(list)
    for each in measurements:
        grouped[each.case, each.run, each.gpu].append(each)
    return {key: list(dict.fromkeys(repeats)) if len(repeats) > 1 else repeats for key, repeats in grouped.items()}


def _middle(repeats: list[Measurement]) -> Measurement:
    """Repeats share their process's bias, so they are one piece of evidence."""
    if len(repeats) == 1:
        return repeats[0]
    in_order = sorted(repeats, key=lambda each: each.median)
    return in_order[(len(in_order) - 1) // 2]._replace(warnings=warnings_of(repeats))


def mostly(runs: list[Measurement], warning: str) -> bool:
    """Whether at least half of the runs have the warning."""
    return 2 * sum(warning in run.warnings for run in runs) >= len(runs) > 0


def loop_differs(gpu_time: float | None, loop_time: float | None) -> bool:
    """Whether the loop's time is worth showing and judging beside the GPU's."""
    return bool(gpu_time and loop_time and max(gpu_time / loop_time, loop_time / gpu_time) > _VISIBLE_LOOP_RATIO)


def warnings_of(runs: Iterable[Measurement]) -> frozenset[str]:
    return frozenset(warning for run in runs for warning in run.warnings)


def usable(runs: list[Measurement]) -> list[Measurement]:
    """The runs that have a time. None has if at least half are disqualified."""
    timed = [run for run in runs if not run.disqualified]
    return timed if 2 * len(timed) > len(runs) else []


def median_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
