"""Each timer's error against the profiler's span of the work, for the same cache state."""

import importlib.util
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cupyx.profiler import benchmark
from profiled import profile
from triton import testing
from workloads import workloads

import cuda_events

Body = Callable[[], object]
WARM: dict[str, Callable[[Body], float]] = {
    "measure": lambda body: cuda_events.measure(body).median_us,
    "do_bench_cudagraph": lambda body: 1e3 * testing.do_bench_cudagraph(body, return_mode="median"),
    "cupyx benchmark": lambda body: 1e6 * statistics.median(benchmark(body, n_repeat=200, name="body").gpu_times[0]),
}
COLD: dict[str, Callable[[Body], float]] = {
    "measure": lambda body: cuda_events.measure(body, cold_cache=True).median_us,
    "our do_bench": lambda body: 1e3 * cuda_events.do_bench(body, return_mode="median"),
    "Triton's do_bench": lambda body: 1e3 * testing.do_bench(body, return_mode="median"),
}


def rested(timer: Callable[[Body], float], body: Body) -> float:
    time.sleep(0.4)  # No timer pays for the clock that the one before it has left.
    return timer(body)


def nvbench_us() -> dict[str, float]:
    if importlib.util.find_spec("cuda.bench") is None:
        print("skipped nvbench: cuda-bench is not installed")
        return {}
    from cuda.bench.results import BenchmarkResult

    with tempfile.TemporaryDirectory() as folder:
        options = ["--timeout", "1", "--quiet", "--jsonbin", f"{folder}/times.json"]
        subprocess.run([sys.executable, Path(__file__).with_name("with_nvbench.py"), *options], check=True)
        results = BenchmarkResult.from_json(f"{folder}/times.json")
        return {name: 1e6 * statistics.median(each[0].samples) for name, each in results.items()}


def main() -> None:
    nvbench = nvbench_us()
    bodies = workloads()
    # All timing comes first, since the profiler disturbs events for the rest of the process.
    times = {
        (cold, name): {label: rested(timer, body) for label, timer in (COLD if cold else WARM).items()}
        for cold in (False, True)
        for name, body in bodies.items()
    }
    for name, time_us in nvbench.items():
        times[True, name]["cuda-bench"] = time_us
    time.sleep(0.4)
    for (cold, name), row in times.items():
        if name == next(iter(bodies)):
            heading = f"{'cold' if cold else 'warm'} cache, in us"
            print(f"\n{heading:18} operations blocks  kernels     span", *(f"{label:>19}" for label in row))
        reference = profile(bodies[name], cold=cold)
        errors = (f"{time_us - reference.median_us:+19.2f}" for time_us in row.values())
        shape = f"{reference.operations:10} {reference.most_blocks:6}"
        print(f"{name:18} {shape} {reference.kernels_us:8.2f} {reference.median_us:8.2f}", *errors)


if __name__ == "__main__":
    main()
