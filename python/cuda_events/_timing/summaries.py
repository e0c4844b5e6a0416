"""Each case of a result file, summed up over its runs."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from .cases import Case, Measurement, Results, median_of, mostly, usable


class Summary(NamedTuple):
    case: Case
    origin: tuple[str, ...]  # Its file and its GPU model, where they keep it apart from the same case of another.
    runs: list[Measurement]
    timed: list[Measurement]  # Empty if the case is disqualified. With uneven calls, means stand for the medians.
    file: str = ""

    @property
    def time(self) -> float | None:
        return median_of(run.median for run in self.timed)

    @property
    def loop_time(self) -> float | None:
        return median_of(run.loop_time for run in self.timed)

    @property
    def write_back(self) -> float | None:
        return median_of(run.write_back for run in self.timed)

    @property
    def from_cache(self) -> bool:
        return 2 * sum(run.from_cache for run in self.timed) >= len(self.timed) > 0

    @property
    def fraction_of_peak(self) -> float | None:
        return None if self.from_cache else median_of(run.fraction_of_peak for run in self.timed)

    def words(self) -> list[str]:
        return [*self.case.words(), *self.origin]


def summarise(files: dict[str, Results]) -> list[Summary]:
    """The runs of different files or GPU models are never mixed, since they may be of different builds."""
    several_gpus = len({gpu for results in files.values() for gpu in results.gpus} - {""}) > 1
    grouped: dict[tuple[Case, str, str], list[Measurement]] = defaultdict(list)
    for file, results in files.items():
        for case, runs in results.cases.items():
            for run in runs:
                grouped[case, run.gpu if several_gpus else "", file].append(run)
    files_overlap = len({(case, gpu) for case, gpu, _ in grouped}) < len(grouped)
    return [
        Summary(case, tuple(filter(None, [gpu, file if files_overlap else ""])), runs, _timed(runs), file)
        for (case, gpu, file), runs in grouped.items()
    ]


def _timed(runs: list[Measurement]) -> list[Measurement]:
    timed = usable(runs)
    return [run.by_mean() for run in timed] if mostly(timed, "uneven_calls") else timed


def gpus_of(summaries: list[Summary]) -> str:
    return " and ".join(sorted({run.gpu or "an unknown GPU" for each in summaries for run in each.runs}))


def number_in(text: str) -> float | None:
    """The value of a parameter, if it is a number."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def natural_order(text: str) -> tuple[float, list[str]]:
    """Puts 2 before 10, and 32x4 before 32x16."""
    number = number_in(text)
    pieces = [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]
    return math.inf if number is None else number, pieces
