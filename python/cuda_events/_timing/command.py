"""Carries out ``cuda-events bench``, ``report`` and ``compare``."""

import argparse
import traceback

from .._command import status
from .._command.console import RED, STDERR, Console, Line
from .._command.outputs import refuse_overwriting
from . import compare, report, runs


def run(options: argparse.Namespace) -> int:
    try:
        with runs.interruptible():
            return {"bench": _bench, "report": report.run, "compare": compare.run}[options.command](options)
    except status.CommandError as error:
        Console(STDERR).write([Line(f"cuda-events {options.command}: error: {error}", RED)])
        return error.status
    except runs.Interrupted as interruption:
        return status.die_of(interruption.number)
    except Exception:  # Python's own status would be 1, which means "slower".
        traceback.print_exc()
        return status.INTERNAL_FAILURE


def _bench(options: argparse.Namespace) -> int:
    refuse_overwriting([("-o", options.output)], [], options.program)
    with runs.Series("the program", options.program, options.output) as series:
        while series.finished < options.runs:
            series.run(options.runs)
        for note in series.notes():
            runs.say(note)
        series.commit()
    return 0
