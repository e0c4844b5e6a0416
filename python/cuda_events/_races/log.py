"""The format of ``races --log``."""

from .._command.logs import LogFormat, encode
from .._command.records import Record
from .process import Process

FORMAT = LogFormat("races", version=5)

# The others are conclusions, which a replay draws anew.
LOGGED_TYPES = ("process", "site", "op", "error", "end", "state", "source", "tensor", "rank")


def line_for(process: Process, record: Record) -> bytes:
    """The line, if any, for a record that the process has received. Its frames need no binary to be read."""
    if record["type"] not in LOGGED_TYPES:
        return b""
    if record["type"] == "site" and "frames" in record:
        record = {**record, "frames": [frame.to_record() for frame in process.sites.stack(record["id"])]}
    return encode({"type": record["type"], "process": process.number, **record})
