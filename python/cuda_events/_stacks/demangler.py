"""A program that demangles each line of its input, and answers with an empty line if it cannot.

Back-references let a short name expand exponentially, and the C++ runtime's demangler has no limit and cannot be
interrupted. So it runs in this process, which a timer ends.
"""

import ctypes
import signal
import sys

_LONGEST_NAME = 1 << 16
# A name of the longest size takes about a millisecond, so the machine's speed changes no answer.
_CPU_SECONDS = 0.1


def main() -> None:
    runtime = ctypes.CDLL("libstdc++.so.6")
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGVTALRM})
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
        address = runtime.__cxa_demangle(line.rstrip(b"\n"), None, None, None)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        name = ctypes.string_at(address) if address else b""
        runtime.free(ctypes.c_void_p(address))
        sys.stdout.buffer.write(name + b"\n" if len(name) <= _LONGEST_NAME else b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
