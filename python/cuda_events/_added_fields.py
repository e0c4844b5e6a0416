"""Gives a stored result the fields that were added to its format after it was written."""

from typing import Any

Data = dict[str, Any]

_CLEAR_LOOP_RATIO = 1.2


def estimated_loop_time(gpu_time: float, host_time: float) -> float:
    """Where no loop was timed, it runs at the pace of the GPU or of the host, whichever is slower."""
    return max(gpu_time, host_time)


def completed(data: Data) -> Data:
    kind = data.get("format")
    if kind == "cuda_events.measurement" and "loop_time_ns" not in data:
        return _measurement(data)
    if kind == "cuda_events.comparison" and "loop_verdict" not in data:
        return _comparison(data)
    if kind == "cuda_events.ranking" and "best_in_loop" not in data:
        return _ranking(data)
    return data


def _loop_time(measurement: Data) -> float:
    return max(estimated_loop_time(measurement["mean_ns"], measurement["host_time_ns"]), 1)


def _measurement(data: Data) -> Data:
    from_cache = (data["fraction_of_peak_bandwidth"] or 0) > 1
    unknown = {"flops_per_second": None, "write_back_ns": 0, "empty_launch_ns": 0}
    return data | unknown | {"loop_time_ns": _loop_time(data), "from_cache": from_cache}


def _comparison(data: Data) -> Data:
    sides = data["baseline"], data["candidate"]
    if not data["confidence"] or all(side["host_time_ns"] <= side["mean_ns"] for side in sides):
        return data | {"loop_verdict": data["verdict"], "loop_speedup": data["speedup"]}
    speedup = _loop_time(sides[0]) / _loop_time(sides[1])
    is_clear = max(speedup, 1 / speedup) > _CLEAR_LOOP_RATIO
    verdict = "indistinguishable" if not is_clear else "faster" if speedup > 1 else "slower"
    return data | {"loop_verdict": verdict, "loop_speedup": speedup}


def _ranking(data: Data) -> Data:
    times = {each["name"]: _loop_time(each["measurement"]) for each in data["entries"] if not each["disqualified"]}
    faster = [name for name, time in times.items() if _CLEAR_LOOP_RATIO * time < times[data["best"]]]
    return data | {"best_in_loop": min(faster, key=times.__getitem__, default=data["best"])}
