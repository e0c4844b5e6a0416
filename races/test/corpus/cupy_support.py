"""What the CuPy cases share."""

import ctypes

import cupy
import numpy

SIZE = 1024


def synchronize():
    cupy.cuda.Device().synchronize()


def filled(value, size=SIZE):
    """An array from the current allocator, with no work in flight."""
    array = cupy.full(size, value, numpy.float32)
    synchronize()
    return array


def holds(array, value):
    synchronize()
    return bool((array.get() == value).all())


def host_view(array):
    """A NumPy array over the memory of a contiguous managed array, which must outlive it."""
    memory = (ctypes.c_char * array.nbytes).from_address(array.data.ptr)
    return numpy.frombuffer(memory, array.dtype).reshape(array.shape)
