"""The command line of the modules that hold Python cases. From this folder:

    python -m MODULE --list
    python -m MODULE racy|mended|correct [--pause MS] NAME...

Starting a framework takes seconds, so one process runs many cases, and prints a line for each.
"""

import argparse
import math
import os
import sys
import time
import traceback
from contextlib import nullcontext

import corpus_ranks

LISTING = "--list" in sys.argv
"""Whether the module may leave out its imports."""

READ_AFTER_WRITE = "read after write"
WRITE_AFTER_READ = "write after read"
WRITE_AFTER_WRITE = "write after write"
USE_AFTER_FREE = "use after free"

# The settings of PyTorch's allocator, which corpus_cases.py turns into PYTORCH_CUDA_ALLOC_CONF.
CACHING_ALLOCATORS = ("native", "expandable")
ASYNC_ALLOCATOR = ("async",)
ALL_ALLOCATORS = CACHING_ALLOCATORS + ASYNC_ALLOCATOR

REPEAT_SECONDS = 2

_cases = {}
_arguments = argparse.Namespace(pause=0)


class SkippedError(Exception):
    """This machine cannot run the case."""


def pair(hazard, *, name=None, paused=False, possible=False, allocators=()):
    """Registers a function that takes `mended`, and returns whether its results are right.

    The lines that the report must name end in a comment with its name. If `paused`, it is run with several pauses.
    It is run under each of the `allocators`, in a process with that setting. If `possible`, the race must be reported
    as a possible one, except under the "async" allocator, whose frees the driver sees.
    """
    return _register(name, hazard, ["paused"] * paused + ["possible"] * possible + list(allocators))


def program(*, alone=False, allocators=()):
    """Registers a correct program, which asserts its results. If `alone`, it gets a process of its own."""
    return _register(None, "", ["alone"] * alone + list(allocators))


def _register(name, hazard, traits):
    def register(function):
        _cases[name or function.__name__] = (function, hazard, traits)
        return function

    return register


def pause():
    time.sleep(_arguments.pause / 1000)


def _synchronize():
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _rounds(least):
    """Yields for each run of a case whether it is the last. Those of CORPUS_REPEATS end after CORPUS_REPEAT_SECONDS."""
    seconds = float(os.getenv("CORPUS_REPEAT_SECONDS", REPEAT_SECONDS))
    repeats, end = max(int(os.getenv("CORPUS_REPEATS", "0")), least), time.monotonic() + seconds
    if "RANK" in os.environ:  # The ranks must agree, so they count six rounds for a second.
        repeats, end = int(min(repeats, max(6 * seconds, least))), math.inf
    for done in range(repeats):
        if done >= max(least, 8 * (not _arguments.pause)) and time.monotonic() > end:
            break
        yield False
    yield True


def _run_pair(function, mended):
    # A library's first call may synchronise and so hide the race. The twin runs first to get that over with.
    is_right = True
    for is_last in _rounds(least=1):
        is_right &= function(mended or not is_last)
        _synchronize()
    assert is_right or not mended, "the results are wrong"


def _run(name, variant):
    """Returns what run_corpus.py reads: "ok", "skipped" or the exception."""
    function = _cases[name][0]
    try:
        try:
            if variant == "correct":
                for _ in _rounds(least=0):
                    function()
                    _synchronize()
            else:
                _run_pair(function, mended=variant == "mended")
        finally:
            _synchronize()
    except SkippedError:
        return "skipped"
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return "ok"


def main(*, two_ranks=False):
    """With `two_ranks`, the module must be started by corpus_ranks.py."""
    if LISTING:
        for name, (_, hazard, traits) in _cases.items():
            print(name, hazard, " ".join(traits + ["ranks"] * two_ranks), sep="\t")
        return
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("variant", choices=["racy", "mended", "correct"])
    parser.add_argument("--pause", type=int, metavar="MS")
    parser.add_argument("names", nargs="+", choices=_cases, metavar="NAME")
    parser.parse_args(namespace=_arguments)
    with corpus_ranks.process_group() if two_ranks else nullcontext():
        for name in _arguments.names:
            # One system call, so that the ranks' lines do not mix.
            os.write(1, f"\ncase {name}: {_run(name, _arguments.variant)}\n".encode())
