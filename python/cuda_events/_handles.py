"""Finds the CUDA handles inside other libraries' streams and events."""

import numbers
import sys
from typing import Any, Protocol, TypeAlias

from ._arguments import wrong_type


class _HasStreamProtocol(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _HasCudaStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class _HasPointer(Protocol):
    @property
    def ptr(self) -> int: ...


StreamLike: TypeAlias = int | _HasStreamProtocol | _HasCudaStream | _HasPointer

Stream: TypeAlias = tuple[int, int | None]
"""A handle, and the device if it is known. The handle of a default stream is the same on every device."""

LEGACY = (0, 1)
DEFAULT = (*LEGACY, 2)
_LOWEST_ADDRESS = 4096


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def _is_something_else(value: object, kind: str) -> bool:
    """Whether it belongs to a library whose buffers and other objects have a `ptr` or a `handle` too."""
    known = [each for each in type(value).__mro__ if each.__module__.partition(".")[0] in ("cupy", "cuda", "rmm")]
    return hasattr(value, "__cuda_array_interface__") or (bool(known) and not any(kind in c.__name__ for c in known))


def _address(name: str, handle: object, special: tuple[int, ...]) -> int:
    """The driver crashes on a handle that points nowhere, so this refuses at least those that cannot be addresses."""
    if type(handle) is not int:
        if isinstance(handle, bool) or not isinstance(handle, numbers.Integral):
            raise wrong_type(f"the handle of {name}", "an int", handle)
        handle = int(handle)
    if not _LOWEST_ADDRESS <= handle < 2**63 and handle not in special:
        raise ValueError(f"{name} has the handle {handle}, which no CUDA {name} can have")
    return handle


def stream_of(stream: Any) -> Stream:  # noqa: ANN401
    """A stopwatch calls this for every region, so the cheapest questions come first."""
    if hasattr(stream, "cuda_stream"):
        handle = stream.cuda_stream
    elif (described := getattr(stream, "__cuda_stream__", None)) is not None:
        described = described() if callable(described) else described
        if not isinstance(described, (tuple, list)) or len(described) != 2 or described[0] != 0:
            raise TypeError(f"stream.__cuda_stream__() must give (0, handle), not {described!r}")
        handle = described[1]
    elif _is_integer(stream):
        handle = stream
    elif type(stream).__module__ == "torch" and hasattr(stream, "stream_id") and stream.device.type == "cuda":
        ids = {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}
        handle = sys.modules["torch"].cuda.Stream(**ids).cuda_stream  # torch.Stream does not give its handle.
    elif hasattr(stream, "ptr") and not _is_something_else(stream, "Stream"):
        handle = stream.ptr
    else:
        raise wrong_type("stream", "an int handle, or have __cuda_stream__, cuda_stream or ptr", stream)
    handle = _address("stream", handle, DEFAULT)
    if handle >= _LOWEST_ADDRESS:
        return handle, None
    device = getattr(stream, "device_index", None)  # PyTorch's.
    device = getattr(stream, "device_id", None) if device is None else device  # CuPy's.
    return handle, device if type(device) is int and device >= 0 else None


def event_of(event: Any) -> int:  # noqa: ANN401
    """The handle; 0 for an event of PyTorch's that has never been recorded."""
    if _is_integer(event):
        return _address("event", event, ())
    for attribute in ("cuda_event", "event_id"):  # torch.cuda.Event, and torch.Event.
        if hasattr(event, attribute):
            return _address("event", getattr(event, attribute), (0,))
    if not hasattr(event, "__cuda_stream__") and not _is_something_else(event, "Event"):
        if hasattr(event, "ptr"):
            return _address("event", event.ptr, ())
        if hasattr(getattr(event, "handle", None), "__int__"):
            return _address("event", int(event.handle), ())
    raise wrong_type("event", "an event of PyTorch, CuPy or cuda.core, or an int handle", event)
