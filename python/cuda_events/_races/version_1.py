"""Allows for what a log of version 1 does not say: which memory is NCCL's own."""

import re

from .._command.records import Record
from .._stacks.frames import Stack
from .._stacks.sites import Sites
from .pairs import Pair

_KERNEL = re.compile(r"nccl\w*Kernel")
_CALLER = re.compile(r"(^|/)libnccl\.so|/torch/distributed/distributed_c10d\.py$")


def with_nccl_doubt(record: Record, sites: Sites) -> Record:
    """Makes a race between two pieces of NCCL's work a possible one. Any other record is unchanged."""
    if record["type"] != "finding":
        return record
    sides = Pair.from_record(record, sites).sides
    if all(_KERNEL.search(side.name) or _is_in_nccl(side.stack) for side in sides):
        return {**record, "doubt": "nccl_memory"}
    return record


def _is_in_nccl(stack: Stack) -> bool:
    return any(_CALLER.search(frame.module or frame.file) for frame in stack)
