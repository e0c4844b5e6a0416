"""Tunes a Triton kernel with cuda_events.do_bench."""

import torch
import triton
import triton.language as tl

import cuda_events

# [autotune]
configs = [triton.Config({"block": block}, num_warps=warps) for block in (256, 1024, 4096) for warps in (2, 8)]


@triton.autotune(configs, key=["n"], do_bench=cuda_events.do_bench)
@triton.jit
def double(source: tl.tensor, target: tl.tensor, n: int, block: tl.constexpr) -> None:
    # [/autotune]
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + offsets, 2 * tl.load(source + offsets, mask=offsets < n), mask=offsets < n)


x = torch.randn(2**22, device="cuda")
y = torch.empty_like(x)
double[lambda meta: (triton.cdiv(x.numel(), meta["block"]),)](x, y, x.numel())
assert torch.equal(y, 2 * x)
print(f"{double.best_config}: {1e3 * double.configs_timings[double.best_config][0]:.2f} us")
