"""Tells the user's frames from those of the driver, the toolkit, the system and installed packages."""

import itertools
import re

from . import names
from .frames import Frame, Stack


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_DRIVER_MODULE = _any_of(
    r"(^|/)lib(cuda|cupti|sanitizer-public|cuda_events_(races(_preload)?|stalls))\.so[^/]*$", r"linux-vdso|^\[vdso\]"
)
_SYSTEM_MODULE = _any_of(r"(^|/)(lib(c|dl|pthread|stdc\+\+|gcc_s|gomp)(-[\d.]+)?\.so|ld-linux)[^/]*$")
_LIBRARY_MODULE = _any_of(
    r"(^|/)lib(cudart|cublas|cudnn|cufft|cufile|curand|cusolver|cusparse|cutensor)[^/]*\.so[^/]*$",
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
    r"/(cuda_events/_|pytest_cuda_events/)",
    r"/bin/(pytest|py\.test|torchrun)$",
)
# These only pass a call on, so their lines say less than those of their callers.
_WRAPPER = _any_of(
    r"-packages/torch/(?!distributed/|optim/|nn/parallel/)",
    r"-packages/torch/distributed/(distributed_c10d\.py|c10d_logger\.py|tensor/)",
    r"-packages/(triton|cupy|cupyx|numpy|jax|pluggy|_?pytest|xdist|execnet)/|/(cuda_events/_|pytest_cuda_events/|bin/)",
    r"/lib(64)?/python3\.\d+t?/(?!(site|dist)-packages/)",
    r"/torchinductor_[^/]*/|/c[a-z2-7]{51}\.py$",
    r"^<",
)
_NATIVE_WRAPPER = _any_of(r"^/usr/(include|lib/gcc)/|/include/(crt|c\+\+|cuda_events)/|/cuda_runtime(_api)?\.h$")
_LIBRARY_CALLERS = 2
_INDUCTOR_LAUNCHER = "<string>", "launcher"
_OUR_HOOK = "<frozen cuda_events>"


def is_driver(frame: Frame) -> bool:
    """Whether a frame is in the driver or a collector, or in the C library, which delivers the checker's signals."""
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


def own_frames(stack: Stack, kernel: str = "") -> Stack:
    """The user's frames. Beside frames with a file, the text of ``python -c`` is only what started the program."""
    if kernel:
        stack = _without_kernel_entry(stack, kernel)
    is_in_worker = any("/execnet/" in frame.file for frame in stack)  # That is how pytest-xdist starts one.
    own = tuple(frame for frame in stack if not _is_library(frame) and not (is_in_worker and frame.file == "<string>"))
    with_lines = tuple(frame for frame in own if frame.has_line)
    return tuple(frame for frame in with_lines if frame.file != "<string>") or with_lines or own


def is_wrapper(frame: Frame) -> bool:
    return bool((_WRAPPER if frame.is_python else _NATIVE_WRAPPER).search(frame.file))


def library_frames(stack: Stack) -> Stack:
    """The library's line that tells most of what the user's line has called, and then its callers in the library."""
    beneath = [frame for frame in itertools.takewhile(_is_library, stack) if frame.has_line and not is_driver(frame)]
    telling = [frame for frame in beneath if not is_wrapper(frame) and not _is_stub(frame)]
    if not any(frame.is_python for frame in beneath):
        return tuple(telling[-1:])  # Beneath a header's entry point are only its internals.
    return tuple(telling[: 1 + _LIBRARY_CALLERS] or [frame for frame in beneath if frame.file[0] != "<"][:1])


def user_frames(stack: Stack, kernel: str = "") -> Stack:
    """The frames to show, of which the first is the location. If none is the user's, it is the best there is."""
    return (
        own_frames(stack, kernel)
        or library_frames(stack)
        or tuple(frame for frame in stack if not is_driver(frame) and not _is_stub(frame))
    )
