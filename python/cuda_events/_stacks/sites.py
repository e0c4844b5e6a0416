"""A process's call sites, and what else it has told about its code."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._command.records import Record, field
from . import names
from .frames import Frame, Stack
from .user_frames import is_wrapper, library_frames, user_frames


class _Site(NamedTuple):
    frames: Stack = ()
    node: str = ""
    forward: int = 0


class Sites:
    """The defaults are for a log, which holds its symbols and source text."""

    def __init__(
        self,
        symbolise: Callable[[Stack], Stack] = lambda stack: stack,
        read: Callable[[Frame], Frame] = lambda frame: frame,
    ) -> None:
        self.new_sources: list[Record] = []  # For the log.
        self._symbolise = symbolise
        self._read = read
        self._sites: dict[int, _Site] = {}
        self._sources: dict[tuple[str, int], Frame] = {}
        self._ordering_folders: set[Path] = set()

    def define(self, record: Record) -> None:
        """A site in a backward pass has the frames of another."""
        if "node" in record:
            frames = self._site(field(record, "stack", int)).frames
            site = _Site(frames, field(record, "node", str), field(record, "forward", int))
        else:
            site = _Site(tuple(map(Frame.from_record, field(record, "frames", list))))
        self._sites[field(record, "id", int)] = site

    def add_source(self, record: Record) -> None:
        frame = Frame.from_record(record)
        self._sources[frame.file, frame.line] = frame

    def add_ordering_site(self, site: int) -> None:
        frames = library_frames(tuple(frame for frame in self._site(site).frames if frame.is_python))
        self._ordering_folders.update(Path(frame.file).parent for frame in frames[:1] if not is_wrapper(frame))

    def orders_streams(self, frame: Frame) -> bool:
        """Whether a library's code beside this line has recorded or waited for an event."""
        return Path(frame.file).parent in self._ordering_folders

    def stack(self, site: int) -> Stack:
        return self._symbolise(self._site(site).frames)

    def forward(self, site: int) -> Stack:
        """The stack of the forward operator, for a site in a backward pass."""
        return self.stack(self._site(site).forward)

    def node(self, site: int) -> str:
        """The autograd node, such as ``AddmmBackward0``."""
        mangled = self._site(site).node
        return (
            re.sub(r"\b(torch::autograd::|generated::)", "", names.demangle(f"_ZTS{mangled}").partition(" for ")[2])
            if mangled
            else ""
        )

    def location(self, site: int, kernel: str = "", *, in_library: bool = False) -> Frame | None:
        """The user's line. With `in_library`, it is the line of a library that orders streams, if the site has one."""
        stack = self.stack(site)
        if in_library and (lines := library_frames(stack)) and self.orders_streams(lines[0]):
            return lines[0]
        is_in_python = any(frame.is_python for frame in stack)
        return next(iter(user_frames(stack if is_in_python else self.forward(site) or stack, kernel)), None)

    def with_source(self, frame: Frame) -> Frame:
        key = frame.file, frame.line
        if frame.has_line and key not in self._sources and (read := self._read(frame)).source:
            self._sources[key] = read
            self.new_sources.append({"type": "source", **dataclasses.replace(read, module="", offset=0).to_record()})
        known = self._sources.get(key, frame)
        return dataclasses.replace(known, function=frame.function, module=frame.module, offset=frame.offset)

    def _site(self, site: int) -> _Site:
        return self._sites.get(site, _Site())
