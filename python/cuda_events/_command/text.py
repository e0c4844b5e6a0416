"""Reads a user's file, and turns its bytes into text."""

import os
from collections.abc import Callable
from pathlib import Path

from .status import CommandError


def read_up_to(limit: int, path: str) -> bytearray | None:
    """The whole file, or None if it has more bytes than that. Raises OSError."""
    data = bytearray()
    with Path(path).open("rb") as file:
        known_size = os.fstat(file.fileno()).st_size  # That of a pipe is 0.
        while max(known_size, len(data)) <= limit:
            if not (chunk := file.read(1 << 20)):
                return data
            data += chunk
    return None


def decode(data: bytes | bytearray, place: Callable[[int], str]) -> str:
    """`place` names a line of the data, given its number, for the message of the CommandError."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CommandError(
            f"{place(line)}: this is not UTF-8 text. If the file is compressed with gzip or the like, decompress it. "
            "If it has another encoding, such as UTF-16, save it as UTF-8. Otherwise it is damaged or cut off"
        ) from None
