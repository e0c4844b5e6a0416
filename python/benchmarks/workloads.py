"""The operations that the benchmark times."""

from collections.abc import Callable
from functools import partial

import cupy
import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source: tl.tensor, target: tl.tensor, width: tl.constexpr) -> None:
    offsets = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(source + offsets)
    powers = tl.exp(row - tl.max(row))
    tl.store(target + offsets, powers / tl.sum(powers))


def _add(count: int) -> Callable[[], object]:
    x, y, z = (torch.randn(count, device="cuda") for _ in range(3))
    return partial(torch.add, x, y, out=z)


def _product(size: int) -> Callable[[], object]:
    a, b, c = (torch.randn(size, size, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    return partial(torch.mm, a, b, out=c)


def _softmax() -> Callable[[], object]:
    x, y = (torch.randn(1024, 2048, device="cuda") for _ in range(2))
    return partial(softmax[(1024,)], x, y, 2048)


def _cupy_kernel() -> Callable[[], object]:
    source = """extern "C" __global__ void damp(float* x) {
      for (int i = blockIdx.x * 256 + threadIdx.x; i < 1 << 22; i += gridDim.x * 256) x[i] = sinf(x[i]) + 1; }"""
    kernel, x = cupy.RawKernel(source, "damp"), cupy.ones(2**22, "f")

    def launch() -> None:
        # The peers switch only PyTorch's stream.
        kernel((1056,), (256,), (x,), stream=cupy.cuda.Stream.from_external(torch.cuda.current_stream()))

    return launch


def _layer() -> Callable[[], object]:
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, 0, batch_first=True, device="cuda", dtype=torch.float16)
    return partial(layer.requires_grad_(False), torch.randn(4, 128, 512, device="cuda", dtype=torch.float16))


def workloads() -> dict[str, Callable[[], object]]:
    return {
        "add, 1M floats": _add(2**20),
        "add, 4M floats": _add(2**22),
        "product, 256": _product(256),
        "product, 4096": _product(4096),
        "Triton softmax": _softmax(),
        "CuPy kernel": _cupy_kernel(),
        "transformer layer": _layer(),
    }
