"""The same kernel on the same data, measured in turn from Python and from C++, each with its own calibration."""

import ctypes
import functools
import statistics
import subprocess
import tempfile
from pathlib import Path

import cuda_events

with tempfile.TemporaryDirectory() as folder:
    source, built = Path(__file__).with_suffix(".cu"), f"{folder}/kernel.so"
    flags = ["-std=c++17", "-O2", "-arch=native", "-shared", "-Xcompiler=-fPIC", f"-I{cuda_events.get_include()}"]
    subprocess.run(["nvcc", *flags, source, "-o", built], check=True)
    library = ctypes.CDLL(built)
library.median_ns.restype = ctypes.c_longlong

print(f"{'floats':>10} {'cache':>6} {'C++ (us)':>10} {'Python':>10} {'difference':>11}   (medians of 5 calls)")
for count in (2**10, 2**20, 2**23, 2**26):
    for cold in (False, True):
        body = functools.partial(library.launch, count, None)
        pairs = [
            (library.median_ns(count, cold) / 1e3, cuda_events.measure(body, cold_cache=cold).median_us)
            for _ in range(5)
        ]
        cxx, python = map(statistics.median, zip(*pairs, strict=True))
        print(f"{count:10} {'cold' if cold else 'warm':>6} {cxx:10.2f} {python:10.2f} {python - cxx:+11.2f}")
