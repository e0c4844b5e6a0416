"""The files that a command writes. Opening one shows that it can be written, and leaves its contents alone."""

import contextlib
import itertools
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .console import STDERR, Console, Line
from .status import BAD_INPUT, CommandError

_Named = tuple[str, str | None]  # An option, and the file that it names.
_EXAMINED_BYTES = 1 << 16  # At either end of a file.


class FileKind(NamedTuple):
    """A command replaces only the kind of file that it writes."""

    description: str
    pattern: bytes  # What the start of such a file, followed by its end, matches.

    @staticmethod
    def of_json(description: str, format_pattern: str) -> "FileKind":
        """The format must be a field of the first outermost object."""
        start = rb'(?:\xef\xbb\xbf|[\s\[])*\{(?:[^{}]|\{[^{}]*\})*?"format"\s*:\s*"'
        return FileKind(description, start + format_pattern.encode() + b'"')


class OutputFailures(list[str]):
    """Why outputs could not be written. That stops neither the program nor the other outputs, but fails the command."""

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except CommandError as error:
            if str(error) not in self:
                self.append(str(error))


def refuse_overwriting(outputs: list[_Named], inputs: list[_Named], program: list[str]) -> None:
    """Raises CommandError if an output is also another output, an input, or a file on the program's command line."""
    inputs = inputs + [("the program's command line", word) for word in program if os.path.isfile(word)]  # noqa: PTH113
    for (option, output), (other, path) in itertools.product(outputs, outputs + inputs):
        if output and path and option != other and os.path.realpath(output) == os.path.realpath(path):
            raise CommandError(f"{option} would overwrite {output}, which is also named by {other}")


def temporary_folder(command: str, status: int = BAD_INPUT) -> tempfile.TemporaryDirectory[str]:
    """Raises CommandError with `status` if it cannot be made."""
    try:
        return tempfile.TemporaryDirectory(prefix=f"cuda-events-{command}-", ignore_cleanup_errors=True)
    except OSError as error:
        raise CommandError(f"cannot make a temporary folder: {error.strerror}", status) from None


class OutputFile:
    """A pipe, a device, or the file of a standard stream is appended to.

    An earlier regular file stays until `commit`, and the new contents go to a file beside it meanwhile.
    """

    def __init__(self, name: str, kind: FileKind) -> None:
        """Raises CommandError if the file cannot be written, or holds something of another kind."""
        self.name = name
        self._destination = self._path = Path(os.path.realpath(name))
        self._written = False
        with self._reporting_errors():
            self._created = not Path(name).exists()
            self._file = Path(name).open("ab", buffering=0)  # noqa: SIM115
            status = os.fstat(self._file.fileno())
            self._mode = stat.S_IMODE(status.st_mode)
            self.is_regular = stat.S_ISREG(status.st_mode) and not self._is_standard_stream(status)
            if self.is_regular and status.st_size:
                self._file.close()
                self._check_kind(kind, status.st_size)
                prefix = f"{self._path.name[:50]}."
                descriptor, partial = tempfile.mkstemp(dir=self._path.parent, prefix=prefix, suffix=".partial")
                self._file = os.fdopen(descriptor, "ab", buffering=0)
                self._path, self._created = Path(partial), True
                os.fchmod(descriptor, self._mode)

    @property
    def written_to(self) -> str:
        return self.name if self._path == self._destination else str(self._path)

    def commit(self) -> None:
        """Says that the new contents are whole, and lets them replace the earlier file in one step."""
        if self._written and self._path != self._destination:
            with self._reporting_errors(), self._path.open("ab") as file:
                os.fsync(file.fileno())  # A file system may report a full disk only now.
                self._path = self._path.replace(self._destination)

    def close(self) -> None:
        """Closes the file, and removes it if it was made for nothing."""
        self._file.close()
        if self._created and not self._written:
            self._path.unlink(missing_ok=True)
        elif self._path != self._destination:
            Console(STDERR).write([Line(f"cuda-events: kept the earlier {self.name}, since {self._path} is not whole")])

    def check_replaceable(self) -> None:
        if self.is_regular:
            with self._reporting_errors():
                tempfile.TemporaryFile(dir=self._path.parent).close()

    def append(self, data: bytes) -> None:
        with self._reporting_errors():
            while data:
                data = data[self._file.write(data) :]
                self._written = True

    def replace(self, data: bytes) -> None:
        """Replaces what was written so far in one step, so that a reader or a kill never meets half of it."""
        if not self.is_regular:
            self.append(data)
            return
        with self._reporting_errors():
            descriptor, temporary = tempfile.mkstemp(dir=self._path.parent, prefix=".cuda-events-")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    os.fchmod(descriptor, self._mode)
                    file.write(data)
                Path(temporary).replace(self._path)
            finally:
                Path(temporary).unlink(missing_ok=True)
        self._written = True

    def _check_kind(self, kind: FileKind, size: int) -> None:
        with self._path.open("rb") as file:
            ends = file.read(_EXAMINED_BYTES)
            file.seek(max(size - _EXAMINED_BYTES, len(ends)))
            ends += file.read(_EXAMINED_BYTES)
        if ends.strip() and not re.match(kind.pattern, ends, re.DOTALL):
            raise CommandError(f"{self.name} exists and is not {kind.description}. Remove it, or choose another name")

    def _is_standard_stream(self, status: os.stat_result) -> bool:
        for descriptor in {1, 2} - {self._file.fileno()}:
            with contextlib.suppress(OSError):
                if os.path.samestat(status, os.fstat(descriptor)):
                    return True
        return False

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CommandError(f"cannot write {self.name}: {error.strerror}") from None


def open_output(name: str | None, kind: FileKind, cleanup: contextlib.ExitStack) -> OutputFile | None:
    return cleanup.enter_context(contextlib.closing(OutputFile(name, kind))) if name else None
