"""The Triton kernels of the PyTorch pairs."""

import triton
import triton.language as tl


@triton.jit
def copy(target, source, size: tl.constexpr):
    offsets = tl.arange(0, size)
    tl.store(target + offsets, tl.load(source + offsets))


@triton.jit
def copy_first_box(target, source):
    target.store([0, 0], source.load([0, 0]))
