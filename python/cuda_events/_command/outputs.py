"""The files that a command writes. Opening one shows that it can be written, and leaves its contents alone."""

import contextlib
import itertools
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .status import BAD_INPUT, CommandError

_Named = tuple[str, str | None]  # An option, and the file that it names.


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
    """A regular file is overwritten. A pipe, a device, or the file of a standard stream is appended to."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._path = Path(os.path.realpath(name))
        self._written = False
        with self._reporting_errors():
            self._created = not Path(name).exists()
            self._file = Path(name).open("ab", buffering=0)  # noqa: SIM115
        status = os.fstat(self._file.fileno())
        self._mode = stat.S_IMODE(status.st_mode)
        self.is_regular = stat.S_ISREG(status.st_mode) and not self._is_standard_stream(status)

    def close(self) -> None:
        """Closes the file, and removes it if it was made for nothing."""
        self._file.close()
        if self._created and not self._written:
            self._path.unlink(missing_ok=True)

    def check_replaceable(self) -> None:
        if self.is_regular:
            with self._reporting_errors():
                tempfile.TemporaryFile(dir=self._path.parent).close()

    def append(self, data: bytes) -> None:
        with self._reporting_errors():
            if self.is_regular and not self._written:
                self._file.truncate(0)
            self._written = True
            while data:
                data = data[self._file.write(data) :]

    def replace(self, data: bytes) -> None:
        """Replaces a regular file in one step, so that a reader or a kill never meets half of it."""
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
