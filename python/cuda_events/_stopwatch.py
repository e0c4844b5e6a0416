"""GPU times of labelled regions in a running application."""

import json

from . import _arguments, _native, _streams
from ._handles import Stream, StreamLike
from ._native import Region
from ._result import Stored
from ._stopwatch_report import StopwatchReport


class Stopwatch:
    """Times regions of streams without waiting for them, from any thread, and keeps statistics for each label.

    Regions beyond a limit are not timed, and the report counts them. Creating a stopwatch makes no CUDA call.

    :param max_labels: The most distinct labels. The default is 256.
    :param max_pending: The most regions that are open, or unfinished on the GPU. The default is 4,096.
    :param max_pending_per_stream: The most of those on one stream. By default there is no limit.
    """

    def __init__(
        self,
        *,
        max_labels: int | None = None,
        max_pending: int | None = None,
        max_pending_per_stream: int | None = None,
    ) -> None:
        limits = {
            "max_labels": max_labels,
            "max_pending": max_pending,
            "max_pending_per_stream": max_pending_per_stream,
        }
        self._watch = _native.Stopwatch(
            {name: _arguments.count(name, limit, least=1) for name, limit in limits.items() if limit is not None}
        )
        # A stream of PyTorch's never changes its handle, so the latest one need not be examined again.
        self._latest: tuple[object, Stream] = object(), (0, None)

    def time(self, label: str, stream: StreamLike | None = None) -> Region:
        """Begins a region, for a ``with`` block. Regions may nest. One in a graph capture is counted but not timed.

        :param stream: The default is PyTorch's current stream, or CuPy's if PyTorch is on the legacy stream or not in
            use. A stream that is given is not made current.
        """
        if type(label) is not str or not label.isascii():
            _arguments.text("label", label)
        known, resolved = self._latest
        if stream is not known:
            resolved = _streams.for_region(stream)
            if stream is not None and hasattr(stream, "cuda_stream"):
                self._latest = stream, resolved
        return self._watch.begin(label, resolved, stream)

    def report(self) -> StopwatchReport:
        """The statistics of all that has finished by now. It does not wait."""
        return self._report(reset=False)

    def reset(self) -> StopwatchReport:
        """Like `report`, and in the same step starts afresh. Pending regions go to the next report."""
        return self._report(reset=True)

    def sync(self) -> None:
        """Blocks until every region that has ended so far has finished on the GPU.

        :raises Error: If a region has failed since the last call.
        """
        self._watch.sync()

    def _report(self, *, reset: bool) -> StopwatchReport:
        text, table, steps = self._watch.report(reset)
        return StopwatchReport(Stored(json.loads(text), table, steps, {}))
