"""Reads the files of suppressions that ``races`` and ``stalls`` share, and matches their patterns with frames."""

import io
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from .._command.status import CommandError
from .._command.text import decode
from . import names
from .frames import Frame

THEN = " -> "
_KINDS = "kernel", "frame", "pair", "stall"


def read(path: str) -> Iterator[str]:
    """Its lines, as ``KIND:PATTERN``. Raises CommandError."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise CommandError(f"cannot read the suppressions {path}: {error.strerror}") from None
    for number, line in enumerate(io.StringIO(decode(data, lambda line: f"{path}:{line}"), newline=None), 1):
        # Only a "#" that starts a word starts a comment, since a lambda's name holds one.
        text = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        if not text:
            continue
        kind, _, pattern = (part.strip() for part in text.partition(":"))
        pattern = " ".join(pattern.split()) if kind == "pair" else pattern
        if kind not in _KINDS or not pattern or (kind == "pair" and pattern.count(THEN) != 1):
            forms = f"pair:PATTERN{THEN}PATTERN, kernel:PATTERN, frame:PATTERN or stall:PATTERN"
            raise CommandError(f'{path}:{number}: expected {forms}, not "{text[:80]}"')
        yield f"{kind}:{pattern}"


def matches(pattern: str, texts: set[str]) -> bool:
    """A name that is copied from the report matches even if it holds brackets."""
    return pattern in texts or any(fnmatchcase(text, pattern) for text in texts if text)


def escape(text: str) -> str:
    """A pattern that matches the text, and that is unchanged by being printed, pasted and read."""
    return "".join(
        f"[{each}]" if each in "*?[#&" else each if each.isprintable() and each != " " else "?" for each in text
    ).replace("->", "-[>]")


def spellings(name: str) -> Iterator[str]:
    function, parameters = names.split(name)
    yield from (name, function + parameters, function, names.qualified(name))
    yield from (names.shorten(name), names.shorten(name, parameters=False))


def _tails(path: str) -> list[str]:
    """The path, and each part of it that follows a slash."""
    return [path, *(path[match.end() :] for match in re.finditer("/", path))]


def frame_texts(frame: Frame) -> Iterator[str]:
    yield from spellings(frame.function)
    if frame.file:
        for tail in (*_tails(frame.file), Path(frame.file).name):
            yield from (tail, f"{tail}:{frame.line}")
    if frame.module:
        yield from (*_tails(frame.module), frame.address)
