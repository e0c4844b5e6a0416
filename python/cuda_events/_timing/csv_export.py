"""Writes results as CSV, with a row for each case. A spreadsheet takes none of the user's words for a formula."""

import csv
import io
import re

from .._command.console import printable
from .cases import median_of, warnings_of
from .summaries import Summary

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # Some spreadsheets take the full-width signs too.
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)

_Cell = str | int | float | None


def text_of(summaries: list[Summary]) -> str:
    keys = list(dict.fromkeys(key for each in summaries for key, _ in each.case.parameters))
    headings = ["name", *(f"parameters.{key}" for key in keys), *_fields(summaries[0])]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, headings))
    for each in summaries:
        parameters = dict(each.case.parameters)
        writer.writerow(map(_cell, [each.case.name, *map(parameters.get, keys), *_fields(each).values()]))
    return text.getvalue()


def _fields(each: Summary) -> dict[str, _Cell]:
    case = each.case
    return {
        "role": case.role,
        "repeat": case.repeat or None,
        "cache": "cold" if case.cold_cache else "warm",
        "clocks": case.clocks,
        "graph_runs": case.graph_runs,
        "time_ns": each.time,
        "loop_time_ns": each.loop_time,
        "host_time_ns": median_of(run.host_time for run in each.timed),
        "write_back_ns": each.write_back,
        "bytes_per_second": median_of(run.bytes_per_second for run in each.timed),
        "fraction_of_peak_bandwidth": each.fraction_of_peak,
        "from_cache": str(each.from_cache).lower(),
        "flops_per_second": median_of(run.flops_per_second for run in each.timed),
        "items_per_second": median_of(run.items_per_second for run in each.timed),
        "runs": len(each.runs),
        "disqualified": str(not each.timed).lower(),
        "warnings": " ".join(sorted(warnings_of(each.runs))),
        "gpu": each.runs[0].gpu,
        "file": each.file,
    }


def _cell(value: _Cell) -> _Cell:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
