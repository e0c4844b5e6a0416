"""The host time of a stopwatch region, and of the import."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

import cuda_events

BATCH = 200  # It fits the launch queue.
watch = cuda_events.Stopwatch()
Pair = tuple[torch.cuda.Event, torch.cuda.Event]
torch.cuda.init()


def new_pairs() -> list[Pair]:
    return [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(BATCH)]


def regions() -> None:
    for _ in range(BATCH):
        with watch.time("region"):
            pass
    watch.sync()


def events(pairs: list[Pair], stream: torch.cuda.Stream | None = None) -> None:
    for start, end in pairs:
        start.record(stream)
        end.record(stream)
    torch.cuda.synchronize()
    for start, end in pairs:
        start.elapsed_time(end)


def regions_on_a_given_stream() -> None:
    stream = torch.cuda.current_stream()
    for _ in range(BATCH):
        with watch.time("region", stream):
            pass
    watch.sync()


def microseconds(batch: Callable[[], None]) -> float:
    start = time.perf_counter()
    batch()
    return 1e6 * (time.perf_counter() - start) / BATCH


reused = new_pairs()
cases: dict[str, Callable[[], None]] = {
    "a Stopwatch region": regions,
    "two new torch.cuda.Events, their records and elapsed_time": lambda: events(new_pairs()),
    "the same with reused events": lambda: events(reused),
    "a Stopwatch region, given the stream": regions_on_a_given_stream,
    "new events, given the stream": lambda: events(new_pairs(), torch.cuda.current_stream()),
    "reused events, given the stream": lambda: events(reused, torch.cuda.current_stream()),
}
rounds = [[microseconds(batch) for batch in cases.values()] for _ in range(100)]
for name, times in zip(cases, zip(*rounds, strict=True), strict=True):
    print(f"{statistics.median(times):6.2f} us  {name}")

program = "import time; start = time.perf_counter(); import cuda_events; print(time.perf_counter() - start)"
imports = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(15)]
print(f"{1e3 * statistics.median(imports):6.2f} ms  import cuda_events")
