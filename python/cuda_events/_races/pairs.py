"""Two accesses that race, with their call sites resolved."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from .._command.records import Record, field
from .._stacks import names
from .._stacks.frames import Frame, Stack
from .._stacks.sites import Sites
from .._stacks.user_frames import library_frames, own_frames, user_frames


def _with_sources(stack: Stack, kernel: str, sites: Sites) -> Stack:
    shown = {*own_frames(stack, kernel), *library_frames(stack)}
    return tuple(sites.with_source(frame) if frame in shown else frame for frame in stack)


@dataclass(frozen=True)
class Side:
    """One of a race's two accesses."""

    access: str
    kind: str
    name: str
    mangled_name: str
    stream: int
    stream_name: str
    range: str
    graph_launch: int
    remembered: bool  # Whether it is a launch that ran unmarked.
    launch_location: Frame | None
    stack: Stack
    node: str  # Of PyTorch's backward pass.
    forward_stack: Stack  # That of the node's forward operator.
    library_orders_streams: bool  # Whether the library beneath the user's line records or waits for events itself.

    @classmethod
    def from_record(cls, record: Record, sites: Sites) -> "Side":
        kind, site = field(record, "kind", str), field(record, "site", int, 0)
        mangled_name = field(record, "name", str, "")
        name = names.demangle(mangled_name)
        stack = _with_sources(sites.stack(site), name if kind == "kernel" else "", sites)
        return cls(
            access=field(record, "access", str),
            kind=kind,
            name=name,
            mangled_name=mangled_name,
            stream=field(record, "stream", int),
            stream_name=field(record, "stream_name", str, ""),
            range=field(record, "range", str, ""),
            graph_launch=field(record, "graph_launch", int, 0),
            remembered=field(record, "remembered", int, 0) != 0,
            launch_location=sites.location(field(record, "launch_site", int, 0)),
            stack=stack,
            node=sites.node(site),
            forward_stack=_with_sources(sites.forward(site), "", sites),
            library_orders_streams=any(map(sites.orders_streams, library_frames(stack)[:1])),
        )

    @cached_property
    def is_backward_kernel(self) -> bool:
        """Whether autograd itself made the access, so that no line of the program did."""
        has_line = any(frame.has_line for frame in self._own_frames) or any(frame.is_python for frame in self.stack)
        return bool(self.node) and not has_line

    @cached_property
    def _own_frames(self) -> Stack:
        return own_frames(self.stack, self.name if self.kind == "kernel" else "")

    @cached_property
    def own_location(self) -> Frame | None:
        """The user's line, if the access was made beneath one."""
        return None if self.is_backward_kernel else next(iter(self._own_frames), None)

    @cached_property
    def user_frames(self) -> Stack:
        if self.is_backward_kernel:
            return user_frames(self.forward_stack)
        return self._own_frames or own_frames(self.forward_stack) or user_frames(self.stack)

    @cached_property
    def library_frames(self) -> Stack:
        frames = library_frames(self.forward_stack if self.is_backward_kernel else self.stack)
        return frames if self.kind != "host_change" else ()

    @property
    def location(self) -> Frame | None:
        """Where the access was made. The site of a "host_change" is only where it was noticed."""
        return self.user_frames[0] if self.user_frames and self.kind != "host_change" else None

    @property
    def library_location(self) -> Frame | None:
        return next(iter(self.library_frames), None)

    @property
    def forward_location(self) -> Frame | None:
        return next(iter(user_frames(self.forward_stack)), None)

    @property
    def is_host(self) -> bool:
        return self.kind in ("host", "host_change", "host_free")

    @property
    def is_on_default_stream(self) -> bool:
        return self.stream_name.endswith("default stream")

    @cached_property
    def lines(self) -> Hashable:
        return tuple(frame.identity for frame in (*self.user_frames[:1], *self.library_frames[:1]))

    def path_beside(self, other: "Side") -> Stack:
        """The user's frames, from the innermost to the one at which the two sides part."""
        frames = self.user_frames if self._own_frames or self.is_backward_kernel else self.user_frames[:1]
        callers = zip(reversed(frames[1:]), reversed(other.user_frames), strict=False)
        common = sum(1 for _ in itertools.takewhile(lambda each: each[0].identity == each[1].identity, callers))
        return frames[: len(frames) - common]

    @property
    def identity(self) -> Hashable:
        return self.kind, self.name, self.node, self.lines


