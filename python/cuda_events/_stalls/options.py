"""The command line of ``cuda-events stalls``."""

import argparse

from .._command.arguments import file_name


def _percentage(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = -1
    if not 0 < value < 100:
        raise argparse.ArgumentTypeError(f"expected a percentage above 0 and below 100, not {text!r}")
    return value


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- PROGRAM [ARGUMENT ...]\n       %(prog)s [OPTIONS] --replay FILE"
    parser.description = (
        "Run an unmodified CUDA program, find each line at which the host waits for the GPU, and predict how much time "
        "removing its waits would save. Child processes are reported too, each by itself."
    )
    parser.epilog = (
        "The status is the program's own, unless that is 0. Then it is 1 if a wait costs more than --fail-above "
        "allows, and 70 if the waits could not be judged. It is 2 for a bad option or file, and 126 or 127 if the "
        "program cannot be run or found."
    )
    parser.add_argument(
        "--fail-above", type=_percentage, metavar="PERCENT", help="fail if a row's waits cost more of the steady time"
    )
    for flag, text in {
        "--suppressions": "leave out the waits whose stack matches a stall: or frame: line of FILE",
        "--json": "also write the report to FILE as JSON",
        "--trace": "write a timeline for Perfetto to FILE, in which each idle gap of the GPU names its cause",
        "--log": "save the program's calls and work to FILE, for --replay",
        "--replay": "judge a saved log instead of a program, which needs no GPU",
    }.items():
        parser.add_argument(flag, type=file_name, metavar="FILE", help=text)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def check(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Exits with status 2 if the options do not fit together."""
    if not options.replay and not options.program:
        parser.error("name a program after --, or a log with --replay")
    if options.replay and options.program:
        parser.error("--replay judges a log, so it takes no program")
    if options.replay and options.log:
        parser.error("--log applies to a running program, not to --replay")
