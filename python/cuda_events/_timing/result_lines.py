"""Turns one stored result into its measurements. A bad one raises ValueError with the reason."""

import json
from typing import TypeVar

from .._command.records import field, items
from .cases import DISQUALIFYING, Case, Kernel, Measurement

_T = TypeVar("_T")
_PREFIX = "cuda_events."
_NEWEST_VERSIONS = {"measurement": 1, "comparison": 1, "ranking": 1}
_LARGEST_NUMBER = 1e30
_LONGEST_KERNEL_NAME = 1 << 16
# What other tools write, by a field that marks it. The first that fits is meant.
_OTHER_TOOLS = {"machine_info": "pytest-benchmark", "devices": "nvbench", "context": "Google Benchmark"}


def measurements_of(result: object) -> list[Measurement]:
    source = _source_of(result)
    if source == "measurement":
        parts = [("", result)]
    elif source == "comparison":
        parts = [(role, _required(result, role, dict)) for role in ("baseline", "candidate")]
    else:
        entries = _required(result, "entries", list)
        parts = [(_required(entry, "name", str), _required(entry, "measurement", dict)) for entry in entries]
    run = field(result, "run_id", str, "") or object()
    return [_measurement(part, source, role, run) for role, part in parts]


def _source_of(result: object) -> str:
    if isinstance(result, dict) and "format" not in result:
        for marker, tool in _OTHER_TOOLS.items():
            if marker in result and "benchmarks" in result:
                raise ValueError(f"this is a file of {tool}. Only results of measure, compare and rank can be read")
    name = _required(result, "format", str)
    source = name.removeprefix(_PREFIX)
    if not name.startswith(_PREFIX) or source not in _NEWEST_VERSIONS:
        raise ValueError(f"the format {name[:80]!r} is not that of a measurement, a comparison or a ranking")
    version, newest = _required(result, "version", int), _NEWEST_VERSIONS[source]
    if version > newest:
        raise ValueError(f"this {source} has version {version}, and this release reads up to {newest}: upgrade it")
    if version < 1:
        raise ValueError(f"there is no version {version} of a {source}")
    return source


def _measurement(record: object, source: str, role: str, run: object) -> Measurement:
    if _source_of(record) != "measurement":
        raise ValueError(f"this {source} holds something other than measurements")
    assert isinstance(record, dict)
    case = _case(record, source, role)
    median, low, high = (_required_number(record, key) for key in ("median_ns", "median_low_ns", "median_high_ns"))
    warnings = _required(record, "warnings", list)
    if not all(isinstance(warning, str) for warning in warnings):
        raise ValueError('"warnings" must be a list of strings')
    if median < 1 and DISQUALIFYING.isdisjoint(warnings):
        warnings = [*warnings, "no_work"]  # Nothing is left of it, so it has no logarithm.
    mean, timed_loop = _number(record, "mean_ns"), _number(record, "loop_time_ns")
    scale = 1.0
    if timed_loop is None and mean and _shows_uneven_calls(record, median, mean):
        warnings, scale = [*warnings, "uneven_calls"], median / mean  # Earlier releases took rates from the median.
    share, bytes_per_second, items_per_second = (
        (rate := _number(record, key)) and rate * scale
        for key in ("fraction_of_peak_bandwidth", "bytes_per_second", "items_per_second")
    )
    from_cache = _flag(record, "from_cache") or (share or 0) > 1
    environment = field(record, "environment", dict, {})
    return Measurement(
        case=case,
        run=run,
        median=median,
        reach=max(median - low, high - median, 0),
        warnings=frozenset(warnings),
        excess=_number(record, "excess_ns") or 0,
        samples=len(field(record, "samples_ns", list, [])) or 1,
        bytes_per_second=bytes_per_second,
        items_per_second=items_per_second,
        fraction_of_peak=None if from_cache else share,
        gpu=field(environment, "gpu", str, ""),
        driver=field(environment, "driver_version", str, ""),
        old_flush=case.cold_cache and not environment and "run_id" not in record,
        mean=mean,
        host_time=_number(record, "host_time_ns"),
        timed_loop=timed_loop,
        empty_launch=_number(record, "empty_launch_ns") or None,
        flops_per_second=_number(record, "flops_per_second"),
        peak_bytes_per_second=_number(environment, "peak_bytes_per_second"),
        from_cache=from_cache,
        write_back=_number(record, "write_back_ns") or 0,
        clock_mhz=_number(record, "sm_clock_mhz") or None,
        has_setup=_flag(record, "has_setup"),
        kernels=tuple(map(_kernel, items(record, "kernels", dict))),
    )


def _kernel(record: dict[str, object]) -> Kernel:
    name = _required(record, "name", str)[:_LONGEST_KERNEL_NAME]
    return Kernel(name, _required_number(record, "count"), _required_number(record, "time_ns"))


def _shows_uneven_calls(record: dict[str, object], median: float, mean: float) -> bool:
    """For results that do not say. One or two far samples may be disturbances."""
    if abs(mean - median) <= 0.1 * median + 1000:
        return False

    def is_far(time: object) -> bool:
        return isinstance(time, int | float) and not 0.75 * median - 3000 <= time <= 1.25 * median + 3000

    samples = field(record, "samples_ns", list, [])
    return sum(map(is_far, samples)) >= 3 if samples else is_far(record.get("p10_ns")) or is_far(record.get("p90_ns"))


def _case(record: dict[str, object], source: str, role: str) -> Case:
    parameters = field(record, "parameters", dict, {})
    if any(isinstance(value, dict | list) for value in parameters.values()):
        raise ValueError('"parameters" must map names to strings')
    cold_cache = _flag(record, "cold_cache")
    graph_runs = field(record, "graph_runs", int, 0)
    if not 0 <= graph_runs < _LARGEST_NUMBER:
        raise ValueError('"graph_runs" is out of range')
    texts = ((key, value if isinstance(value, str) else json.dumps(value)) for key, value in parameters.items())
    name, clocks = _required(record, "name", str), field(record, "clocks", str, "boost")
    return Case(name, tuple(sorted(texts)), cold_cache, clocks, graph_runs, source, role)


def _flag(record: dict[str, object], key: str) -> bool:
    value = record.get(key, False)
    if not isinstance(value, bool):
        raise ValueError(f'"{key}" must be true or false')
    return value


def _required(record: object, key: str, kind: type[_T]) -> _T:
    if isinstance(record, dict) and key not in record:
        raise ValueError(f'the field "{key}" is missing')
    return field(record, key, kind)


def _required_number(record: dict[str, object], key: str) -> float:
    number = _number(record, key)
    if number is None:
        raise ValueError(f'the field "{key}" is missing')
    return number


def _number(record: dict[str, object], key: str) -> float | None:
    value = record.get(key)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _LARGEST_NUMBER:
        raise ValueError(f'"{key}" must be a finite number that is not negative')
    return value
