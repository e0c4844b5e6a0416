"""The ``cuda-events`` command."""

import argparse
import sys
from collections.abc import Sequence

from . import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cuda-events",
        description="Accurate CUDA kernel times, from Python and C++.",
        epilog="To time a kernel from Python: print(cuda_events.measure(lambda: layer(x)))",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    return 2
