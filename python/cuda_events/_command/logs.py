"""The files of ``--log``: a header, the records of all processes, and a closing record, as JSON lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from . import records, text
from .outputs import FileKind
from .records import Record
from .status import CommandError

_LONGEST_HEADER = 4096


def encode(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


CLOSING = encode({"type": "close"})


def run_error(message: str) -> bytes:
    """The line for an error that no process reported."""
    return encode({"type": "error", "message": message})


class Entry(NamedTuple):
    version: int
    line: int
    record: Record


class CutOffError(CommandError):
    """The log is sound as far as it goes, but lacks its end."""


def damaged(path: str, line: int, reason: object) -> CommandError:
    return CommandError(f"{path}:{line}: the log is damaged at this line: {reason}")


class LogFormat(NamedTuple):
    command: str
    version: int

    @property
    def name(self) -> str:
        return f"cuda-events {self.command} log"

    @property
    def kind(self) -> FileKind:
        return FileKind.of_json(f"a log of cuda-events {self.command}", self.name)

    @property
    def header(self) -> bytes:
        return encode({"format": self.name, "version": self.version})

    def read(self, path: str) -> Iterator[Entry]:
        """The records between the header and the closing record."""
        try:
            with Path(path).open("rb") as file:
                number, header = _first_line(path, file)
                version = self._version(f"{path}:{number}", header)
                yield from (Entry(version, *each) for each in _read_body(path, number, file))
        except OSError as error:
            raise CommandError(f"cannot read the log {path}: {error.strerror}") from None

    def _version(self, place: str, line: str) -> int:
        """Raises CommandError unless the line is the header of a log that we can read."""
        if not line:
            raise CommandError(f"{place}: the log is empty")
        try:
            header = records.parse(line.encode())
            name, version = records.field(header, "format", str), records.field(header, "version", int)
        except ValueError:
            name, version = "", 0
        if name != self.name or version < 1:
            raise CommandError(f"{place}: this is not a log that cuda-events {self.command} --log wrote")
        if version > self.version:
            newest = f"this cuda-events reads up to version {self.version}"
            raise CommandError(f"{place}: the log has version {version}, and {newest}. Upgrade it")
        return version


def _first_line(path: str, file: BinaryIO) -> tuple[int, str]:
    """The first line that is not blank, and its number."""
    number, line = 0, " "
    while line.isspace():
        number += 1
        line = text.decode(file.readline(_LONGEST_HEADER), lambda _: f"{path}:{number}")  # noqa: B023
    return number, line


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
