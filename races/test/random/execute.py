"""Runs the random programs that are named as arguments, in one context, on whichever driver the loader finds.

A program's lines call the driver directly, so that they are the innermost frames. The helpers only build arguments.
"""

import ctypes
import faulthandler
import re
import struct
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, addressof, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

from steps import BLOCKING, CAPTURING, LEGACY, MEMORY, NON_BLOCKING, PER_THREAD

NOT_READY = 600
HANG_SECONDS = 30
GRID = (1, 1, 1, 32, 1, 1, 0)

# A letter for each parameter: a pointer or a handle, a place for a handle, an unsigned, or a 64-bit number.
TYPES = {"p": c_void_p, "o": POINTER(c_void_p), "u": c_uint, "z": c_size_t}
SIGNATURES = {
    "cuInit": "u",
    "cuDevicePrimaryCtxRetain": "ou",
    "cuCtxSetCurrent": "p",
    "cuCtxSynchronize": "",
    "cuModuleLoadData": "op",
    "cuModuleGetFunction": "opp",
    "cuMemAlloc_v2": "oz",
    "cuMemFree_v2": "z",
    "cuMemHostAlloc": "ozu",
    "cuStreamCreate": "ou",
    "cuStreamQuery": "p",
    "cuStreamSynchronize": "p",
    "cuStreamWaitEvent": "ppu",
    "cuStreamWaitValue32_v2": "pzuu",
    "cuStreamWriteValue32_v2": "pzuu",
    "cuStreamBeginCapture_v2": "pu",
    "cuStreamEndCapture": "po",
    "cuEventCreate": "ou",
    "cuEventDestroy_v2": "p",
    "cuEventQuery": "p",
    "cuEventRecord": "pp",
    "cuEventSynchronize": "p",
    "cuLaunchKernel": "puuuuuuuppp",
    "cuMemsetD8Async": "zuzp",
    "cuMemcpyDtoH_v2": "zzz",
    "cuMemcpyHtoD_v2": "zzz",
    "cuMemcpyDtoDAsync_v2": "zzzp",
    "cuMemcpyDtoHAsync_v2": "zzzp",
    "cuMemcpyHtoDAsync_v2": "zzzp",
    "cuGraphCreate": "ou",
    "cuGraphDestroy": "p",
    "cuGraphAddKernelNode_v2": "oppzp",
    "cuGraphAddMemcpyNode": "oppzpp",
    "cuGraphAddMemsetNode": "oppzpp",
    "cuGraphInstantiateWithFlags": "opz",
    "cuGraphLaunch": "pp",
    "cuGraphExecDestroy": "p",
}


def _check(status, function, _):
    if status not in (0, NOT_READY):
        raise OSError(f"{function.__name__} failed with status {status}")
    return status


def driver_functions():
    library = ctypes.CDLL("libcuda.so.1")
    functions = {}
    for symbol, letters in SIGNATURES.items():
        function = functions[symbol.removesuffix("_v2")] = library[symbol]
        function.argtypes, function.errcheck = [TYPES[each] for each in letters], _check
    return functions


class Helpers:
    """Its public attributes are the names that a program uses."""

    def __init__(self):
        vars(self).update(driver_functions())
        self.NOT_READY, self.AT_LEAST, self.EQUAL = NOT_READY, 0, 1
        self.graph = c_void_p()
        self.event, self.node, self.executable = (defaultdict(c_void_p) for _ in range(3))
        self.cuInit(0)
        self.context = self._make(self.cuDevicePrimaryCtxRetain, 0)
        self.cuCtxSetCurrent(self.context)

        vars(self).update({LEGACY: 1, PER_THREAD: 2})
        for name in (*NON_BLOCKING, *BLOCKING, *CAPTURING):
            setattr(self, name, self._make(self.cuStreamCreate, name not in BLOCKING))
        self.words = self.allocate(MEMORY["words"])
        self.pinned = self._make(self.cuMemHostAlloc, MEMORY["pinned"], 0)

        header = (Path(__file__).parents[1] / "scripted" / "touch.h").read_text()
        module = self._make(self.cuModuleLoadData, re.search(r'R"ptx\((.*)\)ptx"', header, re.DOTALL)[1].encode())
        self._kernel = self._make(self.cuModuleGetFunction, module, b"touch")
        self._arguments = (c_uint64 * 5)()  # The driver copies them during each call.
        self._pointers = (c_void_p * 1)(addressof(self._arguments))
        self._worker = self._thread()
        self.cuLaunchKernel(*self.touch(None))  # A first launch would hang behind a gate.

    def allocate(self, size):
        return self._make(self.cuMemAlloc, size)

    def watched_range(self, count):
        """Ends the process if one turn of the loop hangs."""
        for turn in range(count):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            yield turn

    def touch(self, stream, read=(0, 0), write=(0, 0)):
        """The kernel writes zeros, so it can reset a flag."""
        struct.pack_into("QQQIIII", self._arguments, 0, read[0], write[0], 0, read[1], write[1], 0, 0)
        return self._kernel, *GRID, stream, self._pointers, None

    def after(self, *nodes):
        return (c_void_p * len(nodes))(*nodes) if nodes else None, len(nodes)

    def kernel_node(self, **ranges):
        self.touch(None, **ranges)
        return struct.pack("P7I4P", self._kernel, *GRID, addressof(self._pointers), 0, 0, 0)

    def memset_node(self, target, value, size):
        return struct.pack("PNIINN", target, size, value, 1, size, 1)

    def copy_node(self, target, source, size):
        def side(address):
            is_host = self.pinned <= address < self.pinned + MEMORY["pinned"]
            place = (1, address, 0) if is_host else (2, 0, address)
            return struct.pack("4NI4P2N", 0, 0, 0, 0, *place, 0, 0, size, 1)

        return side(source) + side(target) + struct.pack("3N", size, 1, 1)

    def on_new_thread(self, function):
        with self._thread() as thread:
            result = thread.submit(function)
        result.result()

    def through_queue(self, function):
        self._worker.submit(function).result()

    def _thread(self):
        return ThreadPoolExecutor(1, initializer=self.cuCtxSetCurrent, initargs=[self.context])

    def _make(self, function, *arguments):
        handle = c_void_p()
        function(handle, *arguments)
        return handle.value


def main(paths):
    helpers = Helpers()
    names = {name: getattr(helpers, name) for name in dir(helpers) if not name.startswith("_")}
    # All stay alive, since the checker knows a call site by the address of its code.
    programs = [compile(Path(path).read_text(), path, "exec") for path in paths]
    for program in programs:
        exec(program, names)
        print(program.co_filename, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
