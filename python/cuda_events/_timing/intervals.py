"""Confidence intervals for the change of many cases at once, from the medians of a few processes on each side."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .cases import Case, Measurement

ERROR_RATE = 0.05
FEW_RUNS = 4  # With fewer on a side, an outlier cannot be told from the rest.

# Half a tick of the timer. Medians that agree more closely than this do so by rounding.
_HALF_TICK_NS = 16
# The cases of a process share its calibration and its clock, so many are worth little more than a few. This is how
# many degrees of freedom a case may borrow for each of its own.
_MOST_BORROWED = 2
# So many that chance almost never makes an outlier, even though the deviation comes from a few runs.
_OUTLIER_DEVIATIONS = 8
_NEAREST_OUTLIER = 0.01


class Evidence(NamedTuple):
    """One case, on the scale of the natural logarithm of its time."""

    case: Case
    old_level: float
    change: float
    old_runs: int
    new_runs: int
    variance: float  # Between the processes of one side.
    outliers: int  # The runs that were left out.
    gap: float  # From the slowest old run to the fastest new one.
    slow_runs: int  # Far slower runs that were kept, since too many are on one side: positive if that is the new one.
    chance: float  # That far slower runs fall so unevenly on the two sides.

    @property
    def degrees(self) -> int:
        return self.old_runs + self.new_runs - 2


class Interval(NamedTuple):
    """The change is known to within `reach`, given this variance between processes."""

    reach: float
    variance: float


class _Prior(NamedTuple):
    variance: float
    degrees: float


def evidence_of(case: Case, old: list[Measurement], new: list[Measurement]) -> Evidence:
    """There must be at least three runs in all."""
    # Processes cannot agree better than each knows its own median, whose interval reaches two standard errors.
    rounding = max(_HALF_TICK_NS / max(case.graph_runs, 1), 0.5)
    least = statistics.median(max(run.reach / 2, rounding) / run.median for run in old + new) ** 2
    sides = [sorted(math.log(run.median) for run in side) for side in (old, new)]
    kept = _undisturbed(sides, least)
    slow_old, slow_new = (len(side) - len(rest) for side, rest in zip(sides, kept, strict=True))
    of_old, of_new = (
        _chance_of(slow_old, len(old), slow_new, len(new)),
        _chance_of(slow_new, len(new), slow_old, len(old)),
    )
    chance = min(of_old, of_new)
    slow_runs = 0 if chance >= ERROR_RATE else slow_new if of_new < of_old else -slow_old
    before, after = sides if slow_runs else kept
    level, variance = statistics.fmean(before), max(_variance([before, after]), least)
    outliers = len(old) + len(new) - len(before) - len(after)
    change, gap = statistics.fmean(after) - level, after[0] - before[-1]
    return Evidence(case, level, change, len(before), len(after), variance, outliers, gap, slow_runs, chance)


def _chance_of(slow_here: int, runs_here: int, slow_there: int, runs_there: int) -> float:
    """That at least so many of the slow runs fall on this side, by Fisher's exact test."""
    if not slow_here:
        return 1
    slow = slow_here + slow_there
    ways = sum(
        math.comb(runs_here, count) * math.comb(runs_there, slow - count) for count in range(slow_here, slow + 1)
    )
    return ways / math.comb(runs_here + runs_there, slow)


def _undisturbed(sides: list[list[float]], least_variance: float) -> list[list[float]]:
    """Drops far outliers among the slowest quarter of each sorted side, whose spread would hide any change.

    A run that is like the other side's is no outlier: some cases have two speeds, and each process gets one of them.
    """
    if min(map(len, sides)) < FEW_RUNS:
        return sides
    cores = [side[: len(side) - len(side) // 4] for side in sides]
    distance = max(_OUTLIER_DEVIATIONS * math.sqrt(max(_variance(cores), least_variance)), _NEAREST_OUTLIER)
    return [
        [run for run in side if run <= core[-1] + distance or other[0] - distance <= run <= other[-1] + distance]
        for side, core, other in zip(sides, cores, reversed(cores), strict=True)
    ]


def _variance(sides: list[list[float]]) -> float:
    levels = map(statistics.fmean, sides)
    squares = sum((value - level) ** 2 for side, level in zip(sides, levels, strict=True) for value in side)
    return squares / sum(len(side) - 1 for side in sides)


def intervals_of(cases: Sequence[Evidence], error_rate: float) -> list[Interval]:
    """The chance that any of the intervals misses its true change is at most `error_rate`."""
    octaves: dict[tuple[object, int], list[Evidence]] = defaultdict(list)
    for each in cases:
        octaves[_octave_of(each)].append(each)
    priors = {
        (kind, octave): _fit([each for step in (-1, 0, 1) for each in octaves.get((kind, octave + step), [])])
        for kind, octave in octaves
    }
    intervals = []
    for each in cases:
        prior = priors[_octave_of(each)]
        borrowed = min(prior.degrees, _MOST_BORROWED * each.degrees)
        degrees = each.degrees + borrowed
        # Quiet neighbours must not vouch for a noisy case, so pooling never lowers a variance.
        variance = max((each.degrees * each.variance + borrowed * prior.variance) / degrees, each.variance)
        error = math.sqrt(variance * (1 / each.old_runs + 1 / each.new_runs))
        intervals.append(Interval(_critical_value(degrees, error_rate / len(cases)) * error, variance))
    return intervals


def runs_needed(variance: float, reach: float, error_rate: float, most: int) -> int | None:
    """How many runs a side would narrow an interval to `reach`, if `most` would. The error rate is for one case."""
    for runs in range(2, most + 1):
        if _critical_value(2 * runs - 2, error_rate) * math.sqrt(2 * variance / runs) < reach:
            return runs
    return None


def _octave_of(each: Evidence) -> tuple[object, int]:
    kind = (each.case.cold_cache, each.case.clocks, each.case.graph_runs != 0)
    return kind, math.floor(each.old_level / math.log(2))


def _fit(similar: list[Evidence]) -> _Prior:
    """Fits a scaled inverse chi-squared distribution to the true variances, by the moments of the logarithms.

    The more the variances differ beyond what chance explains, the fewer degrees of freedom they have to lend.
    """
    if len(similar) == 1:
        return _Prior(similar[0].variance, 0)
    from scipy.optimize import brentq

    logarithms = [math.log(each.variance) - _log_bias(each.degrees) for each in similar]
    mean = statistics.fmean(logarithms)
    spread = math.fsum((each - mean) ** 2 for each in logarithms) / (len(similar) - 1)
    unexplained = spread - statistics.fmean(_log_spread(each.degrees) for each in similar)
    degrees = float(sum(each.degrees for each in similar) - max(each.degrees for each in similar))
    if unexplained > _log_spread(degrees):
        degrees = float(brentq(lambda tried: _log_spread(tried) - unexplained, 1e-3, degrees))
    return _Prior(math.exp(mean + _log_bias(degrees)), degrees)


@functools.lru_cache
def _log_bias(degrees: float) -> float:
    """The mean of the logarithm of an estimate of a variance of 1."""
    from scipy.special import digamma

    return float(digamma(degrees / 2)) - math.log(degrees / 2)


@functools.lru_cache
def _log_spread(degrees: float) -> float:
    """The variance of that logarithm."""
    from scipy.special import polygamma

    return float(polygamma(1, degrees / 2))


@functools.lru_cache(maxsize=1024)
def _critical_value(degrees: float, error_rate: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, error_rate / 2))
