"""The timeline of ``--trace``, in Chrome's trace format, which Perfetto opens. It is written as the run goes on."""

import functools
import json
import struct
from collections.abc import Callable

from .._command import quantities
from .._command.outputs import FileKind
from .._cupti import WORK_KINDS
from .._stacks import names
from .kinds import KINDS
from .process import Process

FORMAT = "cuda-events stalls trace"
VERSION = 1
KIND = FileKind.of_json("a trace of cuda-events stalls", FORMAT)
MOST_SLICES = 2_000_000  # Perfetto in a browser opens little more.

_SLICE = struct.Struct("=6q")
_WORK, _WAIT, _IDLE, _UNSTEADY_IDLE, _STEADY = range(5)  # As in stalls/model/timeline.h.
_TRACKS = "Stream {}", "Waits of thread {}", "GPU {} idle", "GPU {} idle", "Steady part"
_CATEGORIES = "work", "wait", "idle", "idle", "steady"


class Trace:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._tracks: dict[tuple[int, str], int] = {}
        self._count = 0
        self._separator = ""
        self._has_begun = False

    @property
    def is_full(self) -> bool:
        return self._count >= MOST_SLICES

    def add(self, process: Process) -> None:
        """Writes the slices that the process's model has made since the last call."""
        data = process.model.take_slices()
        events: list[str] = []

        @functools.cache
        def start_of_event(kind: int, track: int, detail: int, subject: int) -> str:
            thread = self._track(process, _TRACKS[kind].format(track), events)
            name, arguments = _label(process, kind, detail, subject)
            event = {"ph": "X", "pid": process.number, "tid": thread, "cat": _CATEGORIES[kind], "name": name}
            return json.dumps(event | ({"args": arguments} if arguments else {}), separators=(",", ":"))[:-1]

        for kind, track, start, duration, detail, subject in _SLICE.iter_unpack(data):
            head = start_of_event(kind, track, detail, subject)
            events.append(f'{head},"ts":{start / 1e3:.3f},"dur":{duration / 1e3:.3f}}}')
        self._append(events)
        self._count += len(events)
        process.model.keep_slices(not self.is_full)

    def close(self) -> None:
        self._append([])
        self._write(b'\n],"cut_short":%s}\n' % (b"true" if self.is_full else b"false"))

    def _track(self, process: Process, name: str, events: list[str]) -> int:
        key = process.number, name
        if key not in self._tracks:
            self._tracks[key] = len(self._tracks) + 1
            about = {"ph": "M", "pid": process.number, "tid": self._tracks[key]}
            events.append(json.dumps({**about, "name": "process_name", "args": {"name": str(process.result)}}))
            events.append(json.dumps({**about, "name": "thread_name", "args": {"name": name}}))
        return self._tracks[key]

    def _append(self, events: list[str]) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._write(f'{{"format":"{FORMAT}","version":{VERSION},"displayTimeUnit":"ns","traceEvents":[\n'.encode())
        if events:
            self._write((self._separator + ",\n".join(events)).encode())
            self._separator = ",\n"


def _label(process: Process, kind: int, detail: int, subject: int) -> tuple[str, dict[str, str]]:
    if kind == _STEADY:
        return "steady", {}
    if kind == _WORK:
        work = WORK_KINDS[detail]
        if work == "kernel":
            return names.label_kernel(names.demangle(process.kernel_names.get(subject, work))), {}
        return work if work == "graph" else f"{work} of {quantities.size(subject)}", {}
    if subject < 0:
        return "idle: the host was still working" if kind == _IDLE else "idle: outside the steady part", {}
    place = process.places.all[subject]
    arguments = {"kind": KINDS[detail].key, "where": place.where}
    if place.library_location:
        arguments["library"] = str(place.library_location)
    return f"{'idle: after the wait' if kind == _IDLE else 'wait'} at {place.where}", arguments
