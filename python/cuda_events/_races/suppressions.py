"""Reads suppressions, matches them with pairs of accesses, and suggests them."""

import io
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from .._command.status import CommandError
from .._command.text import decode
from . import names
from .frames import Frame, Stack
from .pairs import Pair, Side

_KINDS = "kernel", "frame", "pair"
_DEFAULTS = (
    # PyTorch resets its generator's state when a capture begins, in no order with the first replay's reset.
    "frame:capture_begin",
)
_THEN, _AND = " -> ", " & "


class Suppressions:
    """Those of a file, followed by the defaults. Raises CommandError for a bad file."""

    def __init__(self, path: str | None) -> None:
        self._unused = dict.fromkeys(_read(path) if path else ())
        self._lines = [*self._unused, *_DEFAULTS]

    def first_match(self, pair: Pair) -> str:
        """The line that suppresses the pair, if any."""
        texts = {
            "kernel": {text for side in pair.sides for text in _kernel_texts(side)},
            "frame": {text for side in pair.sides for frame in side.stack for text in _frame_texts(frame)},
        }
        shown = [set(_shown_texts(side, path)) for side, path in zip(pair.sides, pair.paths, strict=True)]

        def matches(line: str) -> bool:
            kind, _, pattern = line.partition(":")
            if kind != "pair":
                return _matches(pattern, texts[kind])
            sides = zip(pattern.split(_THEN), shown, strict=True)
            return all(_matches(part.strip(), texts) for side, texts in sides for part in side.split(_AND))

        matching = list(filter(matches, self._lines))
        for line in matching:
            self._unused.pop(line, None)
        return next(iter(matching), "")

    def unused(self) -> list[str]:
        return list(self._unused)


def _read(path: str) -> Iterator[str]:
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
        if kind not in _KINDS or not pattern or (kind == "pair" and pattern.count(_THEN) != 1):
            forms = f"pair:PATTERN{_THEN}PATTERN, kernel:PATTERN or frame:PATTERN"
            raise CommandError(f'{path}:{number}: expected {forms}, not "{text[:80]}"')
        yield f"{kind}:{pattern}"


def _matches(pattern: str, texts: set[str]) -> bool:
    """A name that is copied from the report matches even if it holds brackets."""
    return pattern in texts or any(fnmatchcase(text, pattern) for text in texts if text)


def suggest(pair: Pair) -> str:
    """The line that suppresses just this pair, and survives a rebuild."""
    return "pair:" + _THEN.join(
        _AND.join(map(_escape, _names(side, path, pair))) for side, path in zip(pair.sides, pair.paths, strict=True)
    )


def _names(side: Side, path: Stack, pair: Pair) -> list[str]:
    frames = dict.fromkeys(filter(None, (side.library_location, side.location, *path[1:][-1:])))
    lines = [f"{Path(frame.file).name}:{frame.line}" for frame in frames if frame.has_line]
    if lines and not pair.grid_wait:  # Otherwise the fault is in the kernel, and many may be launched from one line.
        return lines
    kernel = names.qualified(side.name) if side.kind == "kernel" else side.name
    callers = [] if pair.grid_wait else [names.qualified(frame.function) or frame.address for frame in frames]
    return list(filter(None, [kernel, *callers])) or [side.kind]


def _escape(text: str) -> str:
    """A pattern that matches the text, and that is unchanged by being printed, pasted and read."""
    return "".join(
        f"[{each}]" if each in "*?[#&" else each if each.isprintable() and each != " " else "?" for each in text
    ).replace("->", "-[>]")


def _spellings(name: str) -> Iterator[str]:
    function, parameters = names.split(name)
    yield from (name, function + parameters, function, names.qualified(name))
    yield from (names.shorten(name), names.shorten(name, parameters=False))


def _kernel_texts(side: Side) -> Iterator[str]:
    yield side.mangled_name
    yield from _spellings(side.name)


def _shown_texts(side: Side, path: Stack) -> Iterator[str]:
    yield from (side.kind, side.node, *_kernel_texts(side))
    for frame in filter(None, (*path, side.library_location)):
        yield from _frame_texts(frame)


def _tails(path: str) -> list[str]:
    """The path, and each part of it that follows a slash."""
    return [path, *(path[match.end() :] for match in re.finditer("/", path))]


def _frame_texts(frame: Frame) -> Iterator[str]:
    yield from _spellings(frame.function)
    if frame.file:
        for tail in (*_tails(frame.file), Path(frame.file).name):
            yield from (tail, f"{tail}:{frame.line}")
    if frame.module:
        yield from (*_tails(frame.module), frame.address)
