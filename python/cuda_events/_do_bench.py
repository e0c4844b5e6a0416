"""A replacement for ``triton.testing.do_bench``."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, Literal, overload

from . import _arguments, _native, _streams
from ._measurement import Measurement
from ._run import run

_Statistic = Literal["min", "max", "mean", "median"]

_SHORT_WARMUP_MS = 2
_IDLE_AFTER_S = 0.1
_GATE_TIMEOUT_S = 0.05  # A body that blocks pays it three times, for each configuration.


class _Gpu:
    last_busy = -math.inf  # When the latest call ended.


def _milliseconds(name: str, value: object) -> float:
    milliseconds = _arguments.number(name, value, "a number of milliseconds")
    if milliseconds < 0:
        raise ValueError(f"{name} must not be negative")
    return milliseconds


def _listed(name: str, values: object) -> list[Any]:
    if not isinstance(values, Iterable):
        raise _arguments.wrong_type(name, "a sequence", values)
    return list(values)


@overload
def do_bench(
    fn: Callable[[], object],
    warmup: float = ...,
    rep: float = ...,
    grad_to_none: Iterable[Any] | None = ...,
    quantiles: None = ...,
    return_mode: _Statistic = ...,
    *,
    check_unjoined: bool = ...,
) -> float: ...


@overload
def do_bench(
    fn: Callable[[], object],
    warmup: float = ...,
    rep: float = ...,
    grad_to_none: Iterable[Any] | None = ...,
    quantiles: Iterable[float] | None = ...,
    return_mode: _Statistic | Literal["all"] = ...,
    *,
    check_unjoined: bool = ...,
) -> list[float] | Any: ...  # noqa: ANN401


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Iterable[float] | None = None,
    return_mode: Literal["min", "max", "mean", "median", "all"] = "mean",
    *,
    check_unjoined: bool = True,
) -> float | list[float]:
    """Times ``fn()`` with a cold cache, in milliseconds, with the arguments and results of Triton's ``do_bench``.

    Every sample is taken at the clock of a rested GPU, so that the order of an autotuner's calls does not matter. If a
    launch fails, the stream holds no work, or work is left on another stream, it warns and every time is infinite, so
    that such a configuration never wins. What ``fn`` raises passes through.

    :param warmup: The most milliseconds to warm up for.
    :param rep: The most milliseconds to sample for, apart from waits for the clock. Sampling stops once the median is
        known well enough.
    :param grad_to_none: Tensors whose ``grad`` is set to None before each run.
    :param quantiles: Fractions from 0 to 1. If given, the result is a list of those quantiles, or a float for one.
    :param return_mode: Otherwise, the statistic to return as a float, or ``"all"`` for a list of every time.
    :param check_unjoined: As in `MeasureOptions`.
    """
    body = _arguments.body("fn", fn)
    warmup_ms, rep_ms = _milliseconds("warmup", warmup), _milliseconds("rep", rep)
    _arguments.choice("return_mode", return_mode, ("min", "max", "mean", "median", "all"))
    fractions = None
    if quantiles is not None:
        listable = quantiles.tolist() if hasattr(quantiles, "tolist") else quantiles  # An array or a tensor.
        fractions = [_arguments.fraction("quantiles", each) for each in _listed("quantiles", listable)]
    tensors = [] if grad_to_none is None else _listed("grad_to_none", grad_to_none)
    for tensor in tensors:
        if not hasattr(tensor, "grad"):
            raise _arguments.wrong_type("each of grad_to_none", "a tensor", tensor)

    def clear_gradients() -> None:
        for tensor in tensors:
            tensor.grad = None

    # The first call may compile. Unless the GPU has idled meanwhile, the previous configuration has warmed it up.
    _native.device_of(_streams.resolve(None))
    clear_gradients()
    body()
    is_warm = time.monotonic() - _Gpu.last_busy < _IDLE_AFTER_S
    options = {
        "cold_cache": True,
        "check_unjoined": check_unjoined,
        "setup": clear_gradients if tensors else None,
        "warmup_runs": 0,
        "warmup_time": min(warmup_ms, _SHORT_WARMUP_MS if is_warm else 25) / 1e3,
        "min_samples": 20,  # The calls of one configuration are alike.
        "gate_timeout": _GATE_TIMEOUT_S,
        "max_time": max(rep_ms / 1e3, 1e-9),
    }
    result = Measurement(run("measure", {"body": body}, None, options, autotuning=True))
    _Gpu.last_busy = time.monotonic()

    def in_ms(time_us: float) -> float:
        return math.inf if result.disqualified else time_us / 1e3

    if fractions is not None:
        times = [in_ms(result.quantile_us(fraction)) for fraction in fractions]
        return times[0] if len(times) == 1 else times
    if return_mode == "all":
        return [in_ms(sample / 1e3) for sample in result.samples_ns]
    return in_ms(getattr(result, f"{return_mode}_us"))
