"""The stand-in for CUPTI of stalls/test, as a test's program uses it. Its calls add no Python frame to a stack."""

import ctypes
import functools
import importlib.metadata
import os
import shutil
import subprocess
from pathlib import Path

NOT_READY = 600


def build(folder):
    """Returns the variables with which a program can import this module and use `Cupti`."""
    files = importlib.metadata.files("nvidia-cuda-cupti")
    headers = next(Path(file.locate()).parent for file in files if file.name == "cupti_activity.h")
    toolkit = Path(os.getenv("CUDA_HOME") or Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").parents[1])
    source, library = Path(__file__).parents[2] / "stalls/test/scripted_cupti.cpp", folder / "libcupti.so.13"
    flags = ["-std=c++17", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-Wl,-soname,{library.name}"]
    includes = [f"-isystem{headers}", f"-isystem{toolkit / 'include'}"]
    subprocess.run([os.getenv("CXX", "c++"), *flags, *includes, source, "-o", library], check=True)
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    return {**os.environ, "SCRIPTED_CUPTI": str(library), "PYTHONPATH": path}


class Cupti:
    def __init__(self):
        self.library = ctypes.CDLL(os.environ["SCRIPTED_CUPTI"])
        self.launch = self.call("cuLaunchKernel", work="_Z4axpyPf", microseconds=100)
        self.sync = self.call("cuStreamSynchronize", waits=True)

    def call(self, name, *, waits=False, work="", microseconds=1, result=0, handle=0):
        arguments = name.encode(), waits, work.encode(), microseconds, result, ctypes.c_void_p(handle)
        return functools.partial(self.library.scripted_call, *arguments)

    def subscribe_another(self):
        self.library.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), ctypes.CDLL(None).getpid, None)

    def start(self):
        """As the driver does in cuInit."""
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
        return self
