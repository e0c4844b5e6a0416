"""Makes a workload skip the calls of synchronize() at the FILE:LINE that SKIP_HOST_WAIT names."""

import importlib.util
import os
import sys

VARIABLE = "SKIP_HOST_WAIT"
SKIPPED_MESSAGE = "skipped a host wait"


def _caller():
    frame = sys._getframe(2)
    while frame.f_code.co_name == "synchronize":
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _wrap(owner, name, site):
    original = getattr(owner, name)

    def synchronize(*arguments):
        if _caller() == site:
            print(SKIPPED_MESSAGE, flush=True)
        else:
            original(*arguments)

    setattr(owner, name, synchronize)


def skip_if_asked():
    if not (site := os.getenv(VARIABLE)):
        return
    if torch := sys.modules.get("torch"):
        _wrap(torch.cuda.Stream, "synchronize", site)
        _wrap(torch.cuda.Event, "synchronize", site)
        _wrap(torch._C, "_cuda_synchronize", site)
    elif importlib.util.find_spec("cupy"):
        import cupy

        _wrap(cupy.cuda.Stream, "synchronize", site)
        _wrap(cupy.cuda.Event, "synchronize", site)
