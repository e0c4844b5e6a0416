"""Reads suppressions, matches them with findings, and suggests them."""

import io
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from .._command.status import CommandError
from .._command.text import decode
from . import names
from .findings import Finding, Side
from .frames import Frame


class Suppression(NamedTuple):
    kind: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.pattern}"


DEFAULTS = (
    # PyTorch resets its generator's state when a capture begins, in no order with the first replay's reset.
    Suppression("frame", "capture_begin"),
)


def load(path: str | None) -> list[Suppression]:
    """The file's suppressions, followed by the defaults."""
    if path is None:
        return list(DEFAULTS)
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise CommandError(f"cannot read the suppressions {path}: {error.strerror}") from None
    lines = io.StringIO(decode(data, lambda line: f"{path}:{line}"), newline=None)
    suppressions = []
    for number, line in enumerate(lines, 1):
        # Only a "#" that starts a word starts a comment, since a lambda's name holds one.
        text = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        if not text:
            continue
        kind, _, pattern = (part.strip() for part in text.partition(":"))
        if kind not in ("kernel", "frame") or not pattern:
            raise CommandError(f'{path}:{number}: expected kernel:PATTERN or frame:PATTERN, not "{text[:80]}"')
        suppressions.append(Suppression(kind, pattern))
    return [*suppressions, *DEFAULTS]


def first_match(suppressions: list[Suppression], finding: Finding) -> Suppression | None:
    """The first suppression that matches either side of the finding."""
    texts = {
        "kernel": {text for side in finding.sides for text in _kernel_texts(side)},
        "frame": {text for side in finding.sides for frame in side.stack for text in _frame_texts(frame)},
    }
    for each in suppressions:
        # A name that is copied from the report matches even if it holds brackets.
        if any(text == each.pattern or fnmatchcase(text, each.pattern) for text in texts[each.kind] if text):
            return each
    return None


def suggest(finding: Finding) -> Suppression | None:
    """The narrowest suppression that matches the finding and survives a rebuild, if anything names it."""
    sides = finding.second, finding.first
    # The fault is in the kernel, and many may be launched from one line.
    locations = [] if finding.grid_wait else [side.location for side in sides if side.location]
    candidates = [
        *(("frame", f"{Path(each.file).name}:{each.line}") for each in locations if each.has_line),
        *(("kernel", names.qualified(side.name)) for side in sides if side.kind == "kernel"),
        *(("frame", names.qualified(each.function) or each.address) for each in locations),
        *(("kernel", side.name) for side in sides),
    ]
    return next((Suppression(kind, _escape(text)) for kind, text in candidates if text), None)


def _escape(text: str) -> str:
    """A pattern that matches the text, and that is unchanged by being printed, pasted and read."""
    pattern = "".join(f"[{each}]" if each in "*?[#" else each if each.isprintable() else "?" for each in text)
    return re.sub(r"^ | $", "?", pattern)


def _spellings(name: str) -> Iterator[str]:
    function, parameters = names.split(name)
    yield from (name, function + parameters, function, names.qualified(name))
    yield from (names.shorten(name), names.shorten(name, parameters=False))


def _kernel_texts(side: Side) -> Iterator[str]:
    yield side.mangled_name
    yield from _spellings(side.name)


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
