"""Plots time or throughput against a parameter."""

import contextlib
import io
import statistics
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._command.console import printable
from .._command.outputs import OutputFile
from .._command.quantities import counted
from .._command.status import CommandError
from .cases import Measurement
from .runs import say
from .summaries import Summary, natural_order, number_in

_MOST_LINES = 40
_MOST_TICKS = 12
_LONGEST_LABEL = 80
_LINE_STYLES = ("o-", "s--", "^:", "D-.")  # One for each round of the ten colours.


class _Quantity(NamedTuple):
    title: str
    unit: str
    of: Callable[[Measurement], float | None]


_QUANTITIES = {
    "time": _Quantity("Time", "s", lambda run: run.median / 1e9),
    "bandwidth": _Quantity("Bandwidth", "B/s", lambda run: run.bytes_per_second),
    "items": _Quantity("Items per second", "", lambda run: run.items_per_second),
}

# For the words that name a line, and each value of the parameter, the figures of the runs.
_Lines = dict[tuple[str, ...], dict[str, list[float]]]


def save(summaries: list[Summary], path: str, parameter: str | None, quantity: str) -> None:
    parameter = _checked_parameter(summaries, parameter)
    lines = _lines(summaries, parameter, quantity)
    image = io.BytesIO()
    with (
        warnings.catch_warnings(record=True) as caught,
        matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}),
    ):
        figure = Figure(figsize=(8, 5))
        _draw(figure.subplots(), lines, parameter, _QUANTITIES[quantity])
        figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150, bbox_inches="tight")
    with contextlib.closing(OutputFile(path)) as output:
        output.replace(image.getvalue())
    if caught:  # There is one for each character that the font lacks.
        say(f"matplotlib warns: {caught[0].message}")
    if left_out := len(summaries) - sum(map(len, lines.values())):
        say(f"the plot leaves out {counted(left_out, 'case')}: disqualified, or without {parameter!r} or {quantity}")


def _checked_parameter(summaries: list[Summary], wanted: str | None) -> str:
    values: dict[str, set[str]] = defaultdict(set)
    for each in summaries:
        for key, value in each.case.parameters:
            values[key].add(value)
    if not values:
        raise CommandError("no case has parameters to plot against")
    if wanted in values:
        return str(wanted)
    varying = [key for key, seen in values.items() if len(seen) > 1] or list(values)
    numeric = [key for key in varying if all(number_in(value) is not None for value in values[key])] or varying
    if wanted is None and len(numeric) == 1:
        return numeric[0]
    problem = "choose the parameter to plot against" if wanted is None else f"no case has the parameter {wanted!r}"
    raise CommandError(f"{problem}: give -x one of {', '.join(map(repr, values))}")


def _lines(summaries: list[Summary], parameter: str, quantity: str) -> _Lines:
    lines: _Lines = defaultdict(dict)
    for each in summaries:
        others = dict(each.case.parameters)
        value = others.pop(parameter, None)
        figures = [figure for figure in map(_QUANTITIES[quantity].of, each.timed) if figure]
        if value is not None and figures:
            line = each._replace(case=each.case._replace(parameters=tuple(others.items())))
            lines[tuple(line.words())][value] = figures
    if not lines:
        needs = {"time": "a time", "bandwidth": "the option `bytes`", "items": "the option `items`"}[quantity]
        raise CommandError(f"no case with the parameter {parameter!r} has {needs}")
    if len(lines) > _MOST_LINES:
        raise CommandError(f"the plot would have {len(lines):,} lines: choose at most {_MOST_LINES} with --filter")
    return lines


def _draw(axes: Axes, lines: _Lines, parameter: str, quantity: _Quantity) -> None:
    values = sorted({value for points in lines.values() for value in points}, key=natural_order)
    places = _lay_out_x(axes, values)
    handles = []
    for index, points in enumerate(lines.values()):
        shown = sorted(points, key=places.__getitem__)
        x, style = [places[value] for value in shown], _LINE_STYLES[index // 10]
        y, low, high = ([pick(points[value]) for value in shown] for pick in (statistics.median, min, max))
        handles += axes.plot(x, y, style, color=f"C{index % 10}", markersize=4)
        axes.vlines(x, low, high, color=f"C{index % 10}")
    if _spans([figure for points in lines.values() for figures in points.values() for figure in figures], 20):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(ticker.EngFormatter(quantity.unit, useMathText=False))
    axes.set(xlabel=_label(parameter), ylabel=quantity.title)
    axes.grid(alpha=0.3)
    # The labels are set afterwards, since a legend would drop one that starts with an underscore.
    legend = axes.legend(handles, ["line"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, words in zip(legend.get_texts(), lines, strict=True):
        text.set_text(_label(" ".join(words)))


def _lay_out_x(axes: Axes, values: list[str]) -> dict[str, float]:
    """Numbers stand at their values, and anything else at even steps."""
    places = {value: number for value in values if (number := number_in(value)) is not None}
    if len(places) < len(values):
        places = {value: index for index, value in enumerate(values)}
    else:
        if _spans(list(places.values()), 8):
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(ticker.NullLocator())
        if len(values) > _MOST_TICKS:
            axes.xaxis.set_major_formatter(ticker.EngFormatter(useMathText=False))
            return places
    ticked = values[:: 1 + len(values) // (3 * _MOST_TICKS)]
    axes.set_xticks([places[value] for value in ticked], map(_label, ticked), rotation=30, ha="right")
    return places


def _spans(numbers: list[float], factor: float) -> bool:
    return 0 < factor * min(numbers) <= max(numbers)


def _label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 33]}...{text[-30:]}"
