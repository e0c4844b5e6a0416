"""How long Triton's autotuner takes with each do_bench, and how good its choice is by the profiler."""

import functools
import itertools
import statistics
import time
from typing import Any

import torch
import triton
import triton.language as tl
from profiled import profile
from triton import testing

import cuda_events

ROUNDS = 3
TILES = [(64, 64), (64, 128), (128, 64), (128, 128), (128, 256)]
CONFIGS = [
    triton.Config({"height": height, "width": width, "depth": depth}, num_warps=warps, num_stages=3)
    for (height, width), depth, warps in itertools.product(TILES, (32, 64), (4, 8))
]
TIMERS = {"Triton's": testing.do_bench, "ours": cuda_events.do_bench}


@triton.jit
def product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, height: tl.constexpr, width: tl.constexpr, depth: tl.constexpr
) -> None:
    rows = tl.program_id(0) * height + tl.arange(0, height)
    columns = tl.program_id(1) * width + tl.arange(0, width)
    total = tl.zeros((height, width), tl.float32)
    for start in range(0, n, depth):
        inner = start + tl.arange(0, depth)
        total = tl.dot(tl.load(a + rows[:, None] * n + inner), tl.load(b + inner[:, None] * n + columns), total)
    tl.store(c + rows[:, None] * n + columns, total.to(tl.float16))


def launch(kernel: Any, matrices: list[torch.Tensor], **config: object) -> None:  # noqa: ANN401
    n = len(matrices[0])
    kernel[lambda meta: (n // meta["height"], n // meta["width"])](*matrices, n, **config)


def main() -> None:
    results = []
    for size in (1280, 2048):
        matrices = [torch.randn(size, size, device="cuda", dtype=torch.float16) for _ in range(3)]
        for config in CONFIGS:
            launch(product, matrices, **config.all_kwargs())
        for _, (label, timer) in itertools.product(range(ROUNDS), TIMERS.items()):
            tuner = triton.autotune(CONFIGS, key=["n"], do_bench=timer)(product)
            time.sleep(0.4)
            launch(tuner, matrices)
            results.append((size, label, tuner.bench_time, tuner.best_config, matrices))

    for size, rows in itertools.groupby(results, key=lambda row: row[0]):
        runs = list(rows)
        bodies = {each: functools.partial(launch, product, runs[0][4], **each.all_kwargs()) for each in CONFIGS}
        true_us = {each: profile(body, cold=True).median_us for each, body in bodies.items()}
        print(
            f"fp16 product of {size}: {len(CONFIGS)} configurations, {min(true_us.values()):.2f} to "
            f"{max(true_us.values()):.2f} us by the profiler"
        )
        seconds = {}
        for label in TIMERS:
            own = [row for row in runs if row[1] == label]
            seconds[label] = statistics.median(row[2] for row in own)
            print(f"  {label:9} {seconds[label]:.3f} s; its choices take", *(f"{true_us[row[3]]:.2f}" for row in own))
        theirs, ours = seconds.values()
        print(f"  {theirs / ours:.1f}x faster")


if __name__ == "__main__":
    main()
