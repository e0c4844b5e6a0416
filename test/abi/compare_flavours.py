"""Fails if link order could pick the behaviour of a function of ours.

usage: compare_flavours.py COMPILER [FLAG...]

Compiles one file to assembly in each flavour. The linker keeps one copy of a weak function, so one that has the same
name in two flavours must do the same in both: it may not call anything whose name carries the flavour, nor throw, nor
differ in any other way.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

# A function of the extensions or of our core.
OURS = re.compile(r"_ZZ*N[KRO]*(11cuda_events|4cuda(3__4)?\d+(event|timed_event|stream|device_ref))")
SAME_CODE = ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DCUDA_EVENTS_DISABLE_TRACING")
NO_EXCEPTIONS = ("-fno-exceptions",)  # This changes the clean-up code of any function, harmlessly.
FLAVOURED = re.compile(r"\w*_(?:legacy|ptds)_(?:throw|abort)_(?:traced|untraced)\w*|__cxa_(?:throw|begin_catch)\b")


def weak_functions(compiler, *flags):
    """The instructions of each weak function of ours, by mangled name."""
    command = [*compiler, *flags, "-O0", "-fkeep-inline-functions", "-Wno-psabi", "-S", "-o-"]
    assembly = subprocess.check_output(command, text=True)
    weak = set(re.findall(r"^\t\.weak\t(\S+)", assembly, re.MULTILINE))
    bodies = re.findall(r"^(\w+):\n\.LFB\d+:\n(.*?)\t\.cfi_endproc", assembly, re.MULTILINE | re.DOTALL)
    return {name: re.sub(r"\.L\w+", ".L", body) for name, body in bodies if name in weak and OURS.match(name)}


def main(*compiler):
    with ThreadPoolExecutor() as pool:
        base, *others = pool.map(lambda flags: weak_functions(compiler, *flags), [(), SAME_CODE, NO_EXCEPTIONS])
    if not any(FLAVOURED.search(name) for name in base):
        return "found no function that carries a flavour, so the assembly was misread"

    faults = {}
    for flags, other in zip((SAME_CODE, NO_EXCEPTIONS), others, strict=True):
        for name in base.keys() & other.keys():
            if used := FLAVOURED.search(base[name]):
                faults[name] = f"uses {used[0]}"
            elif flags == SAME_CODE and base[name] != other[name]:
                faults[name] = f"differs under {' '.join(flags)}"
    if not faults:
        return None
    text = "".join(f"{name}\n    {reason}\n" for name, reason in sorted(faults.items()))
    demangled = subprocess.check_output(["c++filt"], input=text, text=True)
    return f"These need CUDA_EVENTS_ABI, or a place after CUDA_EVENTS_BEGIN_FUNCTIONS:\n{demangled}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
