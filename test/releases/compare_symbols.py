"""Fails if the linker could give code of one release a function of another that does something else.

usage: compare_symbols.py OBJECT OBJECT

The objects are one source, built on two releases. A function of ours that has the same mangled name in both must have
the same instructions. This also shows a change to the layout of a stable type, through its implicit members.
"""

import re
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))

from symbols import OURS, demangle


def inline_functions(file):
    """The mangled names of the inline functions of ours. Each has a section of its own."""
    listing = subprocess.check_output(["readelf", "--section-headers", "--wide", file], text=True)
    return set(filter(OURS.match, re.findall(r" \.text\.(\S+)", listing)))


def instructions(file, names):
    command = ["objdump", "-dr", "--no-addresses", "--no-show-raw-insn", *(f"-j.text.{name}" for name in names), file]
    listing = subprocess.check_output(command, text=True)
    _, *parts = re.split(r"^Disassembly of section \.text\.(.*):$", listing, flags=re.MULTILINE)
    # Constants lie at other places in each object.
    return {
        name: re.sub(r"\.(rodata|L)\S*", "", body).strip() for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def main(*files):
    shared = set.intersection(*map(inline_functions, files))
    if not shared:
        return "the objects share no function, not even of the stable types, so the listing was misread"
    earlier, current = (instructions(file, shared) for file in files)
    differing = "".join(f"  {name}\n" for name in sorted(shared) if earlier[name] != current[name])
    if not differing:
        return None
    advice = "Raise CUDA_EVENTS_ABI_NAMESPACE, or undo the change to a stable type"
    return f"These have changed. {advice}:\n{demangle(differing)}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