@dataclass
class Allocation:
    address: int
    size: int
    memory: str
    allocator: str  # The caching allocator whose block this is, if it is one.
    segment_of: str  # The one that divides it into blocks, if the block is not known.
    tensor_size: int  # 0 if it is not known.
    stream: int  # The one in which the block is handed out, or 0.
    variable: str  # The name, if it is a __constant__ variable.
    location: Frame | None
    node: str  # The autograd node that made it.
    name: str = ""  # Such as "the parameter head.weight of a Linear".

    @classmethod
    def from_record(cls, record: Record, sites: Sites, *, in_library: bool) -> "Allocation":
        segment_of = field(record, "segment_of", str, "")
        site = 0 if segment_of else field(record, "site", int, 0)  # A segment is made for some earlier tensor.
        return cls(
            address=field(record, "address", int),
            size=field(record, "size", int),
            memory=field(record, "memory", str),
            allocator=field(record, "allocator", str, ""),
            segment_of=segment_of,
            tensor_size=field(record, "requested", int, 0),
            stream=field(record, "stream", int, 0),
            variable=names.demangle(field(record, "variable", str, "")),
            location=sites.location(site, in_library=in_library),
            node=sites.node(site),
        )


@dataclass
class LastWait:
    """Where the second stream last waited for the first."""

    location: Frame | None
    recorded: bool
    record_location: Frame | None

    @classmethod
    def from_record(cls, record: Record, sites: Sites, *, in_library: bool) -> "LastWait":
        site, record_site = field(record, "site", int), field(record, "record_site", int)
        location, record_location = (sites.location(each, in_library=in_library) for each in (site, record_site))
        return cls(location, record_site != 0, record_location)


@dataclass(eq=False)
class Pair:
    """The details are those of the first occurrence."""

    hazard: str
    doubt: str
    first: Side
    second: Side
    address: int
    bytes: int
    allocation: Allocation | None
    later_allocation: Allocation | None  # The second side's block, if the allocator had handed the memory out again.
    reused: bool  # Whether it had, which may be known without the first side's block.
    last_wait: LastWait | None
    grid_wait: str  # "missing" or "late", if that is why the second side's stream does not order it.
    through_chain: bool  # Whether a kernel between the two lets the second begin too soon.
    kernel_location: Frame | None  # The line within the second side's kernel.
    count: int = 0
    suppressed_by: str = ""
    ticks: tuple[int, int] = (0, 0)  # When its process issued the two sides.

    @classmethod
    def from_record(cls, record: Record, sites: Sites) -> "Pair":
        first, second = field(record, "first", dict), field(record, "second", dict)
        memory, later = (field(record, key, dict, {}) for key in ("allocation", "later_allocation"))
        last_wait, kernel_location = (
            field(record, "last_wait", dict, {}),
            sites.location(field(record, "kernel_site", int, 0)),
        )
        sides = Side.from_record(first, sites), Side.from_record(second, sites)
        in_library = any(side.library_orders_streams for side in sides)
        return cls(
            hazard=field(record, "hazard", str),
            doubt=field(record, "doubt", str, ""),
            first=sides[0],
            second=sides[1],
            address=field(record, "address", int),
            bytes=field(record, "bytes", int),
            allocation=Allocation.from_record(memory, sites, in_library=in_library) if memory else None,
            later_allocation=Allocation.from_record(later, sites, in_library=in_library) if later else None,
            reused=field(record, "reused", int, 0) != 0,
            last_wait=LastWait.from_record(last_wait, sites, in_library=in_library) if last_wait else None,
            grid_wait=field(record, "grid_wait", str, ""),
            through_chain=field(record, "through_chain", int, 0) != 0,
            kernel_location=kernel_location,
            ticks=(field(first, "tick", int, 0), field(second, "tick", int, 0)),
        )

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.second

    @property
    def possible(self) -> bool:
        return bool(self.doubt)

    @property
    def is_stale_capture(self) -> bool:
        """Whether a graph uses memory that was freed after it was captured."""
        return self.first.kind == "block_free"

    @property
    def inside_graph(self) -> bool:
        return self.first.graph_launch == self.second.graph_launch != 0

    @cached_property
    def paths(self) -> tuple[Stack, Stack]:
        return self.first.path_beside(self.second), self.second.path_beside(self.first)

    @cached_property
    def identity(self) -> Hashable:
        """Equal for pairs that are shown as one. A possible race never absorbs a certain one."""
        paths = tuple(tuple(frame.identity for frame in path) for path in self.paths)
        return self.hazard, self.first.identity, self.second.identity, paths, self.possible, self.grid_wait
