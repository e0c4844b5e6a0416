"""Adds the times of Triton's do_bench and do_bench_cudagraph to the JSON that bench_accuracy wrote."""

import argparse
import ctypes
import functools
import json
from pathlib import Path

import torch
from triton import testing


def launch(workloads: ctypes.CDLL, index: int) -> None:
    workloads.workload_launch(index, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libaccuracy_workloads.so")
    parser.add_argument("results", type=Path, help="the JSON file, which is rewritten")
    options = parser.parse_args()

    workloads = ctypes.CDLL(str(options.library.resolve()))
    results = json.loads(options.results.read_text())
    for row in results["rows"]:
        if not row["one_kernel"]:
            continue
        # do_bench always overwrites the cache, and do_bench_cudagraph never does.
        timer = testing.do_bench if row["cold"] else testing.do_bench_cudagraph
        milliseconds = timer(functools.partial(launch, workloads, row["workload"]), return_mode="median")
        row["triton_ns"] = round(milliseconds * 1e6)
        print(f"{row['name']:20} {timer.__name__:20} error {(row['triton_ns'] - row['cupti_ns']) / 1000:7.2f} us")
    options.results.write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    main()
