"""Races on CuPy's managed, pinned and constant memory, and on its pool's blocks. corpus_harness.py gives the usage."""

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, USE_AFTER_FREE, WRITE_AFTER_READ, pair

if not LISTING:
    import cupy
    import cupyx
    import numpy
    from corpus.cupy_support import SIZE, filled, holds, host_view, synchronize

SOURCE = """
__constant__ float table[1024];
extern "C" __global__ void read_table(float* to) { to[threadIdx.x] = table[threadIdx.x]; }
extern "C" __global__ void raw_copy(float* to, const float* from) { to[threadIdx.x] = from[threadIdx.x]; }
"""


def new_stream():
    return cupy.cuda.Stream(non_blocking=True)


def managed_pool():
    """Each case has a pool of its own, since only the host's first early access to an allocation is reported."""
    return cupy.cuda.MemoryPool(cupy.cuda.malloc_managed)


@pair(READ_AFTER_WRITE)
def cupy_managed_read_early(mended):
    pool = managed_pool()
    with cupy.cuda.using_allocator(pool.malloc):
        x = filled(1, 1 << 20)
    view = host_view(x)
    cupy.negative(x, out=x)  # race: cupy_managed_read_early
    if mended:
        cupy.cuda.get_current_stream().synchronize()
    total = view.sum()  # race: cupy_managed_read_early
    synchronize()
    return total == -x.size


@pair(WRITE_AFTER_READ)
def cupy_managed_input_changed(mended):
    pool, stream, y = managed_pool(), new_stream(), filled(0)
    with cupy.cuda.using_allocator(pool.malloc):
        x = filled(1)
    view = host_view(x)
    with stream:
        cupy.negative(x, out=y)  # race: cupy_managed_input_changed
    if mended:
        stream.synchronize()
    view[:] = 2  # race: cupy_managed_input_changed
    return holds(y, -1)


@pair(READ_AFTER_WRITE)
def cupy_pinned_output(mended):
    kernel = cupy.RawModule(code=SOURCE).get_function("raw_copy")
    stream, x, host = new_stream(), filled(1), cupyx.zeros_pinned(SIZE, numpy.float32)
    with stream:
        kernel((1,), (SIZE,), (numpy.uint64(host.ctypes.data), x))  # race: cupy_pinned_output
    if mended:
        stream.synchronize()
    seen = host[5]  # race: cupy_pinned_output
    synchronize()
    return seen == 1


@pair(READ_AFTER_WRITE)
def cupy_constant_table(mended):
    module = cupy.RawModule(code=SOURCE)
    kernel, table = module.get_function("read_table"), module.get_global("table")
    uploads, computes, ones, y = new_stream(), new_stream(), filled(1), filled(0)
    table.copy_from_device_async(ones.data, ones.nbytes, uploads)  # race: cupy_constant_table
    if mended:
        computes.wait_event(uploads.record())
    with computes:
        kernel((1,), (SIZE,), (y,))  # race: cupy_constant_table
    return holds(y, 1)


@pair(USE_AFTER_FREE)
def cupy_replay_freed(mended):
    """Nothing reuses the block, so the results are still right."""
    stream, x, y = new_stream(), filled(1), filled(0)
    with stream:
        stream.begin_capture()
        cupy.negative(x, out=y)  # race: cupy_replay_freed
        graph = stream.end_capture()
    if not mended:
        del x  # race: cupy_replay_freed
    graph.launch(stream)
    return holds(y, -1)


@pair(USE_AFTER_FREE)
def cupy_replay_reused(mended):
    """The block goes back to the free list of the stream, from which the next array is taken."""
    with new_stream() as stream:
        x, y = filled(1), filled(0)
        stream.begin_capture()
        cupy.negative(x, out=y)  # race: cupy_replay_reused
        graph = stream.end_capture()
        if not mended:
            del x  # race: cupy_replay_reused
        other = filled(5)
        graph.launch(stream)
    return holds(y, -1) and holds(other, 5)


@pair(USE_AFTER_FREE, possible=True)
def cupy_freed_during_use(mended):
    """The pool may hand the block to the default stream at once. The twin keeps the array alive."""
    side, x, y = new_stream(), filled(1), filled(0)
    with side:
        cupy.negative(x, out=y)  # race: cupy_freed_during_use
    if not mended:
        del x  # race: cupy_freed_during_use
    return holds(y, -1)


@pair(USE_AFTER_FREE, possible=True)
def cupy_freed_during_download(mended):
    size = 4 << 20
    side, x, host = new_stream(), filled(1, size), cupyx.zeros_pinned(size, numpy.float32)
    x.get(stream=side, out=host, blocking=False)  # race: cupy_freed_during_download
    if mended:
        side.synchronize()
    del x  # race: cupy_freed_during_download
    synchronize()
    return bool((host == 1).all())


if __name__ == "__main__":
    corpus_harness.main()
