"""The format of ``--log``: a header, the records of all processes, and a closing record, as JSON lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .._command import records, text
from .._command.outputs import FileKind
from .._command.records import Record
from .._command.status import CommandError
from .process import Process

FORMAT = "cuda-events races log"
VERSION = 5
KIND = FileKind.of_json("a log of cuda-events races", FORMAT)

# The others are conclusions, which a replay draws anew.
LOGGED_TYPES = ("process", "site", "op", "error", "end", "state", "source", "tensor", "rank")

_LONGEST_HEADER = 4096


def _encode(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


HEADER = _encode({"format": FORMAT, "version": VERSION})
CLOSING = _encode({"type": "close"})


def line_for(process: Process, record: Record) -> bytes:
    """The line, if any, for a record that the process has received. Its frames need no binary to be read."""
    if record["type"] not in LOGGED_TYPES:
        return b""
    if record["type"] == "site" and "frames" in record:
        record = {**record, "frames": [frame.to_record() for frame in process.sites.stack(record["id"])]}
    return _encode({"type": record["type"], "process": process.number, **record})


def run_error(message: str) -> bytes:
    """The line for an error that no process reported."""
    return _encode({"type": "error", "message": message})


class Entry(NamedTuple):
    version: int
    line: int
    record: Record


class CutOffError(CommandError):
    """The log is sound as far as it goes, but lacks its end."""


def damaged(path: str, line: int, reason: object) -> CommandError:
    return CommandError(f"{path}:{line}: the log is damaged at this line: {reason}")


def read(path: str) -> Iterator[Entry]:
    """The records between the header and the closing record."""
    try:
        with Path(path).open("rb") as file:
            number, header = _first_line(path, file)
            version = _version(f"{path}:{number}", header)
            yield from (Entry(version, *each) for each in _read_body(path, number, file))
    except OSError as error:
        raise CommandError(f"cannot read the log {path}: {error.strerror}") from None


def _first_line(path: str, file: BinaryIO) -> tuple[int, str]:
    """The first line that is not blank, and its number."""
    number, line = 0, " "
    while line.isspace():
        number += 1
        line = text.decode(file.readline(_LONGEST_HEADER), lambda _: f"{path}:{number}")  # noqa: B023
    return number, line


def _version(place: str, line: str) -> int:
    """Raises CommandError unless the line is the header of a log that we can read."""
    if not line:
        raise CommandError(f"{place}: the log is empty")
    try:
        header = records.parse(line.encode())
        name, version = records.field(header, "format", str), records.field(header, "version", int)
    except ValueError:
        name, version = "", 0
    if name != FORMAT or version < 1:
        raise CommandError(f"{place}: this is not a log that cuda-events races --log wrote")
    if version > VERSION:
        raise CommandError(
            f"{place}: the log has version {version}, and this cuda-events reads up to version {VERSION}. Upgrade it"
        )
    return version


def _read_body(path: str, number: int, lines: Iterator[bytes]) -> Iterator[tuple[int, Record]]:
    closed = False
    for line in lines:
        number += 1
        if line.isspace():
            continue
        if closed:
            raise damaged(path, number, "it follows the closing record")
        try:
            record = records.parse(line)
        except ValueError as error:
            if line.endswith(b"\n"):
                raise damaged(path, number, error) from None
            break
        closed = record.get("type") == "close"
        if not closed:
            yield number, record
    if not closed:
        raise CutOffError(f"{path}:{number}: the log is cut off here, so the rest of the run was not checked")
