"""Draws a file from write_chrome_trace as the SVG picture of the documentation.

usage: draw_trace.py pipeline.json docs/images/pipeline.svg
"""

import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

Event = dict[str, Any]

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 900, 90, 20, 16, 56, 26
COLOURS = ("#2a6fb0", "#3d7d2e", "#a85a14", "#7a4fa3")
INK, GRID, WAIT = "#222222", "#dddddd", "#666666"


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def _line(start: tuple[float, float], end: tuple[float, float], style: str) -> str:
    return f'<path d="M{start[0]:.1f} {start[1]:.1f}L{end[0]:.1f} {end[1]:.1f}" {style}/>'


class Picture:
    """One row for each track that has regions or host waits, the host last."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.bars = [event for event in events if event.get("cat") in ("region", "host_wait")]
        if not self.bars:
            sys.exit("the trace has no regions and no host waits")
        self.bars.sort(key=lambda bar: (bar["cat"] == "host_wait", bar["ts"]))
        self.rows = list(dict.fromkeys(bar["tid"] for bar in self.bars))
        self.span = float(max(bar["ts"] + bar["dur"] for bar in self.bars))
        self.bottom = TOP + ROW * len(self.rows)

    def place(self, event: Event) -> tuple[float, float]:
        """The left end of the event's middle line."""
        return self.x(event["ts"]), TOP + ROW * (self.rows.index(event["tid"]) + 0.5)

    def x(self, microseconds: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * microseconds / self.span

    def axis(self) -> list[str]:
        decade = 10.0 ** math.floor(math.log10(self.span / 4))
        step = next(decade * factor for factor in (1, 2, 5, 10) if self.span / (decade * factor) <= 9)
        shapes = []
        for tick in range(int(self.span / step) + 1):
            x = self.x(tick * step)
            shapes.append(_line((x, TOP), (x, self.bottom), f'stroke="{GRID}"'))
            shapes.append(_text(x, self.bottom + 16, f"{tick * step / 1000:g} ms"))
        return shapes

    def row(self, index: int) -> list[str]:
        bars = [bar for bar in self.bars if bar["tid"] == self.rows[index]]
        on_host = bars[0]["cat"] == "host_wait"
        colour = WAIT if on_host else COLOURS[index % len(COLOURS)]
        shapes = [_text(LEFT - 10, self.place(bars[0])[1] + 4, "host" if on_host else bars[0]["name"], "end")]
        for number, bar in enumerate(bars):
            x, y = self.place(bar)
            width = self.x(bar["dur"]) - LEFT
            box = f'x="{x:.1f}" y="{y - BAR / 2:.1f}" width="{width:.1f}" height="{BAR}"'
            shapes.append(f'<rect {box} rx="3" fill="{colour}" stroke="white"/>')
            words = bar["name"] if on_host else str(number + 1)
            if width > 8 * len(words):
                shapes.append(_text(x + width / 2, y + 4, words, colour="white"))
        return shapes

    def arrows(self) -> list[str]:
        shown = [event for event in self.events if event.get("tid") in self.rows]
        starts = {event["id"]: self.place(event) for event in shown if event["ph"] == "s"}
        shapes = []
        for event in (event for event in shown if event["ph"] == "f" and event["id"] in starts):
            (x1, y1), (x2, y2) = starts[event["id"]], self.place(event)
            edge = math.copysign(BAR / 2, y2 - y1)
            shapes.append(_line((x1, y1 + edge), (x2, y2 - edge), f'stroke="{INK}" marker-end="url(#head)"'))
        return shapes

    def svg(self) -> str:
        size = f'viewBox="0 0 {WIDTH} {self.bottom + 28}"'
        head = 'id="head" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="7" markerHeight="7" orient="auto"'
        shapes = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
            f'<marker {head}><path d="M0 0L6 3L0 6z" fill="{INK}"/></marker>',
            '<rect width="100%" height="100%" fill="white"/>',
            *self.axis(),
            *(shape for index in range(len(self.rows)) for shape in self.row(index)),
            *self.arrows(),
            "</svg>\n",
        ]
        return "\n".join(shapes)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    trace = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    Path(sys.argv[2]).write_text(Picture(trace["traceEvents"]).svg(), encoding="utf-8")
