"""Streams and memsets through ctypes, for Python programs on the scripted driver. CUDA starts at the first use."""

import ctypes
import functools
import os
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

SIZE = 4096


def library(name):
    return ctypes.CDLL(str(Path(os.environ["SCRIPTED_BUILD"], name)))


@functools.cache
def _driver():
    driver, context = library("driver/libcuda.so.1"), c_void_p()
    os.environ["CUDA_EVENTS_RACES_SANITIZER"] = driver._name
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    return driver, context


def call(name, *arguments):
    driver, context = _driver()
    assert driver.cuCtxSetCurrent(context) == getattr(driver, name)(*arguments) == 0, name


def new_stream():
    call("cuStreamCreate", byref(stream := c_void_p()), 1)
    return stream


def new_buffer():
    call("cuMemAlloc_v2", byref(address := c_uint64()), c_size_t(SIZE))
    return address.value


def new_block():
    """From the stand-in for PyTorch's allocator."""
    call("cuCtxSynchronize")
    allocate = library("libc10_cuda.stand-in.so")._ZN3c1014allocate_blockEv
    allocate.restype = c_uint64
    return allocate()


def fill(buffer, stream):
    call("cuMemsetD8Async", c_uint64(buffer), 0, c_size_t(SIZE), stream)


def record(stream):
    call("cuEventCreate", byref(event := c_void_p()), 0)
    call("cuEventRecord", event, stream)
    return event


def wait(stream, awaited):
    call("cuStreamWaitEvent", stream, record(awaited), 0)


def synchronize():
    call("cuCtxSynchronize")


# The reports take these lines for a library's, and so show their callers'.
for _function in (call, new_stream, new_buffer, new_block, fill, record, wait, synchronize):
    _function.__code__ = _function.__code__.replace(co_filename="<frozen scripted_streams>")
