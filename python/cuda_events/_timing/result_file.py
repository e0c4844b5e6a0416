"""Reads a result file: JSON results one after another, or in arrays, in any layout."""

import json
import re
from collections.abc import Iterator

from .._command.outputs import FileKind
from .._command.quantities import size
from .._command.records import parse_float
from .._command.status import CommandError
from .._command.text import decode, read_up_to
from .cases import Measurement, Results
from .result_lines import measurements_of

SIZE_LIMIT = 1 << 30
KIND = FileKind.of_json("a result file", r"cuda_events\.(measurement|comparison|ranking)")

_GAP = re.compile("[ \t\r\n\ufeff]*")  # Joined files bring their byte order marks along.
_DECODER = json.JSONDecoder(parse_float=parse_float)


def load(path: str) -> Results:
    measurements = parse(read(path), path)
    if not measurements:
        raise CommandError(f"{path} holds no result")
    return Results(measurements)


def read(path: str) -> bytearray:
    try:
        data = read_up_to(SIZE_LIMIT, path)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None
    if data is None:
        raise CommandError(f"{path} is larger than the limit of {size(SIZE_LIMIT)}")
    return data


def parse(data: bytes | bytearray, name: str) -> list[Measurement]:
    scanner = _Scanner(decode(data, lambda line: f"{name}, line {line}"))
    try:
        return [each for result in scanner.results() for each in measurements_of(result)]
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        problem = f"the result that starts here is cut off or is not JSON ({cause})"
    except RecursionError:
        problem = "this is nested too deeply to be a result"
    except ValueError as error:
        problem = str(error)
    raise CommandError(f"{name}, line {scanner.line()}: {problem}")


class _Scanner:
    """Decodes one result at a time, even in an array, so that an error has a line and the samples are not all kept."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._start = 0

    def line(self) -> int:
        """Where the latest result starts."""
        return self._text.count("\n", 0, self._start) + 1

    def results(self) -> Iterator[object]:
        while self._next_character():
            if not self._take("["):
                yield self._value()
            elif not self._take("]"):
                yield self._value()
                while self._take(","):
                    yield self._value()
                if not self._take("]"):
                    raise ValueError('the array is cut off after this result, or lacks a "," or "]"')

    def _next_character(self) -> str:
        gap = _GAP.match(self._text, self._position)
        assert gap is not None
        self._position = gap.end()
        return self._text[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        found = self._next_character() == character
        self._position += found
        return found

    def _value(self) -> object:
        self._next_character()
        self._start = self._position
        value, self._position = _DECODER.raw_decode(self._text, self._position)
        return value
