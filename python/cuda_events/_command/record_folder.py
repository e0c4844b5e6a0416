"""Follows the files to which the program's processes append their records."""

import contextlib
import ctypes
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_BATCH_BYTES = 1 << 20
_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE, with the FALLOC_FL_KEEP_SIZE that it requires.
_STATE = struct.Struct("=QQ")


class State(NamedTuple):
    """What a collector keeps in a mapped file, which is exact even after SIGKILL or on a full disk."""

    in_flight: int
    unwritten: int  # Bytes of records.


class RecordFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._positions: Counter[Path] = Counter()
        self._partial_lines: Counter[Path] = Counter()

    def new_lines(self) -> Iterator[tuple[Path, list[bytes]]]:
        """Batches of the whole lines that are new, with their file. It ends however fast the files grow."""
        for path in sorted(self._path.glob("*.jsonl")):
            try:
                size = path.stat().st_size
                if path not in self._positions:
                    self._positions[path] = 0
                    yield path, []
                while self._positions[path] < size and (lines := self._read(path)):
                    yield path, lines
            except FileNotFoundError:
                continue

    def discard_read(self, path: Path) -> None:
        """Gives the space of what has been read back to the file system, if that can make holes in a file."""
        with contextlib.suppress(OSError), path.open("r+b") as file:
            start, length = ctypes.c_int64(0), ctypes.c_int64(self._positions[path])
            ctypes.CDLL(None).fallocate(file.fileno(), _PUNCH_HOLE, start, length)

    def states(self) -> dict[Path, State | None]:
        """By the file of records, which may be missing. A state that was never written whole is None."""
        states: dict[Path, State | None] = {}
        for path in sorted(self._path.glob("*.state")):
            with contextlib.suppress(FileNotFoundError):
                data = path.read_bytes()
                state = State(*_STATE.unpack_from(data)) if len(data) >= _STATE.size else None
                states[path.with_suffix(".jsonl")] = state
        return states

    def partial_line(self, path: Path) -> int:
        """The size of the incomplete line with which the file ended when it was last read."""
        return self._partial_lines[path]

    @property
    def exists(self) -> bool:
        return self._path.is_dir()

    def _read(self, path: Path) -> list[bytes]:
        with path.open("rb") as file:
            file.seek(self._positions[path])
            lines = file.readlines(_BATCH_BYTES)
        # At the end of the file a line may be incomplete, and its rest may arrive while we read.
        whole = next((index for index, line in enumerate(lines) if not line.endswith(b"\n")), len(lines))
        self._positions[path] += sum(map(len, lines[:whole]))
        self._partial_lines[path] = sum(map(len, lines[whole:]))
        return lines[:whole]
