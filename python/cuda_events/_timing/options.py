"""The command lines of ``cuda-events bench``, ``report`` and ``compare``."""

import argparse
import math
from pathlib import Path

DEFAULT_RUNS = 5
DEFAULT_MAX_RUNS = 20
DEFAULT_LOOP_THRESHOLD = 0.25

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> None:
    """Completes the options. Exits with status 2 if they do not fit together."""
    {"bench": _check_bench, "report": _check_report, "compare": _check_compare}[parsed.command](parser, parsed)


def declare_bench(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--runs N] -o FILE -- PROGRAM [ARGUMENT ...]"
    parser.description = (
        "Run a program several times, and save every result of measure, compare or rank that has a name."
    )
    parser.epilog = (
        "The status is the program's own if a run fails, 2 for a bad option or file or if nothing with a name was "
        "measured, and 126 or 127 if the program cannot be run or found. An earlier result file is "
        "replaced only when every run has finished."
    )
    add = parser.add_argument
    add("--runs", metavar="N", type=_count, default=DEFAULT_RUNS, help="how often to run it (default: %(default)s)")
    add("-o", "--output", metavar="FILE", type=_text, required=True, help="the result file to write")
    add("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _check_bench(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> None:
    if not parsed.program:
        parser.error("name a program after --")


def declare_report(parser: argparse.ArgumentParser) -> None:
    parser.description = "Show result files as tables by parameters, convert them, or plot them."
    add = parser.add_argument
    add(
        "files",
        metavar="FILE",
        nargs="+",
        type=_text,
        help="a result file, from bench, CUDA_EVENTS_RESULTS or write_json",
    )
    add(
        "--format",
        choices=["table", "markdown", "csv", "google-benchmark"],
        help="what to print (default: table, or nothing with --plot)",
    )
    add(
        "--filter", metavar="TEXT", action="append", default=[], help="only cases whose label contains TEXT; may repeat"
    )
    add(
        "--variant",
        metavar="PARAMETER",
        help='the parameter whose best value is wanted, or "name" (default: "variant")',
    )
    add("--plot", metavar="IMAGE", type=_image, help=f"draw a plot to a file that ends in {', '.join(_PLOT_SUFFIXES)}")
    add("-x", "--x", metavar="PARAMETER", help="what to plot against (default: the only numeric one that varies)")
    add("-y", "--y", choices=["time", "loop", "bandwidth", "flops", "items"], help="what to plot (default: time)")


def _check_report(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> None:
    if not parsed.plot and (parsed.x is not None or parsed.y):
        parser.error("-x and -y apply to --plot")


def declare_compare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] OLD NEW\n       %(prog)s [OPTIONS] --run 'OLD COMMAND' 'NEW COMMAND'"
    parser.description = (
        "Tell which cases have become slower or faster, from two result files or by running two commands."
    )
    parser.epilog = (
        "The status is 0 if every case of OLD was compared and none is shown slower, 1 if a case is slower or has a "
        "new failure, 2 for bad input, a command that fails or nothing to compare, and 3 if a case of OLD is missing "
        "or disqualified, or with --strict undecided."
    )
    add = parser.add_argument
    add("old", metavar="OLD", type=_text, help="the results before the change")
    add("new", metavar="NEW", type=_text, help="the results after it")
    add("--threshold", metavar="PERCENT", type=_percent, default=0.02, help="ignore smaller changes (default: 2%%)")
    add(
        "--loop-threshold",
        metavar="PERCENT",
        type=_percent,
        default=DEFAULT_LOOP_THRESHOLD,
        help=f"the same for a loop's time, which includes the host's (default: {100 * DEFAULT_LOOP_THRESHOLD:g}%%)",
    )
    add("--strict", action="store_true", help="also fail if a case is undecided")
    add("--allow-missing", action="store_true", help="pass even if a case of OLD is missing or disqualified")
    add("--force", action="store_true", help="compare even if the GPU models differ")
    add("--format", choices=["table", "markdown"], default="table", help="what to print (default: %(default)s)")
    add = parser.add_argument_group("running the two sides").add_argument
    add("--run", action="store_true", help="take OLD and NEW as shell commands, and run them in turns")
    add("--runs", metavar="N", type=_count, help=f"the runs of each before the first verdict (default: {DEFAULT_RUNS})")
    add(
        "--max-runs",
        metavar="N",
        type=_count,
        help=f"double the runs up to N while a case is undecided (default: {DEFAULT_MAX_RUNS}, or --runs if more)",
    )
    add("--save-old", metavar="FILE", type=_text, help="keep the results of OLD")
    add("--save-new", metavar="FILE", type=_text, help="keep the results of NEW")


def _check_compare(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> None:
    for name in ("runs", "max_runs", "save_old", "save_new"):
        if getattr(parsed, name) and not parsed.run:
            parser.error(f"--{name.replace('_', '-')} applies to --run")
    parsed.loop_threshold = max(parsed.loop_threshold, parsed.threshold)
    parsed.runs = parsed.runs or min(DEFAULT_RUNS, parsed.max_runs or DEFAULT_RUNS)
    parsed.max_runs = parsed.max_runs or max(DEFAULT_MAX_RUNS, parsed.runs)
    if parsed.max_runs < parsed.runs:
        parser.error("--max-runs must not be less than --runs")
    if parsed.runs == 1 < parsed.max_runs:
        parser.error("one run a side has no known error rate: give --runs 2 or more, or --max-runs 1 as well")


def _text(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _percent(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a percentage such as 2 or 0.5%, not {text!r}")
    if 0 < number < 1 and not text.endswith("%"):
        raise argparse.ArgumentTypeError(f"{text} is ambiguous: write {number:g}% or {100 * number:g}%")
    return number / 100


def _image(text: str) -> str:
    if Path(text).suffix.lower() not in _PLOT_SUFFIXES:
        raise argparse.ArgumentTypeError(f"the name must end in one of {', '.join(_PLOT_SUFFIXES)}")
    return text
