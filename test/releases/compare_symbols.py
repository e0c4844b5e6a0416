"""Fails if the linker could give code of one release a function of another that does something else.

usage: compare_symbols.py OBJECT OBJECT

The objects are one source, built on two releases. A function of ours that has the same mangled name in both must have
the same instructions. This also shows a change to the layout of a stable type, through its implicit members.
"""

import re
import subprocess
import sys

OURS = re.compile(r"_ZZ*N[KRO]*(11cuda_events|4cuda(3__4)?\d+(event|timed_event|stream|device_ref))")


def inline_functions(file):
    """The instructions of each inline function of ours, by mangled name. Each has a section of its own."""
    listing = subprocess.check_output(["objdump", "-dr", "--no-addresses", "--no-show-raw-insn", file], text=True)
    _, *parts = re.split(r"^Disassembly of section \.text\.?(?:unlikely\.)?(.*):$", listing, flags=re.MULTILINE)
    sections = zip(parts[::2], parts[1::2], strict=True)
    # Constants lie at other places in each object.
    return {name: re.sub(r"\.(rodata|L)\S*", "", body).strip() for name, body in sections if OURS.match(name)}


def main(*files):
    earlier, current = map(inline_functions, files)
    shared = earlier.keys() & current.keys()
    if not shared:
        return "the objects share no function, not even of the stable types, so the listing was misread"
    differing = "".join(f"  {name}\n" for name in sorted(shared) if earlier[name] != current[name])
    if not differing:
        return None
    demangled = subprocess.check_output(["c++filt"], input=differing, text=True)
    return f"These have changed. Raise CUDA_EVENTS_ABI_NAMESPACE, or undo the change to a stable type:\n{demangled}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
