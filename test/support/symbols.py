"""Mangled names, for the checks that compare compiled code."""

import re
import subprocess

# A function of the extensions or of our core.
OURS = re.compile(r"_ZZ*N[KRO]*(11cuda_events|4cuda(3__4)?\d+(event|timed_event|stream|device_ref))")


def demangle(text):
    return subprocess.check_output(["c++filt"], input=text, text=True)
