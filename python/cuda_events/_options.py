"""The options of `measure`, `compare` and `rank`. Their defaults and ranges are those of the C++ library."""

import numbers
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Literal, NamedTuple, TypedDict

from . import _arguments, _native


class Progress(NamedTuple):
    """Where a run stands."""

    samples: int
    """The samples so far: pairs in `compare`, and rounds in `rank`."""
    elapsed_s: float
    """The host time since sampling began."""
    median_us: float
    """The median so far: the baseline's in `compare`, and the leader's in `rank`."""
    noise: float
    """What ``target_noise`` limits, so far."""
    done: bool
    """True in the last call of a run."""


class MeasureOptions(TypedDict, total=False):
    """The keywords of `measure`, `compare` and `rank`. A length of time is in seconds, or a ``timedelta``."""

    name: str
    """The result's name, when it is printed or stored."""
    parameters: Mapping[str, object]
    """What tells this case from others of the same name, such as ``{"n": 4096}``. Values are stored as text."""
    cold_cache: bool
    """Empties the L2 cache before each sample, outside the timed interval."""
    setup: Callable[[], object] | None
    """Runs before every run of the body, untimed. It may synchronise, and its work has ended when the body starts."""
    clocks: Literal["boost", "sustained", "current"]
    """The SM clock to measure at: a rested GPU's (the default), the one under steady load, or whatever it is."""
    graph_runs: int
    """Unless 0, captures this many runs into a graph and times that. It excludes ``cold_cache`` and ``setup``."""
    check_unjoined: bool
    """Unless False, work left on other streams disqualifies. Pass False while a stream captures outside PyTorch."""
    kernels: bool
    """After the timing, runs the body a few more times to list its kernels in `Measurement.kernels`."""
    bytes: int
    """The bytes that one run moves, for throughput."""
    items: int
    """The items that one run handles, for throughput."""
    flops: float
    """The floating-point operations of one run, for throughput."""
    warmup_runs: int
    """The warm-up runs the body at least this often."""
    warmup_time: float | timedelta
    """After its first run, the warm-up lasts at least this long."""
    target_noise: float
    """Sampling may stop once the half-width of the confidence interval is at most this fraction of the median."""
    resolution: float | timedelta | None
    """It may also stop once the half-width is at most this. The default is the jitter of the events."""
    min_samples: int
    """Sampling does not converge before this many samples."""
    min_time: float | timedelta
    """Sampling does not converge before this much time."""
    max_samples: int
    """Sampling stops at this many samples."""
    max_time: float | timedelta
    """Sampling stops after this much time."""
    gate_timeout: float | timedelta
    """How long the body may block behind the gate before the sample is dropped."""
    progress: bool | Callable[[Progress], object] | None
    """True, the default, shows a line on a terminal during long runs. A callable is called ten times a second."""


Parameter = str | int | float | bool


def parameters_of(value: object) -> dict[str, Parameter]:
    """Numbers stay numbers, for a DataFrame's sake, and the rest becomes text."""
    if not isinstance(value, Mapping):
        raise _arguments.wrong_type("parameters", "a mapping", value)

    def plain(key: object, item: object) -> Parameter:
        if isinstance(item, numbers.Integral):
            return item if isinstance(item, bool) else int(item)
        return float(item) if isinstance(item, float) else _arguments.text(f"parameters[{key!r}]", str(item))

    return {_arguments.text("a key of parameters", key): plain(key, item) for key, item in value.items()}


def _progress(name: str, value: object) -> object:
    if isinstance(value, bool):
        return value
    callback = _arguments.function(name, value)
    return lambda samples, elapsed_ns, median_ns, noise, done: callback(
        Progress(samples, elapsed_ns / 1e9, median_ns / 1e3, noise, done)
    )


_CHECKS: dict[str, Callable[[str, object], object]] = {
    "name": _arguments.text,
    "parameters": lambda _, value: {key: str(item) for key, item in parameters_of(value).items()},
    "setup": _arguments.function,
    "clocks": lambda name, value: _arguments.choice(name, value, ("boost", "sustained", "current")),
    "progress": _progress,
    **dict.fromkeys(("target_noise", "flops"), _arguments.number),
    **dict.fromkeys(("cold_cache", "check_unjoined", "kernels"), _arguments.flag),
    **dict.fromkeys(("graph_runs", "bytes", "items", "warmup_runs", "min_samples", "max_samples"), _arguments.count),
    **dict.fromkeys(("warmup_time", "resolution", "min_time", "max_time", "gate_timeout"), _arguments.seconds),
}
_MAY_BE_NONE = ("setup", "resolution", "progress")


def checked(caller: str, options: Mapping[str, object]) -> dict[str, object]:
    """The options as the compiled module takes them."""
    converted: dict[str, object] = {"progress": True}
    for name, value in options.items():
        if name not in _CHECKS:
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}{_suggestion(name)}")
        if value is not None or name not in _MAY_BE_NONE:
            converted[name] = _CHECKS[name](name, value)
    _native.validate(converted)
    return converted


def _suggestion(name: str) -> str:
    import difflib

    return "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, [*_CHECKS, "stream"], n=1))
