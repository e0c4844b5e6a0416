"""A frame of a call stack."""

import contextlib
import dataclasses
import re
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from .._command.records import Record, field
from . import names

_PACKAGES = re.compile(r"^(.*/)?(site|dist)-packages/")


@dataclass(frozen=True)
class Frame:
    """What is unknown is empty or zero. A Python frame has no module."""

    function: str = ""
    file: str = ""
    line: int = 0
    module: str = ""
    offset: int = 0
    source: str = dataclasses.field(default="", compare=False)  # The line's text, if it is known.
    folder: str = dataclasses.field(default="", compare=False)  # Within its git checkout or the installed packages.
    fingerprint: str = dataclasses.field(default="", compare=False)  # It stays the same when the line moves.
    copies: int = dataclasses.field(default=0, compare=False)  # The other equal statements in its function.
    names_streams: bool = dataclasses.field(default=False, compare=False)  # Whether its function's text has, by then.

    @classmethod
    def from_record(cls, record: object) -> "Frame":
        return cls(
            function=field(record, "function", str, ""),
            file=field(record, "file", str, ""),
            line=field(record, "line", int, 0),
            module=field(record, "module", str, ""),
            offset=field(record, "offset", int, 0),
            source=field(record, "source", str, ""),
            folder=field(record, "folder", str, ""),
            fingerprint=field(record, "fingerprint", str, ""),
            copies=field(record, "copies", int, 0),
            names_streams=field(record, "names_streams", bool, False),
        )

    def to_record(self) -> Record:
        return {key: value for key, value in vars(self).items() if value}

    def to_report(self) -> Record:
        """The same with the three keys that a script can always expect."""
        return {"file": None, "line": None, "function": None, **self.to_record()}

    @property
    def is_python(self) -> bool:
        return bool(self.file) and not self.module

    @property
    def has_line(self) -> bool:
        return bool(self.file and self.line)

    @property
    def address(self) -> str:
        return f"{Path(self.module).name}+{self.offset:#x}"

    @property
    def identity(self) -> Hashable:
        """Equal for the calls of one line."""
        return (self.file, self.line) if self.has_line else self.address

    @property
    def place(self) -> str:
        """Such as ``pipeline.cu:31``, ``torch/optim/adam.py:9``, or ``pipeline+0x8f3a`` without debug information."""
        if not self.file:
            return self.address
        path = Path(self.file)
        with contextlib.suppress(ValueError, OSError):
            path = path.relative_to(Path.cwd())
        path = Path(_PACKAGES.sub("", str(path)))
        return f"{path}:{self.line}" if self.line else str(path)

    def __str__(self) -> str:
        return f"{self.place} in {names.shorten(self.function, parameters=False)}" if self.function else self.place


Stack = tuple[Frame, ...]
"""The innermost frame is the first."""
