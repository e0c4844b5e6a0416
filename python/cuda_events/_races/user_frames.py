"""Tells the user's frames from those of the driver, the toolkit, the system and installed packages."""

import itertools
import re

from . import names
from .frames import Frame, Stack


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_DRIVER_MODULE = _any_of(
    r"(^|/)lib(cuda|sanitizer-public|cuda_events_races(_preload)?)\.so[^/]*$", r"linux-vdso|^\[vdso\]"
)
_SYSTEM_MODULE = _any_of(r"(^|/)(lib(c|dl|pthread|stdc\+\+|gcc_s|gomp)(-[\d.]+)?\.so|ld-linux)[^/]*$")
_LIBRARY_MODULE = _any_of(
    r"(^|/)lib(cudart|cublas|cudnn|cufft|cufile|curand|cusolver|cusparse|cutensor|cupti)[^/]*\.so[^/]*$",
    r"(^|/)lib(nccl|npp|nvjpeg|nvrtc|nvJitLink|nvinfer|nvshmem|nvidia-)[^/]*\.so[^/]*$",
)
# A folder that is merely called "cuda" may well be the user's.
_HEADER = _any_of(
    r"^/usr/(include|lib/gcc)/",
    r"/(cuda(-[\d.]+)?|targets/[^/]+-linux|nvidia/[^/]+)/include/",
    r"/include/(cccl|cuda|cuda_events|cub|thrust|crt|nvtx3|c\+\+)/",
    r"/(cub/cub|thrust/thrust|(site|dist)-packages)/",
    r"/cuda_runtime(_api)?\.h$",
)
# Without debug information, only its name tells that a function was linked statically or came from a header.
_LIBRARY_FUNCTION = _any_of(
    r"^(cuda|cu|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl)[A-Z]",
    r"^(lib\w+_static_|__cuda|_start$|__libc_start)",
    r"^(std|__gnu_cxx|cub|thrust|cuda|cudart|cuda_events)::",
)
_STUB_FUNCTION = _any_of(r"__device_stub_")
_STUB_FILE = _any_of(r"\.cudafe1\.stub\.c$", r"(^|/)tmpxft_[^/]*$")
_PYTHON_LIBRARY = _any_of(
    r"/(site|dist)-packages/",
    r"/lib(64)?/python3\.\d+t?/",
    r"/torchinductor_[^/]*/|/c[a-z2-7]{51}\.py$",
    r"^<(frozen |eval_with_key>)",
)
_INDUCTOR_LAUNCHER = "<string>", "launcher"
_OUR_HOOK = "<frozen cuda_events>"


def is_driver(frame: Frame) -> bool:
    """Whether a frame is in the driver or the checker, or in the C library, which delivers the checker's signals."""
    return bool(_DRIVER_MODULE.search(frame.module) or _SYSTEM_MODULE.search(frame.module)) or frame.file == _OUR_HOOK


def _is_stub(frame: Frame) -> bool:
    return bool(_STUB_FUNCTION.search(frame.function) or _STUB_FILE.search(frame.file))


def _is_library(frame: Frame) -> bool:
    if frame.is_python:
        return bool(_PYTHON_LIBRARY.search(frame.file)) or (frame.file, frame.function) == _INDUCTOR_LAUNCHER
    if not frame.module or is_driver(frame) or _LIBRARY_MODULE.search(frame.module) or _is_stub(frame):
        return True
    if frame.file:
        return bool(_HEADER.search(frame.file))
    return bool(_LIBRARY_FUNCTION.search(names.qualified(frame.function)))


def _is_kernel_entry(frame: Frame, callee: Frame, kernel: str) -> bool:
    """Whether this is the host function that nvcc generates under the kernel's name, at the kernel's definition.

    An optimised program may lack that frame, and the user's launcher may bear the same name.
    """
    function, parameters = names.split(frame.function)
    kernel_function, kernel_parameters = names.split(kernel)
    if not parameters:  # It is inlined or extern "C", and so has only a bare name.
        same = names.qualified(frame.function).split("::")[-1] == names.qualified(kernel).split("::")[-1]
        return same and (_is_stub(callee) or not frame.file)
    if names.qualified(frame.function) != names.qualified(kernel):
        return False
    # A lambda among a template's arguments has different names on the host and on the device.
    return parameters == kernel_parameters or ("<" in function and "<" in kernel_function and "lambda" in kernel)


def _without_kernel_entry(stack: Stack, kernel: str) -> Stack:
    for index, (callee, frame) in enumerate(itertools.pairwise((Frame(), *stack))):
        if not frame.is_python and _is_kernel_entry(frame, callee, kernel):
            return stack[index + 1 :] or stack
    return stack


def user_frames(stack: Stack, kernel: str = "") -> Stack:
    """The frames to show, of which the first is the location. If none is the user's, it is the best there is."""
    if kernel:
        stack = _without_kernel_entry(stack, kernel)
    own = tuple(frame for frame in stack if not _is_library(frame))
    with_lines = tuple(frame for frame in own if frame.has_line)
    return with_lines or own or tuple(frame for frame in stack if not is_driver(frame) and not _is_stub(frame))
