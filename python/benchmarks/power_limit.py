"""How often each do_bench finds the best configuration of a product that runs at the GPU's power limit."""

import itertools
import statistics
import sys
import time

import torch
import triton
from autotuning import TIMERS, launch, product

SIZE = 8192
REST_SECONDS = 0.6
CONFIGS = [
    triton.Config({"height": height, "width": width, "depth": 64}, num_warps=8, num_stages=stages)
    for height, width, stages in ((128, 128, 4), (128, 256, 3), (128, 256, 4), (256, 128, 4))
]


def tune(label: str, order: tuple[triton.Config, ...], matrices: list[torch.Tensor]) -> tuple[list[float], float]:
    """The median of each of CONFIGS in microseconds, and the seconds that it all took."""
    tuner = triton.autotune(list(order), key=["n"], do_bench=TIMERS[label])(product)
    launch(tuner, matrices)
    return [1e3 * tuner.configs_timings[config][0] for config in CONFIGS], tuner.bench_time


def main() -> None:
    orders = list(itertools.permutations(CONFIGS))[:: int(sys.argv[1]) if sys.argv[1:] else 1]
    matrices = [torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(3)]
    for config in CONFIGS:
        launch(product, matrices, **config.all_kwargs())
    tunings: dict[tuple[str, str], list[tuple[list[float], float]]] = {}
    for state, order, label in itertools.product(("rested", "hot"), orders, TIMERS):
        time.sleep(REST_SECONDS if state == "rested" else 0)
        tunings.setdefault((state, label), []).append(tune(label, order, matrices))

    pooled = [
        statistics.median(each) for each in zip(*(times for runs in tunings.values() for times, _ in runs), strict=True)
    ]
    best = pooled.index(min(pooled))
    print(f"fp16 product of {SIZE}, in {len(orders)} orders; medians of all readings:", *(f"{t:.0f}" for t in pooled))
    print("GPU | Timer | Chose the best | Range of each configuration | Their standard deviations | Seconds")
    for (state, label), runs in tunings.items():
        right = sum(times[best] == min(times) for times, _ in runs)
        columns = list(zip(*(times for times, _ in runs), strict=True))
        ranges = " ".join(f"{max(each) / min(each) - 1:.1%}" for each in columns)
        deviations = " ".join(f"{statistics.stdev(each) / statistics.fmean(each):.1%}" for each in columns)
        seconds = statistics.median(seconds for _, seconds in runs)
        print(f"{state} | {label} | {right} | {ranges} | {deviations} | {seconds:.2f}")


if __name__ == "__main__":
    main()
