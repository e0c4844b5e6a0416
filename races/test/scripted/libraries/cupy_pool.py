"""A stand-in for CuPy's pool and its hooks, and a program that frees two blocks too soon.

cupy_pool.py BUILD racy|mended [without_hooks]
"""

import ctypes
import sys
import types
from ctypes import byref, c_size_t, c_uint64, c_void_p

SIZE = 512
hooks = []


class MemoryHook:
    def __enter__(self):
        hooks.append(self)


cuda = types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=0))
if "without_hooks" not in sys.argv:
    cuda.MemoryHook = MemoryHook
sys.modules.update({"cupy": types.SimpleNamespace(cuda=cuda), "cupy.cuda": cuda})
driver = ctypes.CDLL("libcuda.so.1")
runtime = ctypes.CDLL(f"{sys.argv[1]}/cupy_backends/runtime.stand-in.so")
runtime.cupy_allocate.restype = c_uint64

# Under this file name, the reports take these two for a library's.
POOL = """
def malloc():
    known = list(hooks)  # As in CuPy, a hook that is added meanwhile is not called.
    address = runtime.cupy_allocate(c_size_t(SIZE))
    for hook in known:
        hook.malloc_postprocess(device_id=0, size=1, mem_size=SIZE, mem_ptr=address, pmem_id=0)
    return address

def free(address):
    for hook in hooks:
        hook.free_preprocess(device_id=0, mem_size=SIZE, mem_ptr=address, pmem_id=0)
"""
pool = {"hooks": hooks, "runtime": runtime, "c_size_t": c_size_t, "SIZE": SIZE}
exec(compile(POOL, "/site-packages/cupy/memory.py", "exec"), pool)
malloc, free = pool["malloc"], pool["free"]


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


context, stream, graph, executable = (c_void_p() for _ in range(4))
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuStreamCreate", byref(stream), 1)

captured = malloc()
call("cuStreamBeginCapture_v2", stream, 0)
call("cuMemsetD8Async", c_uint64(captured), 0, c_size_t(SIZE), stream)
call("cuStreamEndCapture", stream, byref(graph))
call("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
if "racy" in sys.argv:
    free(captured)
call("cuGraphLaunch", executable, stream)

used = malloc()
call("cuMemsetD8Async", c_uint64(used), 0, c_size_t(SIZE), stream)
if "mended" in sys.argv:
    call("cuStreamSynchronize", stream)
free(used)
