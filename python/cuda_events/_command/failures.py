"""Turns a command's failure into a message and a status."""

import signal
import traceback
from collections.abc import Callable, Iterable

from . import status
from .console import RED, STDERR, Console, Line
from .status import CommandError


def reporting(command: str, action: Callable[[], int]) -> int:
    """The status of the action, or of its failure."""
    try:
        return action()
    except CommandError as error:
        print_errors(command, [str(error)])
        return error.status
    except KeyboardInterrupt:
        return status.die_of(signal.SIGINT)
    except MemoryError:
        message = "out of memory"  # It is printed once the traceback has released what its frames hold.
    except Exception as error:  # Python's own status would be 1, which could be the program's.
        Console(STDERR).write(map(Line, traceback.format_exc().splitlines()))
        message = f"unexpected {type(error).__name__}"
    print_errors(command, [f"{message}, so the check is incomplete"])
    return status.INTERNAL_FAILURE


def print_errors(command: str, messages: Iterable[str]) -> None:
    Console(STDERR).write(Line(f"cuda-events {command}: error: {message}", RED) for message in messages)
