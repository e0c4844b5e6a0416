"""Fails if a core header of ours declares a name in cuda:: that the same header of CCCL 3.1 lacks.

usage: compare_names.py CLANG OUR_FLAG... -- REFERENCE_FLAG...
"""

import re
import subprocess
import sys

from header_tests import public_headers


def names(clang, flags, header):
    command = [clang, "-std=c++17", *flags, "-w", "-fsyntax-only", "-Xclang", "-ast-list", "-x", "c++", "-"]
    listing = subprocess.check_output(command, input=f"#include <{header}>\n", text=True)
    found = {re.sub(r"::__(\d+|version_bump\w+)\b", "", name) for name in listing.splitlines()}
    # Not offered: libcu++'s standard library, reserved names, private data (which ends in an underscore).
    # Destructors are there whether they are declared or not.
    return {name for name in found if name.startswith("cuda::") and not re.search(r"^cuda::std\b|::_|_$|[(~]", name)}


def is_visible(clang, flags, header, name):
    """False for a class that only a friend declaration has named, which look-up does not find."""
    command = [clang, "-std=c++17", *flags, "-fsyntax-only", "-x", "c++", "-"]
    probe = f"#include <{header}>\nusing {name};\n"
    errors = subprocess.run(command, input=probe, capture_output=True, text=True, check=False).stderr
    return "no member named" not in errors


def main(clang, *flags):
    split = flags.index("--")
    problems = []
    for header in (name for name in public_headers() if name.startswith("cuda/")):
        ours = names(clang, flags[:split], header)
        if "cuda::device_ref::get" not in ours:
            problems.append(f"<{header}>: clang listed none of the core")
        extra = ours - names(clang, flags[split + 1 :], header)
        extra = {name for name in extra if is_visible(clang, flags[:split], header, name)}
        problems += [f"<{header}> offers {name}, which CCCL 3.1 does not" for name in sorted(extra)]
    return "\n".join(problems) or None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
