"""What PyTorch's own tools say about the waits of some loops of python_loops.py."""

import warnings
from collections import Counter

import torch
from python_loops import LOOPS, Step, time_steps
from torch.profiler import ProfilerActivity, profile

NAMES = "gpu_bound", "host_work", "layer_checks", "launch_bound_checks", "training"
STEPS = 30


def warned_lines(step: Step) -> Counter[int]:
    torch.cuda.set_sync_debug_mode("warn")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        step(set())
    torch.cuda.set_sync_debug_mode("default")
    return Counter(each.lineno for each in caught)


def blocked_share(step: Step) -> float:
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        time_steps(step, set(), STEPS)
    waits = [each.time_range for each in profiler.events() if each.name in ("cudaStreamSynchronize", "cudaMemcpyAsync")]
    later = sorted(waits, key=lambda each: each.start)[len(waits) // 2 :]  # The profiler is slow to start.
    return float(sum(each.elapsed_us() for each in later[1:]) / (later[-1].end - later[0].end))


def main() -> None:
    for name in NAMES:
        step = LOOPS[name]()
        time_steps(step, set(), 3)
        lines = warned_lines(step)
        print(
            f"{name}: set_sync_debug_mode warns {lines.total()} times a step at {len(lines)} lines; "
            f"torch.profiler shows the host waiting for {blocked_share(step):.0%} of the time"
        )


if __name__ == "__main__":
    main()
