"""What a random program is made of. A step is one line of it, and is equal only to itself."""

from dataclasses import dataclass, field
from typing import NamedTuple

NON_BLOCKING = ["s0", "s1", "s2", "s3"]
BLOCKING = ["blocking0", "blocking1"]
LEGACY, PER_THREAD = "LEGACY", "PER_THREAD"
CAPTURING = ["capture0", "capture1", "capture2"]  # These never run work.

# The sizes of the three memories. `words` holds the values that streams write and wait for. A program allocates the
# parts of `device` that it uses, as its buffers.
MEMORY = {"device": 1 << 24, "pinned": 1 << 18, "words": 256}

# The memories that each kind of work reads and writes. A store is a kernel that writes a few bytes for the host.
OPERANDS = {
    "kernel": {"read": "device", "write": "device"},
    "store": {"read": "device", "write": "pinned"},
    "memset": {"write": "device"},
    "copy": {"read": "device", "write": "device"},
    "upload": {"read": "pinned", "write": "device"},
    "download": {"read": "device", "write": "pinned"},
}
KERNELS = ("kernel", "store")


class Bytes(NamedTuple):
    memory: str
    begin: int
    end: int

    def overlaps(self, other):
        return self.memory == other.memory and self.begin < other.end and other.begin < self.end


@dataclass(eq=False)
class Work:
    kind: str
    stream: str | None  # None for a node of an explicit graph, which follows the nodes `after`.
    after: list["Work"] = field(default_factory=list)
    blocks: bool = False  # A blocking copy, in the legacy stream.
    accesses: dict[str, Bytes] = field(default_factory=dict)  # By "read" and "write".


@dataclass(eq=False)
class Record:
    stream: str
    event: int


@dataclass(eq=False)
class Wait:
    stream: str
    event: int
    essential: bool = False  # Without it the program might hang or fail, so it is never dropped.
    dropped: bool = False


@dataclass(eq=False)
class HostWait:
    """For a stream, for an event, or with neither for the context."""

    stream: str | None = None
    event: int | None = None
    polls: bool = False
    dropped: bool = False


@dataclass(eq=False)
class WriteValue:
    stream: str
    word: int  # Its offset in `words`.
    value: int


@dataclass(eq=False)
class WaitValue:
    """For at least that value. A flag is only ever 0 or 1, so its wait may ask for equality instead."""

    stream: str
    word: int
    value: int
    equal: bool = False
    essential: bool = False
    dropped: bool = False


@dataclass(eq=False)
class Graph:
    """Builds and instantiates one, by capture or node by node."""

    number: int
    captured: bool
    body: list


@dataclass(eq=False)
class Launch:
    stream: str
    graph: Graph


@dataclass(eq=False)
class Handover:
    """Another thread issues the body while this one waits: a new thread that is joined, or one behind a queue."""

    joined: bool
    body: list


def flatten(steps):
    for step in steps:
        yield step
        yield from flatten(getattr(step, "body", ()))
