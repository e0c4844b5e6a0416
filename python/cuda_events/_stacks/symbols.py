"""Finds the functions, files and lines of native frames."""

import functools
import os
import struct
from pathlib import Path
from typing import Any

from symbolic.debuginfo import Archive
from symbolic.exceptions import SymbolicError

from . import names
from .frames import Frame, Stack
from .user_frames import is_driver

_PT_LOAD = 1


def symbolise(stack: Stack) -> Stack:
    """The stack from the driver's caller on, with a frame of its own for each inlined function."""
    start = next((index for index, frame in enumerate(stack) if not is_driver(frame)), len(stack))
    return tuple(each for frame in stack[start:] for each in _look_up(frame))


@functools.cache
def _look_up(frame: Frame) -> Stack:
    if not frame.module or is_driver(frame) or (module := _open(frame.module)) is None:
        return (frame,)
    symbols, base = module
    found = symbols.lookup(frame.offset - base) if 0 <= frame.offset - base < 1 << 32 else []
    return tuple(
        Frame(
            function=names.demangle(each.symbol),
            file=os.path.normpath(each.full_path) if each.full_path else "",
            line=each.line,
            module=frame.module,
            offset=frame.offset,
        )
        for each in found
    ) or (frame,)


@functools.cache
def _open(path: str) -> tuple[Any, int] | None:
    """A module's symbols and the address that they count from, unless it has been deleted or cannot be read."""
    try:
        return next(Archive.open(os.fsencode(path)).iter_objects()).make_symcache(), _first_segment(path)
    except (SymbolicError, OSError, StopIteration, struct.error):
        return None


def _first_segment(path: str) -> int:
    """The address of a 64-bit ELF file's first loaded segment, which is 0 if it is position-independent."""
    with Path(path).open("rb") as file:
        table, entry_size, entries = struct.unpack("<32xQ14xHH", file.read(58))
        file.seek(table)
        segments = [struct.unpack_from("<I12xQ", file.read(entry_size)) for _ in range(entries)]
    return next((int(address) for kind, address in segments if kind == _PT_LOAD), 0)
