"""The result of `measure`."""

from typing import Any, NamedTuple

from . import _arguments, _native
from ._result import Result

WARNINGS = (
    "drift",
    "high_noise",
    "no_gate",
    "no_work",
    "uncalibrated",
    "throttled",
    "failed_launch",
    "unjoined_work",
    "host_bound",
    "uneven_calls",
)


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    """The lower end."""
    high: float
    """The upper end."""
    confidence: float
    """The chance that such an interval holds the true value. It is low with very few samples."""


class Environment(NamedTuple):
    """The GPU and the software behind a measurement."""

    gpu: str
    """The GPU's model."""
    driver_version: str
    """The CUDA version of the driver, such as ``"13.0"``."""
    library_version: str
    """The version of cuda-events."""
    peak_bytes_per_second: float | None
    """The theoretical bandwidth of the GPU's memory, if the driver gives it."""


class Kernel(NamedTuple):
    """What one run of a body spends in one kernel. Copies and memsets have names in brackets."""

    name: str
    """Its demangled name."""
    count: float  # type: ignore[assignment]
    """How often one run launches it, on average."""
    time_us: float
    """The time of those launches together, as CUPTI gives it."""
    share: float
    """Its share of the time of all the body's kernels."""


class Measurement(Result):
    """The times of one body. All but the raw ones have the overhead of the events subtracted, and are for one run."""

    def _us(self, field: str) -> float:
        return float(self._data[f"{field}_ns"]) / 1e3

    def _optional(self, field: str) -> float | None:
        value = self._data[field]
        return None if value is None else float(value)

    @property
    def median_us(self) -> float:
        """The typical time on the GPU. With the warning ``uneven_calls``, `mean_us` says more."""
        return self._us("median")

    @property
    def median_ns(self) -> int:
        """The same in nanoseconds."""
        return int(self._data["median_ns"])

    @property
    def median_ms(self) -> float:
        """The same in milliseconds."""
        return self.median_ns / 1e6

    @property
    def loop_time_us(self) -> float:
        """What one run costs in a steady loop, outside any graph: with long calls, and any wait for the host."""
        return self._us("loop_time")

    @property
    def median_interval_us(self) -> Interval:
        """Where the true median lies, at 95% confidence. It covers the noise of this run only."""
        return Interval(self._us("median_low"), self._us("median_high"), self._data["confidence"])

    @property
    def mean_us(self) -> float:
        """The mean time."""
        return self._us("mean")

    @property
    def min_us(self) -> float:
        """The shortest time."""
        return self._us("min")

    @property
    def max_us(self) -> float:
        """The longest time."""
        return self._us("max")

    def quantile_us(self, fraction: float) -> float:
        """The time that ``fraction`` of the samples stay within, linear between neighbours."""
        return _native.quantile(self._data["samples_ns"], _arguments.fraction("fraction", fraction)) / 1e3

    @property
    def samples_ns(self) -> list[int]:
        """Every time, in the order taken."""
        return list(self._data["samples_ns"])

    @property
    def raw_samples_ns(self) -> list[int]:
        """What the events read, in the order taken."""
        return list(self._data["raw_samples_ns"])

    @property
    def raw_median_us(self) -> float:
        """The median of what the events read."""
        return self._us("raw_median")

    @property
    def excess_us(self) -> float:
        """The overhead that was subtracted. It is zero if the result is ``uncalibrated``."""
        return self._us("excess")

    @property
    def host_time_us(self) -> float:
        """The typical time of one call on the host. If it exceeds the median, a loop of the body is launch-bound."""
        return self._us("host_time")

    @property
    def empty_launch_time_us(self) -> float:
        """The host's time to launch an empty kernel while the loop was timed, or 0 if that is unknown."""
        return self._us("empty_launch")

    @property
    def bytes_per_second(self) -> float | None:
        """The option ``bytes`` over the median, or the mean of uneven calls, unless either is zero."""
        return self._optional("bytes_per_second")

    @property
    def items_per_second(self) -> float | None:
        """The option ``items`` over the median, or the mean of uneven calls, unless either is zero."""
        return self._optional("items_per_second")

    @property
    def flops_per_second(self) -> float | None:
        """The option ``flops`` over the median, or the mean of uneven calls, unless either is zero."""
        return self._optional("flops_per_second")

    @property
    def from_cache(self) -> bool:
        """Whether the cache served the option ``bytes``, or a part of them."""
        return bool(self._data["from_cache"])

    @property
    def write_back_time_us(self) -> float:
        """With a cold cache, about how long the memory needs for the writes that a run leaves in the cache."""
        return self._us("write_back")

    @property
    def fraction_of_peak_bandwidth(self) -> float | None:
        """The share of the memory's peak over the median and the write-back together, or None if `from_cache`."""
        return self._optional("fraction_of_peak_bandwidth")

    @property
    def sm_clock_mhz(self) -> float | None:
        """The median SM clock during the samples, if it could be read."""
        return self._optional("sm_clock_mhz")

    @property
    def kernels(self) -> list[Kernel] | None:
        """With the option ``kernels``, those of the body, with the largest share first. Otherwise it is None."""
        if (kernels := self._data.get("kernels")) is None:
            return None
        whole = max(sum(each["time_ns"] for each in kernels), 1)
        return [Kernel(each["name"], each["count"], each["time_ns"] / 1e3, each["time_ns"] / whole) for each in kernels]

    @property
    def stopped_by(self) -> str:
        """Why sampling stopped: ``converged``, ``max_samples``, ``max_time``, ``eliminated`` or ``disqualified``."""
        return str(self._data["stopped_by"])

    @property
    def warnings(self) -> list[str]:
        """The names of the reasons to doubt this result. Usually there are none."""
        return list(self._data["warnings"])

    def has(self, warning: str) -> bool:
        """Whether ``warning`` is among the `warnings`. A misspelt name raises ValueError."""
        return _arguments.choice("warning", warning, WARNINGS) in self._data["warnings"]

    @property
    def disqualified(self) -> bool:
        """Whether work is missing from the time: ``no_work``, ``failed_launch`` or ``unjoined_work``."""
        return bool(self._stored.extras[0][1])

    @property
    def launch_error(self) -> int:
        """The number of the CUDA error behind ``failed_launch``, or else 0."""
        return int(self._stored.extras[0][0])

    @property
    def launch_error_name(self) -> str:
        """The name of that error, or else the empty string."""
        return self._data["launch_error"] or ""

    @property
    def unjoined_check_skipped(self) -> bool:
        """Whether the check for unjoined work could not tell, because of an old driver or other work."""
        return bool(self._data["unjoined_check_skipped"])

    @property
    def environment(self) -> Environment:
        """The GPU, the driver and the version of this library."""
        return Environment(*(self._data["environment"][field] for field in Environment._fields))

    @property
    def run_id(self) -> str:
        """A random id that the results of one process share."""
        return str(self._data["run_id"])

    @property
    def name(self) -> str:
        """The option ``name``."""
        return str(self._data["name"])

    @property
    def parameters(self) -> dict[str, str]:
        """The option ``parameters``, as text."""
        return dict(self._data["parameters"])

    @property
    def cold_cache(self) -> bool:
        """The option ``cold_cache``."""
        return bool(self._data["cold_cache"])

    @property
    def has_setup(self) -> bool | None:
        """Whether the option ``setup`` was given, or None if a stored result does not say."""
        given: bool | None = self._data.get("has_setup")
        return given

    @property
    def clocks(self) -> str:
        """The option ``clocks``."""
        return str(self._data["clocks"])

    @property
    def graph_runs(self) -> int:
        """The option ``graph_runs``."""
        return int(self._data["graph_runs"])

    def to_row(self) -> dict[str, Any]:
        """A flat dictionary for ``pandas.DataFrame``, with a column for each parameter."""
        return self._row({})

    def to_rows(self) -> list[dict[str, Any]]:
        """A list of that one row, as the other results give."""
        return [self.to_row()]

    def _row(self, more: dict[str, Any]) -> dict[str, Any]:
        times = ("median", "median_low", "median_high", "mean", "min", "p90", "max", "host_time", "loop_time")
        rates = ("bytes_per_second", "items_per_second", "flops_per_second", "fraction_of_peak_bandwidth", "from_cache")
        copied = (*rates, "sm_clock_mhz", "stopped_by")
        fields = {
            **more,
            **{f"{field}_us": self._us(field) for field in times},
            **{field: self._data[field] for field in (*copied, "cold_cache", "clocks", "graph_runs", "run_id")},
            "samples": len(self._data["samples_ns"]),
            "warnings": ", ".join(self.warnings),
            "disqualified": self.disqualified,
            "gpu": self.environment.gpu,
        }
        row: dict[str, Any] = {"name": self.name}
        for key, value in self._stored.parameters.items():
            column = key
            while column in fields or column in row:
                column = f"parameters.{column}"
            row[column] = value
        return row | fields

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        times = [_native.duration_text(self.median_ns)]
        if not self.disqualified:
            times.append(f"{_native.duration_text(self._data['loop_time_ns'])} in a loop")
        return f"<Measurement{name}: {', '.join([*times, *self.warnings])}>"

    def _repr_html_(self) -> str:
        from ._notebook import as_html

        # The picture replaces the text's bars, which begin with a time where all other lines begin with a word.
        first, *rest = str(self).split("\n")
        return as_html(
            "\n".join([first, *(line for line in rest if not line.lstrip()[:1].isdigit() or " |" not in line)]),
            [("", self)],
        )
