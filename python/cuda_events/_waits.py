"""Waiting for an event with a timeout."""

from datetime import timedelta

from . import _arguments, _handles, _native


def sync_for(event: object, seconds: float | timedelta) -> bool:
    """Blocks until ``event`` has finished, or for ``seconds``, and tells whether it finished.

    It spins briefly and then sleeps, without the GIL, and Ctrl-C ends it. A timeout of zero or less polls once, and
    ``math.inf`` waits indefinitely. An event that was never recorded has finished.

    :param event: An event of PyTorch, CuPy or cuda.core, or the integer handle of a live event.
    :raises Error: If the work before the event has failed.
    """
    handle, timeout = _handles.event_of(event), _arguments.seconds("seconds", seconds)
    return handle == 0 or _native.sync_for(handle, timeout)
