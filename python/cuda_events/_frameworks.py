"""What the package knows of PyTorch, CuPy and JAX. It imports none of them, and uses those that the program has."""

import functools
import sys
import threading
from contextlib import ExitStack, suppress
from typing import Any

from . import _handles
from ._handles import Stream

_TORCH_POOL_SIZE = 32  # For each device and priority.


def _same(first: Stream, second: Stream) -> bool:
    return first == second or (first[0] in _handles.LEGACY and second[0] in _handles.LEGACY and first[1] == second[1])


def started_torch() -> Any:  # noqa: ANN401
    """The module, if it has started CUDA."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and hasattr(torch, "cuda") and torch.cuda.is_initialized() else None


def torch_stream() -> Stream | None:
    torch = started_torch()
    if torch is None:
        return None
    try:  # As Triton asks. The public calls would cost a stopwatch as much as its events do.
        device = torch._C._cuda_getDevice()
        return torch._C._cuda_getCurrentRawStream(device), device
    except AttributeError:
        return _handles.stream_of(torch.cuda.current_stream())[0], torch.cuda.current_device()


def torch_capture_streams(device: int) -> list[int]:
    """The streams on which another thread may begin a capture through PyTorch."""
    torch = started_torch()
    return [] if torch is None or threading.active_count() == 1 else _torch_pool(torch, device)


@functools.cache
def _torch_pool(torch: Any, device: int) -> list[int]:  # noqa: ANN401
    """PyTorch hands its streams out in turn, so a whole round leaves the next one as it was."""
    least, greatest = torch.cuda.Stream.priority_range()
    priorities = range(greatest, least + 1)
    return [torch.cuda.Stream(device, priority).cuda_stream for priority in priorities for _ in range(_TORCH_POOL_SIZE)]


def cupy_stream() -> Stream | None:
    cupy = sys.modules.get("cupy")
    if cupy is not None:
        with suppress(cupy.cuda.runtime.CUDARuntimeError):  # It cannot start CUDA, so it is not in use.
            return cupy.cuda.get_current_stream().ptr, cupy.cuda.runtime.getDevice()
    return None


def enter_stream(scopes: ExitStack, handle: int, device: int, given: object = None) -> None:
    """Makes the stream and its device current in each framework, until `scopes` closes."""
    torch = sys.modules.get("torch")
    current = torch_stream() or (0, 0)
    # If PyTorch has not started CUDA, the body may make it.
    if torch is not None and not _same(current, (handle, device)) and torch.cuda.is_available():
        if isinstance(given, torch.cuda.Stream):
            stream = given
        elif handle in _handles.LEGACY:
            stream = torch.cuda.default_stream(device)
        else:
            stream = torch.cuda.ExternalStream(handle, device=device)
        scopes.enter_context(torch.cuda.stream(stream))
    if (in_cupy := cupy_stream()) and not _same(in_cupy, (handle, device)):
        cuda = sys.modules["cupy"].cuda
        scopes.enter_context(cuda.Device(device))
        # From version 14 the constructor is deprecated.
        if hasattr(cuda.Stream, "from_external"):
            scopes.enter_context(cuda.Stream.from_external(_Foreign(handle)))
        else:
            scopes.enter_context(cuda.ExternalStream(handle, device))


class _Foreign:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class TorchCaptures:
    """The captures of one run. They share a private memory pool, which lives as long as the run's graphs do."""

    def __init__(self, torch: Any) -> None:  # noqa: ANN401
        self._cuda = torch.cuda
        self._graphs: list[Any] = []
        self._open = False

    def begin(self) -> None:
        if not self._graphs:
            self._cuda.empty_cache()  # The pool cannot use cached blocks, and a capture cannot free them.
        graph = self._cuda.CUDAGraph()
        pool = self._graphs[0].pool() if self._graphs else None
        self._graphs.append(graph)
        self._open = True
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")

    def end(self) -> None:
        self._graphs[-1].capture_end()
        self._open = False

    def abandon(self) -> None:
        """Ends a capture that Ctrl-C has caught inside `begin` or `end`."""
        if self._open and self._cuda.is_current_stream_capturing():
            self.end()

    def release(self, *, free_memory: bool) -> None:
        self._graphs.clear()
        if free_memory:
            self._cuda.empty_cache()


def holds_jax_gpu_array(value: object) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and any(
        isinstance(leaf, jax.Array) and any(device.platform == "gpu" for device in leaf.devices())
        for leaf in jax.tree_util.tree_leaves(value)
    )
