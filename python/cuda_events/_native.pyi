"""The compiled module. Every function that can wait releases the GIL, and lets signal handlers run."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

# A handle, and the device whose default stream it means, if that is known.
_Stream: TypeAlias = tuple[int, int | None]

version: tuple[int, int, int]

def validate(options: dict[str, object], /) -> None:
    """Raises ValueError for options whose values make no sense, without calling the driver."""

def run(
    kind: Literal["measure", "compare", "rank"],
    stream: _Stream,
    bodies: Sequence[tuple[str, Callable[[int], bool]]],
    options: dict[str, object],
    wording: dict[str, str],
    /,
) -> tuple[str, str, list[tuple[str, str]], list[tuple[int, bool, str]]]:
    """Gives the JSON, the text, the warnings to tell, and each measurement's launch error, disqualification and text.

    A body takes a stream's handle, and returns whether it knows that its work went elsewhere. The options may also
    hold `begin_capture`, `end_capture`, `capture_streams` and `autotuning`, as in detail/measure/run_hooks.h.
    """

def collect(is_named: bool, json: str, /) -> None:
    """Appends a result to the file that CUDA_EVENTS_RESULTS names, if it has a name."""

def quantile(samples_ns: Sequence[float], fraction: float, /) -> int: ...
def duration_text(nanoseconds: int, /) -> str: ...
def sync_for(event: int, seconds: float, /) -> bool: ...
def sync_stream(stream: _Stream, /) -> None: ...
def device_of(stream: _Stream, /) -> int: ...

class Region:
    """The part of a stream from `Stopwatch.time` until the ``with`` block ends. It is true while it is being timed."""

    def stop(self) -> None:
        """Ends the region, unless it has ended. A failure shows in the report, and in `Stopwatch.sync`."""

    def __bool__(self) -> bool: ...
    def __enter__(self) -> Region: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

class Stopwatch:
    def __init__(self, limits: dict[str, int], /) -> None: ...
    def begin(self, label: str, stream: _Stream, owner: object, /) -> Region: ...
    def report(self, reset: bool, /) -> tuple[str, str, list[list[tuple[float, int]]]]:
        """Gives the JSON, the table, and for each label the greatest share at which each time is the quantile."""

    def sync(self) -> None: ...

def race_reasons() -> list[tuple[str, Literal["standing", "lost"], str, str, str]]:
    """The rows of races/model/reasons.h: key, kind, singular, any irregular plural, and sentence."""

class RaceChecker:
    """Checks the operations of one process."""

    def __init__(self, *, keep_displaced: bool) -> None:
        """With `keep_displaced`, it also reports the accesses that later ones displaced, as findings "behind" those."""

    def apply(self, operation: dict[str, Any], /) -> None:
        """Takes the next "op" record of a log. Raises ValueError, with the reason, for a bad one."""

    def finish(self) -> None:
        """Says that there are no more operations."""

    def take_records(self) -> bytes:
        """The "finding", "count" and "totals" records since the last call, as JSON lines."""

class StallModel:
    """Judges the waits of one process. stalls/model/analysis.h says what its results mean."""

    def define_site(
        self, site: int, place: int, *, is_tuning: bool, is_python: bool, learns_size: bool, is_suppressed: bool
    ) -> None: ...
    def add_tuning_kernel(self, name: int, /) -> None: ...
    def set_link_speed(self, gigabytes_per_second: float, /) -> None: ...
    def add_power(self, time: int, load: float, /) -> None: ...
    def keep_slices(self, keep: bool, /) -> None: ...
    def add_calls(self, fields: list[int], /) -> None:
        """Takes the fields of a "calls" record. Raises ValueError or TypeError for bad ones."""

    def add_work(self, fields: list[int], /) -> None:
        """The same for a "work" record."""

    def finish(self, was_cut_off: bool, /) -> dict[str, Any]:
        """The totals."""

    def take_slices(self) -> bytes:
        """Those since the last call, each as the six 64-bit numbers of stalls/model/timeline.h."""
