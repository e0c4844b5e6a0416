"""Just enough of the CUDA driver API, real or simulated, to queue work without a framework."""

import ctypes
import functools
import re
from contextlib import contextmanager
from ctypes import byref, c_int64, c_uint64, c_void_p
from pathlib import Path

import cuda_events

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def library():
    return ctypes.CDLL("libcuda.so.1")


def is_simulated():
    return hasattr(library(), "simulated_driver_control")


@functools.cache
def function(name, hold_gil=False):
    address = c_void_p()
    assert library().cuGetProcAddress_v2(name.encode(), byref(address), 12000, c_uint64(0), None) == 0
    return (ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE)(ctypes.c_int)(address.value)


def call(name, *arguments, hold_gil=False):
    status = function(name, hold_gil)(*arguments)
    if status != 0:
        raise OSError(status, f"{name} failed")


def make(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def start(device=0):
    """Makes the device's primary context current on this thread."""
    call("cuInit", 0)
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", device))


@functools.cache
def kernel(name):
    """One of the C++ tests' kernels, which the simulated driver imitates."""
    ptx = re.findall(r'R"\((.*?)\)";', (ROOT / "test/support/kernels.cpp").read_text(), re.DOTALL)[0]
    return make("cuModuleGetFunction", make("cuModuleLoadData", ptx.encode()), name.encode())


def launch(name, argument=0, stream=None, threads=1):
    """Returns the status. The default stream is the one that a body should use."""
    handle = c_void_p(cuda_events.current_stream() if stream is None else stream)
    value = c_int64(argument)
    arguments = (c_void_p * 1)(ctypes.addressof(value))
    return function("cuLaunchKernel")(kernel(name), 1, 1, 1, threads, 1, 1, 0, handle, arguments, None)


def spin(microseconds, stream=None):
    assert launch("test_spin", int(microseconds * 1000), stream) == 0


def spinning(microseconds):
    return lambda: spin(microseconds)


def launch_too_wide():
    assert launch("test_spin", threads=2048) != 0


def new_stream():
    return make("cuStreamCreate", 1).value


def synchronize(stream=None, hold_gil=False):
    call("cuStreamSynchronize", c_void_p(cuda_events.current_stream() if stream is None else stream), hold_gil=hold_gil)


def record(stream):
    event = make("cuEventCreate", 0)
    call("cuEventRecord", event, c_void_p(stream))
    return event.value


@functools.cache
def _flag():
    return make("cuMemHostAlloc", ctypes.c_size_t(4), 2)


@contextmanager
def stalled(stream):
    """Holds the stream's later work back until the block ends."""
    flag = ctypes.c_uint32.from_address(_flag().value)
    flag.value = 0
    call("cuStreamWaitValue32", c_void_p(stream), make("cuMemHostGetDevicePointer", _flag(), 0), 1, 0)
    try:
        yield
    finally:
        flag.value = 1
        synchronize(stream)
