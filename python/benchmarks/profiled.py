"""The reference: GPU times from CUPTI's activity records, through PyTorch's profiler."""

import itertools
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

RUNS = 40
PAUSE_CYCLES = 4_000_000


class Profile(NamedTuple):
    median_us: float
    """From the start of a run's first operation to the end of its last."""
    kernels_us: float
    """The sum of its kernels."""
    operations: int
    most_blocks: int


def _operations(work: Callable[[], object]) -> list[dict[str, Any]]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profiler:
        work()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    on_gpu = (each for each in events if each.get("cat") in ("kernel", "gpu_memset", "gpu_memcpy"))
    return sorted(on_gpu, key=lambda each: each["ts"])


def profile(body: Callable[[], object], *, cold: bool) -> Profile:
    """Each run follows one thread's spin of 2 ms, which rests the GPU and lets the host get ahead.

    A cold cache comes from reading 256 MiB between the two.
    """
    other = torch.zeros(2**26, device="cuda", dtype=torch.int32)
    count = len(_operations(body))

    def work() -> None:
        for _ in range(RUNS):
            torch.cuda._sleep(PAUSE_CYCLES)
            if cold:
                other.max()
            body()
            torch.cuda.synchronize()

    groups = itertools.groupby(_operations(work), key=lambda each: "spin_kernel" in each["name"])
    runs = [list(group)[-count:] for is_pause, group in groups if not is_pause]
    return Profile(
        statistics.median(run[-1]["ts"] - run[0]["ts"] + run[-1]["dur"] for run in runs),
        statistics.median(sum(each["dur"] for each in run if each["cat"] == "kernel") for run in runs),
        count,
        max(math.prod(each["args"].get("grid", [0])) for each in runs[0]),
    )
