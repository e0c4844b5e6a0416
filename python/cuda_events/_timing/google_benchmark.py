"""Writes results in the JSON format of Google Benchmark, with a process as a repetition."""

import json
import statistics
from collections.abc import Callable, Iterator

from .. import __version__
from .cases import Measurement
from .summaries import Summary

_SCHEMA_VERSION = 1
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "stddev": statistics.stdev,
}


def text_of(summaries: list[Summary]) -> str:
    context = {
        "json_schema_version": _SCHEMA_VERSION,
        "library_version": f"cuda-events {__version__}",
        "gpu": ", ".join(sorted({run.gpu for each in summaries for run in each.runs} - {""})),
    }
    entries: list[dict[str, object]] = []
    uses: dict[str, int] = {}
    for index, each in enumerate(summaries):
        name = "/".join(each.words())
        uses[name] = uses.get(name, 0) + 1  # Readers would merge two cases whose words run together alike.
        entries += _entries(name if uses[name] == 1 else f"{name}/#{uses[name]}", index, each)
    return json.dumps({"context": context, "benchmarks": entries}, indent=2) + "\n"


def _entries(name: str, index: int, each: Summary) -> Iterator[dict[str, object]]:
    runs = each.timed or [run for run in each.runs if run.disqualified]
    common = {
        "name": name,
        "family_index": index,
        "per_family_instance_index": 0,
        "run_name": name,
        "repetitions": len(runs),
        "threads": 1,
        "time_unit": "ns",
    }
    # A disqualified case has no time at all, since a reader that ignores the error would take 0 for a gain.
    figures = [_figures(run) if each.timed else {} for run in runs]
    for repetition, (run, own) in enumerate(zip(runs, figures, strict=True)):
        entry = {**common, "run_type": "iteration", "repetition_index": repetition, "iterations": run.samples, **own}
        warnings = ", ".join(sorted(run.warnings))
        if run.disqualified:
            entry.update(error_occurred=True, error_message=f"disqualified: {warnings}")
        elif warnings:
            entry.update(label=warnings)
        yield entry
    if len(each.timed) > 1:
        shared = [key for key in figures[0] if all(key in own for own in figures)]
        for aggregate, function in _AGGREGATES.items():
            yield {
                **common,
                "name": f"{name}_{aggregate}",
                "run_type": "aggregate",
                "aggregate_name": aggregate,
                "aggregate_unit": "time",
                "iterations": len(runs),
                **{key: function([own[key] for own in figures]) for key in shared},
            }


def _figures(run: Measurement) -> dict[str, float]:
    # Readers differ in which of the two times they track, so both are the GPU's.
    figures = {
        "real_time": run.median,
        "cpu_time": run.median,
        "loop_time": run.loop_time,
        "flops_per_second": run.flops_per_second,
        "bytes_per_second": run.bytes_per_second,
        "items_per_second": run.items_per_second,
    }
    return {key: float(value) for key, value in figures.items() if value is not None}
