"""Matches suppressions with pairs of accesses, and suggests them."""

from collections.abc import Iterator
from pathlib import Path

from .._stacks import names, patterns
from .._stacks.frames import Stack
from .pairs import Pair, Side

_DEFAULTS = (
    # PyTorch resets its generator's state when a capture begins, in no order with the first replay's reset.
    "frame:capture_begin",
)
_AND = " & "


class Suppressions:
    """Those of a file, followed by the defaults. Raises CommandError for a bad file."""

    def __init__(self, path: str | None) -> None:
        lines = patterns.read(path) if path else ()
        self._unused = dict.fromkeys(line for line in lines if not line.startswith("stall:"))
        self._lines = [*self._unused, *_DEFAULTS]

    def first_match(self, pair: Pair) -> str:
        """The line that suppresses the pair, if any."""
        texts = {
            "kernel": {text for side in pair.sides for text in _kernel_texts(side)},
            "frame": {text for side in pair.sides for frame in side.stack for text in patterns.frame_texts(frame)},
        }
        shown = [set(_shown_texts(side, path)) for side, path in zip(pair.sides, pair.paths, strict=True)]

        def matches(line: str) -> bool:
            kind, _, pattern = line.partition(":")
            if kind != "pair":
                return patterns.matches(pattern, texts[kind])
            sides = zip(pattern.split(patterns.THEN), shown, strict=True)
            return all(patterns.matches(part.strip(), texts) for side, texts in sides for part in side.split(_AND))

        matching = list(filter(matches, self._lines))
        for line in matching:
            self._unused.pop(line, None)
        return next(iter(matching), "")

    def unused(self) -> list[str]:
        return list(self._unused)


def suggest(pair: Pair) -> str:
    """The line that suppresses just this pair, and survives a rebuild."""
    return "pair:" + patterns.THEN.join(
        _AND.join(map(patterns.escape, _names(side, path, pair)))
        for side, path in zip(pair.sides, pair.paths, strict=True)
    )


def _names(side: Side, path: Stack, pair: Pair) -> list[str]:
    frames = dict.fromkeys(filter(None, (side.library_location, side.location, *path[1:][-1:])))
    lines = [f"{Path(frame.file).name}:{frame.line}" for frame in frames if frame.has_line]
    if lines and not pair.grid_wait:  # Otherwise the fault is in the kernel, and many may be launched from one line.
        return lines
    kernel = names.qualified(side.name) if side.kind == "kernel" else side.name
    callers = [] if pair.grid_wait else [names.qualified(frame.function) or frame.address for frame in frames]
    return list(filter(None, [kernel, *callers])) or [side.kind]


def _kernel_texts(side: Side) -> Iterator[str]:
    yield side.mangled_name
    yield from patterns.spellings(side.name)


def _shown_texts(side: Side, path: Stack) -> Iterator[str]:
    yield from (side.kind, side.node, *_kernel_texts(side))
    for frame in filter(None, (*path, side.library_location)):
        yield from patterns.frame_texts(frame)
