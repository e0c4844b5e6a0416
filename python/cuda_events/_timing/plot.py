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
from matplotlib.lines import Line2D

from .._command.console import printable
from .._command.outputs import FileKind, OutputFile
from .._command.quantities import counted
from .._command.status import CommandError
from .cases import Measurement, loop_differs
from .runs import say
from .summaries import Summary, gpus_of, natural_order, number_in

# Matplotlib signs each of the three formats.
_KIND = FileKind("a plot", rb".*?(?:Software\0|/Creator \(|<dc:title>)Matplotlib v")
_MOST_LINES = 40
_MOST_TICKS = 12
_LONGEST_LABEL = 80
_LINE_STYLES = ("o-", "s--", "^:", "D-.")  # One for each round of the ten colours.


class _Quantity(NamedTuple):
    title: str
    unit: str
    of: Callable[[Measurement], float | None]
    needs: str


_QUANTITIES = {
    "time": _Quantity("Time", "s", lambda run: run.median / 1e9, "a time"),
    "loop": _Quantity("Time in a loop", "s", lambda run: (run.loop_time or 0) / 1e9, "a loop's time"),
    "bandwidth": _Quantity("Bandwidth", "B/s", lambda run: run.bytes_per_second, "the option `bytes`"),
    "flops": _Quantity("Compute", "FLOP/s", lambda run: run.flops_per_second, "the option `flops`"),
    "items": _Quantity("Items per second", "", lambda run: run.items_per_second, "the option `items`"),
}

# For the words that name a line, and each value of the parameter, the case.
_Lines = dict[tuple[str, ...], dict[str, Summary]]


def save(summaries: list[Summary], path: str, parameter: str | None, quantity: str) -> None:
    parameter = _checked_parameter(summaries, parameter)
    lines = _lines(summaries, parameter, quantity)
    image = io.BytesIO()
    with (
        warnings.catch_warnings(record=True) as caught,
        matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}),
    ):
        figure = Figure(figsize=(8, 5))
        _draw(figure.subplots(), lines, parameter, quantity)
        figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150, bbox_inches="tight")
    with contextlib.closing(OutputFile(path, _KIND)) as output:
        output.replace(image.getvalue())
        output.commit()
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
        if value is not None and _figures(each, quantity):
            line = each._replace(case=each.case._replace(parameters=tuple(others.items())))
            lines[tuple(line.words())][value] = each
    if not lines:
        raise CommandError(f"no case with the parameter {parameter!r} has {_QUANTITIES[quantity].needs}")
    if len(lines) > _MOST_LINES:
        raise CommandError(f"the plot would have {len(lines):,} lines: choose at most {_MOST_LINES} with --filter")
    return lines


def _figures(each: Summary, quantity: str) -> list[float]:
    return [figure for figure in map(_QUANTITIES[quantity].of, each.timed) if figure]


def _draw(axes: Axes, lines: _Lines, parameter: str, quantity: str) -> None:
    places = _lay_out_x(axes, sorted({value for points in lines.values() for value in points}, key=natural_order))
    cases = [each for points in lines.values() for each in points.values()]
    constant = [word for word in next(iter(lines)) if all(word in words for words in lines)]
    legend: list[tuple[Line2D, str]] = []
    for index, (words, points) in enumerate(lines.items()):
        placed = sorted(((places[value], each) for value, each in points.items()), key=lambda point: point[0])
        label = " ".join(word for word in words if word not in constant) or words[0]
        legend += _draw_line(axes, placed, quantity, index, label)
    if quantity == "bandwidth":
        peaks = {
            run.gpu: run.peak_bytes_per_second for each in cases for run in each.timed if run.peak_bytes_per_second
        }
        for gpu, peak in peaks.items():
            label = f"the memory's peak on {gpu}" if len(peaks) > 1 else "the memory's peak"
            legend.append((axes.axhline(peak, color="grey", linestyle="--", linewidth=1), label))

    if _spans([axes.dataLim.ymin, axes.dataLim.ymax], 20):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
        if not _spans([axes.dataLim.ymin, axes.dataLim.ymax], 1000):
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    else:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(ticker.EngFormatter(_QUANTITIES[quantity].unit, useMathText=False))
    axes.set(xlabel=_label(parameter), ylabel=_QUANTITIES[quantity].title, title=_title(constant, cases))
    axes.grid(alpha=0.3)
    # The labels are set afterwards, since a legend would drop one that starts with an underscore.
    handles = [line for line, _ in legend]
    box = axes.legend(handles, ["line"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, (_, label) in zip(box.get_texts(), legend, strict=True):
        text.set_text(_label(label))


def _draw_line(
    axes: Axes, points: list[tuple[float, Summary]], quantity: str, index: int, label: str
) -> list[tuple[Line2D, str]]:
    """A time has a fainter line beside it for the loop, if that differs."""
    x, colour = [place for place, _ in points], f"C{index % 10}"
    y, low, high = ([pick(_figures(each, quantity)) for _, each in points] for pick in (statistics.median, min, max))
    drawn = [(axes.plot(x, y, _LINE_STYLES[index // 10], color=colour, markersize=4)[0], label)]
    axes.vlines(x, low, high, color=colour)
    if quantity == "time" and any(loop_differs(each.time, each.loop_time) for _, each in points):
        loops = {place: each.loop_time / 1e9 for place, each in points if each.loop_time}
        drawn.append(
            (
                axes.plot(list(loops), list(loops.values()), "x:", color=colour, markersize=4, alpha=0.6)[0],
                f"{label}, in a loop",
            )
        )
    return drawn


def _title(constant: list[str], cases: list[Summary]) -> str:
    """What all lines share, and below it the GPU and the state of the cache."""
    states = {each.case.cold_cache for each in cases}
    cache = "warm cache unless marked cold" if len(states) > 1 else "cold cache" if True in states else "warm cache"
    subject = " ".join(word for word in constant if word != "cold" or True not in states)
    return "\n".join(filter(None, [_label(subject), f"{_label(gpus_of(cases))}, {cache}"]))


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
