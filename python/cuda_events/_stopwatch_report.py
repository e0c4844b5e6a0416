"""What a `Stopwatch` reports."""

from typing import Any

from . import _arguments
from ._result import Result

_TIMES = ("total", "mean", "min", "median", "p90", "p99", "max")


class RegionStatistics:
    """The GPU times of the finished regions of one label. All but the median and the quantiles are exact."""

    def __init__(self, data: dict[str, Any], steps: list[tuple[float, int]]) -> None:
        self._steps = steps
        self.label: str = data["label"]
        """The label."""
        self.count: int = data["count"]
        """How many regions have finished."""
        self.total_us: float = data["total_ns"] / 1e3
        """The sum of their times."""
        self.mean_us: float = data["mean_ns"] / 1e3
        """The mean time."""
        self.min_us: float = data["min_ns"] / 1e3
        """The shortest time."""
        self.median_us: float = data["median_ns"] / 1e3
        """The median time."""
        self.max_us: float = data["max_ns"] / 1e3
        """The longest time."""

    def quantile_us(self, fraction: float) -> float:
        """The shortest time that at least ``fraction`` of the regions stayed within, to within 1/64 of it."""
        wanted = _arguments.fraction("fraction", fraction)
        return next(time_ns for share, time_ns in self._steps if share >= wanted) / 1e3

    def __repr__(self) -> str:
        return f"<RegionStatistics {self.label!r}: {self.count} regions, median {self.median_us} us>"


class StopwatchReport(Result):
    """A stopwatch's results at one moment. Each region is in exactly one of its statistics or counts."""

    @property
    def regions(self) -> list[RegionStatistics]:
        """The statistics of each label that has a finished region, the greatest total first."""
        return list(map(RegionStatistics, self._data["regions"], self._stored.extras))

    def find(self, label: str) -> RegionStatistics | None:
        """The statistics of that label, or None if none of its regions has finished."""
        _arguments.text("label", label)
        return next((each for each in self.regions if each.label == label), None)

    @property
    def pending(self) -> int:
        """The regions that are open, or that the GPU has not finished."""
        return int(self._data["pending"])

    @property
    def over_max_labels(self) -> int:
        """The regions that were not timed because there were ``max_labels`` other labels."""
        return int(self._data["over_max_labels"])

    @property
    def over_max_pending(self) -> int:
        """The regions that were not timed because too many were pending."""
        return int(self._data["over_max_pending"])

    @property
    def over_max_pending_per_stream(self) -> int:
        """The regions that were not timed because too many were pending on their own stream."""
        return int(self._data["over_max_pending_per_stream"])

    @property
    def captured(self) -> int:
        """The regions that were not timed because their stream was capturing a graph."""
        return int(self._data["captured"])

    @property
    def failed(self) -> int:
        """The regions that were lost to failed work or a device reset."""
        return int(self._data["failed"])

    def to_rows(self) -> list[dict[str, Any]]:
        """A row for each label, for ``pandas.DataFrame``."""
        return [
            {
                "label": each["label"],
                "count": each["count"],
                **{f"{time}_us": each[f"{time}_ns"] / 1e3 for time in _TIMES},
            }
            for each in self._data["regions"]
        ]

    def __repr__(self) -> str:
        return str(self)
