"""Makes one side stream the current stream of PyTorch and CuPy, as the default stream would be."""

import ctypes
import importlib.util
import os
import sys
import threading
from contextlib import ExitStack
from ctypes import byref, c_void_p

import pytest

from .. import _frameworks, _handles

_NON_BLOCKING = 1
_WITHOUT_TIMING = 2


def _current_device() -> int:
    """A test may be the first to import a framework, and would then stay on the default stream."""
    torch, _ = (importlib.import_module(name) if importlib.util.find_spec(name) else None for name in ("torch", "cupy"))
    if torch and torch.cuda.is_available():
        torch.cuda.init()
    stream = _frameworks.torch_stream() or _frameworks.cupy_stream()
    if stream is None:
        raise pytest.UsageError("--cuda-side-stream needs PyTorch or CuPy, and a GPU")
    return stream[1] or 0


class SideStream:
    """It is not from PyTorch's pool, which would hand it to a test again. Raises pytest.UsageError."""

    def __init__(self) -> None:
        self.is_in_use = False
        self._device = _current_device()
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context, self._stream, self._event = c_void_p(), c_void_p(), c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        self._call("cuCtxSetCurrent", self._context)
        self._call("cuStreamCreate", byref(self._stream), _NON_BLOCKING)
        self._call("cuEventCreate", byref(self._event), _WITHOUT_TIMING)
        self._pid = os.getpid()
        self._of_thread = threading.local()
        self._profiler = threading.getprofile()
        self.use(True)

    def use(self, is_wanted: bool) -> None:
        """A test may have left another stream current, so this is for the start of each."""
        if is_wanted != self.is_in_use:
            self.is_in_use = is_wanted
            earlier, later = (None, self._stream) if is_wanted else (self._stream, None)
            self._call("cuCtxPushCurrent_v2", self._context)
            self._call("cuEventRecord", self._event, earlier)
            self._call("cuStreamWaitEvent", later, self._event, 0)
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))
            own_profiler = sys.getprofile()
            getattr(threading, "setprofile_all_threads", threading.setprofile)(self._follow_in_thread)
            sys.setprofile(own_profiler)
        self._follow()

    def close(self) -> None:
        threading.setprofile(self._profiler)
        self.is_in_use = False
        self._follow()

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            raise pytest.UsageError(f"--cuda-side-stream failed, because {name} gave the CUDA error {status}")

    def _follow(self) -> None:
        scopes = vars(self._of_thread).setdefault("scopes", ExitStack())
        scopes.close()
        if self.is_in_use:
            _frameworks.enter_stream(scopes, self._stream.value or 0, self._device)

    def _follow_in_thread(self, *_: object) -> None:
        """Threads share the default stream, so they share this one too, unless they have chosen another."""
        sys.setprofile(self._profiler)
        if os.getpid() == self._pid:  # The child of a fork cannot use CUDA.
            streams = filter(None, (_frameworks.torch_stream(), _frameworks.cupy_stream()))
            if all(handle in (*_handles.LEGACY, self._stream.value) for handle, _ in streams):
                self._follow()
