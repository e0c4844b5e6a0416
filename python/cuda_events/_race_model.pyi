"""The race checker's model, which needs no GPU."""

from typing import Any, Literal

def reasons() -> list[tuple[str, Literal["standing", "lost"], str, str, str]]:
    """The rows of races/model/reasons.h: key, kind, singular, any irregular plural, and sentence."""

class Checker:
    """Checks the operations of one process."""

    def __init__(self, *, keep_displaced: bool) -> None:
        """With `keep_displaced`, it also reports the accesses that later ones displaced, as findings "behind" those."""

    def apply(self, operation: dict[str, Any], /) -> None:
        """Takes the next "op" record of a log. Raises ValueError, with the reason, for a bad one."""

    def finish(self) -> None:
        """Says that there are no more operations."""

    def take_records(self) -> bytes:
        """The "finding", "count" and "totals" records since the last call, as JSON lines."""
