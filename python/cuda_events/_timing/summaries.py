"""Each case of a result file, summed up over its runs."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from .cases import Case, Measurement, Results, median_of, usable


class Summary(NamedTuple):
    case: Case
    gpu: str  # Empty unless the file has several models, whose runs are kept apart.
    runs: list[Measurement]
    timed: list[Measurement]  # Empty if the case is disqualified.

    @property
    def time(self) -> float | None:
        return median_of(run.median for run in self.timed)

    def words(self) -> list[str]:
        return [*self.case.words(), self.gpu] if self.gpu else self.case.words()


def summarise(results: Results) -> list[Summary]:
    several = len(results.gpus - {""}) > 1
    grouped: dict[tuple[Case, str], list[Measurement]] = defaultdict(list)
    for case, runs in results.cases.items():
        for run in runs:
            grouped[case, run.gpu if several else ""].append(run)
    return [Summary(case, gpu, runs, usable(runs)) for (case, gpu), runs in grouped.items()]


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
