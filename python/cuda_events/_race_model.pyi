"""The race checker's model, which needs no GPU."""

from typing import Any

class Checker:
    """Checks the operations of one process."""

    def __init__(self) -> None: ...
    def apply(self, operation: dict[str, Any], /) -> None:
        """Takes the next "op" record of a log. Raises ValueError, with the reason, for a bad one."""

    def finish(self) -> None:
        """Says that there are no more operations."""

    def take_records(self) -> bytes:
        """The "finding", "count" and "totals" records since the last call, as JSON lines."""
