"""Writes lines to standard output or standard error."""

import contextlib
import errno
import os
import select
from collections.abc import Iterable
from typing import NamedTuple

from .status import INTERNAL_FAILURE, CommandError

STDOUT = 1
STDERR = 2

PLAIN, BOLD, FAINT, RED, GREEN, YELLOW, CYAN = "", "1", "2", "1;31", "1;32", "1;33", "36"

# A closed pipe, as with `| head`, a closed descriptor, and a socket whose other end has gone.
_NO_READER = errno.EPIPE, errno.EBADF, errno.ECONNRESET


class Line(NamedTuple):
    text: str
    style: str = PLAIN


def printable(text: str) -> str:
    """With escape sequences in place of control characters and the like."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _terminal_takes_colour() -> bool:
    import rich.console  # It takes as long as the rest of the command's start.

    terminal = rich.console.Console(force_terminal=True)
    return terminal.color_system is not None and not terminal.no_color


class Console:
    """Every line passes through here, so no name or path can send a command to the terminal or forge a line."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._is_terminal = os.isatty(descriptor)
        self._colour = self._is_terminal and _terminal_takes_colour()

    def write(self, lines: Iterable[Line]) -> None:
        """Writes a remark or an error message, whose loss changes no status."""
        with contextlib.suppress(CommandError):
            self.deliver(lines)

    def deliver(self, lines: Iterable[Line]) -> None:
        """Writes a result. Raises CommandError if it is lost, unless that is because its reader has gone.

        The lines go in one piece, since the program may be writing to the same place.
        """
        data = "".join(self._render(line) + "\n" for line in lines).encode()
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:  # The program shares the descriptor, and has made it non-blocking.
                select.select([], [self._descriptor], [])
            except OSError as error:
                if error.errno in _NO_READER or self._is_terminal:
                    return
                name = "standard output" if self._descriptor == STDOUT else "standard error"
                raise CommandError(f"cannot write to {name}: {error.strerror}", INTERNAL_FAILURE) from None

    def _render(self, line: Line) -> str:
        text = printable(line.text)
        return f"\x1b[{line.style}m{text}\x1b[0m" if self._colour and line.style else text
