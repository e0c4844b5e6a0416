"""Measures the Python package beside its peers, on a GPU. It needs nvcc, PyTorch, Triton, CuPy and cuda-bench."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

# Each is a process of its own, since a profiler or a peer leaves the GPU's timing changed.
SECTIONS = ("beside_cxx", "errors", "loops", "autotuning", "power_limit", "overheads")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run this section; may repeat")
    sections = parser.parse_args().only or SECTIONS
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    failed = False
    for section in sections:
        print(f"\n== {section}", flush=True)
        failed |= (
            subprocess.run([sys.executable, Path(__file__).with_name(f"{section}.py")], check=False).returncode != 0
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
