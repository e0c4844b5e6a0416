"""Which stream is meant, and which one the frameworks launch on during a run."""

import threading
from contextlib import ExitStack

from . import _frameworks, _handles, _native
from ._handles import Stream, StreamLike


class _ThisThread(threading.local):
    in_use: Stream | None = None  # The stream of the innermost run's body.


_thread = _ThisThread()


def resolve(stream: StreamLike | None) -> Stream:
    if stream is not None:
        return _handles.stream_of(stream)
    return _frameworks.torch_stream() or _frameworks.cupy_stream() or _thread.in_use or (0, None)


def for_region(stream: StreamLike | None) -> Stream:
    """A region cannot redirect the frameworks, so CuPy's stream wins if only CuPy has left the legacy one."""
    if stream is None and (chosen := _frameworks.torch_stream()) is not None:
        in_cupy = _frameworks.cupy_stream() if chosen[0] in _handles.LEGACY else None
        return chosen if in_cupy is None or in_cupy[0] in _handles.LEGACY else in_cupy
    return resolve(stream)


def current_stream() -> int:
    """The handle of the stream that a body should launch on, for a launcher that has no current stream of its own.

    In a body it is the stream that is being timed, which with ``graph_runs`` is a private one. Elsewhere it is the
    stream that `measure` would choose.
    """
    return (_thread.in_use or resolve(None))[0]


class StreamSwitch:
    """Keeps the frameworks on the stream that the run asks for, and puts back their own at the end."""

    def __init__(self, given: StreamLike | None) -> None:
        self._given = given
        chosen = resolve(given)
        self.stream = chosen[0], _native.device_of(chosen)
        self._scopes = ExitStack()
        self._outer = _thread.in_use
        self._handle: int | None = None
        # The body's inputs may still be in the making on the streams that it displaces.
        for displaced in {_frameworks.torch_stream(), _frameworks.cupy_stream()}:
            if displaced is not None and displaced[1] == self.stream[1]:
                _native.sync_stream(displaced)

    def use(self, handle: int) -> None:
        if handle != self._handle:
            self._scopes.close()
            measured, device = self.stream
            _frameworks.enter_stream(self._scopes, handle, device, self._given if handle == measured else None)
            _thread.in_use = handle, device
            self._handle = handle

    def close(self) -> None:
        _thread.in_use = self._outer
        self._scopes.close()
