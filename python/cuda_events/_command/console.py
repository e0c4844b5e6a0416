"""Writes lines to standard output or standard error."""

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

STDOUT = 1
STDERR = 2

PLAIN, BOLD, FAINT, RED, GREEN, YELLOW, CYAN = "", "1", "2", "1;31", "1;32", "1;33", "36"


class Line(NamedTuple):
    text: str
    style: str = PLAIN


def printable(text: str) -> str:
    """With escape sequences in place of control characters and the like."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class Console:
    """Every line passes through here, so no name or path can send a command to the terminal or forge a line."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._colour = os.isatty(descriptor) and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"

    def write(self, lines: Iterable[Line]) -> None:
        """Writes the lines in one piece, since the program may be writing to the same place."""
        data = "".join(self._render(line) + "\n" for line in lines).encode()
        # If the reader has gone, as with `| head`, the status and the output files still matter.
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._descriptor, data) :]

    def _render(self, line: Line) -> str:
        text = printable(line.text)
        return f"\x1b[{line.style}m{text}\x1b[0m" if self._colour and line.style else text
