"""Fails if a released header has gone, or no longer provides a public name or an overload that it did.

usage: compare_headers.py RELEASED_INCLUDE TODAYS_INCLUDE CLANG [FLAG...]
"""

import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INLINE_NAMESPACE = re.compile(r"::(v\d+|__\d+|\w+_(traced|untraced|quiet))\b")
# Not the namespaces, which are listed each time that they are opened.
PUBLIC = re.compile(r"(cuda|cuda_events(::kokkos)?)::(?!(detail|kokkos|std)$)([a-zA-Z]\w*|operator\W+)")


def declarations(include, header, clang):
    """How often each public name is declared at namespace scope."""
    listing = ["-fsyntax-only", "-Xclang", "-ast-list", "-Xclang", "-skip-function-bodies"]
    command = [*clang, "-std=c++17", "-w", "-I", include, *listing, "-include", header, "-x", "c++", os.devnull]
    lines = INLINE_NAMESPACE.sub("", subprocess.check_output(command, text=True)).splitlines()
    return Counter(filter(PUBLIC.fullmatch, lines))


def main(released, today, *clang):
    def problems_of(header):
        if not Path(today, header).exists():
            return [f"<{header}> has gone"]
        if header == "cuda_events/sender.h":  # Only nvcc can parse it. The released examples use its one function.
            return []
        before = declarations(released, header, clang)
        if not before and header != "cuda_events/version.h" and header.startswith("cuda_events/"):
            return [f"<{header}>: clang listed none of its names"]
        return [f"<{header}> no longer provides {name}" for name in before - declarations(today, header, clang)]

    headers = sorted(str(path.relative_to(released)) for path in Path(released).glob("*/*") if path.is_file())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return "\n".join(problem for problems in pool.map(problems_of, headers) for problem in problems) or None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
