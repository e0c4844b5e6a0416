"""A finding, with its call sites resolved."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from .._command.records import Record, field
from . import names
from .frames import Frame, Stack
from .user_frames import user_frames

StackOfSite = Callable[[int], Stack]


def _location(stack: Stack) -> Frame | None:
    return next(iter(user_frames(stack)), None)


@dataclass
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
    launch_location: Frame | None
    stack: Stack
    user_frames: Stack
    remembered: bool  # Whether it is a launch that ran unmarked.

    @classmethod
    def from_record(cls, record: Record, stack_of: StackOfSite) -> "Side":
        kind = field(record, "kind", str)
        mangled_name = field(record, "name", str, "")
        name = names.demangle(mangled_name)
        stack = stack_of(field(record, "site", int, 0))
        return cls(
            access=field(record, "access", str),
            kind=kind,
            name=name,
            mangled_name=mangled_name,
            stream=field(record, "stream", int),
            stream_name=field(record, "stream_name", str, ""),
            range=field(record, "range", str, ""),
            graph_launch=field(record, "graph_launch", int, 0),
            launch_location=_location(stack_of(field(record, "launch_site", int, 0))),
            stack=stack,
            user_frames=user_frames(stack, name if kind == "kernel" else ""),
            remembered=field(record, "remembered", int, 0) != 0,
        )

    @property
    def location(self) -> Frame | None:
        """Where the access was made. The site of a "host_change" is only where it was noticed."""
        return self.user_frames[0] if self.user_frames and self.kind != "host_change" else None

    @property
    def is_host(self) -> bool:
        return self.kind in ("host", "host_change", "host_free")

    @property
    def identity(self) -> Hashable:
        places = [(each.file, each.line) if each.has_line else each.address for each in self.user_frames[:1]]
        return (self.kind, self.name, *places)


@dataclass
class Allocation:
    address: int
    size: int
    memory: str
    allocator: str  # The caching allocator whose block this is, if it is one.
    variable: str  # The name, if it is a __constant__ variable.
    location: Frame | None

    @classmethod
    def from_record(cls, record: Record, stack_of: StackOfSite) -> "Allocation":
        return cls(
            address=field(record, "address", int),
            size=field(record, "size", int),
            memory=field(record, "memory", str),
            allocator=field(record, "allocator", str, ""),
            variable=names.demangle(field(record, "variable", str, "")),
            location=_location(stack_of(field(record, "site", int, 0))),
        )


@dataclass
class LastWait:
    """Where the second stream last waited for the first."""

    location: Frame | None
    recorded: bool
    record_location: Frame | None

    @classmethod
    def from_record(cls, record: Record, stack_of: StackOfSite) -> "LastWait":
        record_site = field(record, "record_site", int)
        return cls(_location(stack_of(field(record, "site", int))), record_site != 0, _location(stack_of(record_site)))


@dataclass
class Finding:
    """The details are those of the first occurrence."""

    hazard: str
    doubt: str
    first: Side
    second: Side
    address: int
    bytes: int
    allocation: Allocation | None
    last_wait: LastWait | None
    grid_wait: str  # "missing" or "late", if that is why the second side's stream does not order it.
    through_chain: bool  # Whether a kernel between the two lets the second begin too soon.
    kernel_location: Frame | None  # The line within the second side's kernel.
    count: int = 0
    number: int = 0
    suppressed_by: str = ""

    @classmethod
    def from_record(cls, record: Record, stack_of: StackOfSite) -> "Finding":
        allocation, last_wait = field(record, "allocation", dict, {}), field(record, "last_wait", dict, {})
        return cls(
            hazard=field(record, "hazard", str),
            doubt=field(record, "doubt", str, ""),
            first=Side.from_record(field(record, "first", dict), stack_of),
            second=Side.from_record(field(record, "second", dict), stack_of),
            address=field(record, "address", int),
            bytes=field(record, "bytes", int),
            allocation=Allocation.from_record(allocation, stack_of) if allocation else None,
            last_wait=LastWait.from_record(last_wait, stack_of) if last_wait else None,
            grid_wait=field(record, "grid_wait", str, ""),
            through_chain=field(record, "through_chain", int, 0) != 0,
            kernel_location=_location(stack_of(field(record, "kernel_site", int, 0))),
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

    @property
    def identity(self) -> Hashable:
        """Equal for findings that are shown as one. A possible or suppressed race never absorbs a certain one."""
        return self.hazard, self.first.identity, self.second.identity, self.possible, self.grid_wait, self.suppressed_by
