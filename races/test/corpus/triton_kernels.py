"""The Triton kernels of the pairs and the workloads."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def copy(target, source, size: tl.constexpr):
    offsets = tl.arange(0, size)
    tl.store(target + offsets, tl.load(source + offsets))


@triton.jit
def copy_first_box(target, source):
    target.store([0, 0], source.load([0, 0]))


@triton.jit
def trigger_and_copy(target, source, size: tl.constexpr):
    gdc_launch_dependents()
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    tl.store(target + offsets, tl.load(source + offsets))


@triton.jit
def add_around_wait(target, early, late, size: tl.constexpr):
    gdc_launch_dependents()
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    term = tl.load(early + offsets)
    gdc_wait()
    tl.store(target + offsets, term + tl.load(late + offsets))


@triton.jit
def wait_and_normalize(target, source, size: tl.constexpr):
    """Divides each row by its root mean square."""
    gdc_wait()
    gdc_launch_dependents()
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    row = tl.load(source + offsets)
    tl.store(target + offsets, row / tl.sqrt(tl.sum(row * row) / size))
