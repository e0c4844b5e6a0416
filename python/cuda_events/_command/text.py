"""Turns the bytes of a user's file into text."""

from collections.abc import Callable

from .status import CommandError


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
