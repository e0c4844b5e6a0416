"""Times the workloads with nvbench's cuda-bench, which owns its process and takes its options from the command line."""

import sys
from collections.abc import Callable

import torch
from cuda import bench
from workloads import workloads


def register(name: str, body: Callable[[], object]) -> None:
    def benchmark(state: bench.State) -> None:
        with torch.cuda.stream(torch.cuda.ExternalStream(state.get_stream().addressof())):
            body()
            torch.cuda.synchronize()
            state.exec(lambda _: body(), batched=False)

    bench.register(benchmark).set_name(name)


for workload in workloads().items():
    register(*workload)
bench.run_all_benchmarks(sys.argv)
