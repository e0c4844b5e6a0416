"""The command line of ``cuda-events races``."""

import argparse
import dataclasses
from typing import Any

from .._command.arguments import file_name

_GPU_MEMORY_MIB = range(16, 16384 + 1)
_ALL = ["program", "replay", "merge"]


def _gpu_memory(text: str) -> int:
    if not text.isdecimal() or int(text) not in _GPU_MEMORY_MIB:
        limits = f"from {_GPU_MEMORY_MIB[0]} to {_GPU_MEMORY_MIB[-1]}"
        raise argparse.ArgumentTypeError(f"expected a whole number of MiB {limits}, not {text!r}")
    return int(text)


def _option(text: str, *, variable: str = "", sources: list[str], default: object = None, **form: object) -> Any:  # noqa: ANN401
    """A row of the table. `variable` tells the collector, `sources` says what may be checked with the option, and
    `form` is for argparse."""
    row = {"variable": variable, "sources": sources, "form": {"help": text, **form}}
    return dataclasses.field(default=default, metadata=row)


@dataclasses.dataclass(frozen=True)
class Options:
    """The table of options. A field's name gives its flag."""

    program: list[str]
    json: str | None = _option("also write the report to FILE as JSON", sources=_ALL, metavar="FILE", type=file_name)
    log: str | None = _option(
        "save the program's operations to FILE, for --replay",
        variable="CUDA_EVENTS_RACES_LOG",
        sources=["program"],
        metavar="FILE",
        type=file_name,
    )
    replay: str | None = _option(
        "check a saved log instead of a program, which needs no GPU", sources=["replay"], metavar="FILE", type=file_name
    )
    merge: list[str] | None = _option(  # noqa: RUF009
        "join the reports that --json wrote, as on the nodes of one job, instead of checking a program",
        sources=["merge"],
        metavar="FILE",
        nargs="+",
        type=file_name,
    )
    baseline: str | None = _option(
        "fail only on findings that are not in FILE, an earlier report of --json",
        sources=_ALL,
        metavar="FILE",
        type=file_name,
    )
    suppressions: str | None = _option(
        "hide the findings that match a line of FILE, such as the pair: line that a finding offers",
        variable="CUDA_EVENTS_RACES_KEEP_DISPLACED",
        sources=["program", "replay"],
        metavar="FILE",
        type=file_name,
    )
    allow_unchecked: bool = _option(
        "accept an incomplete check: the summary still says so, but the status stays the program's",
        variable="CUDA_EVENTS_RACES_ALLOW_UNCHECKED",
        sources=_ALL,
        default=False,
        action="store_true",
    )
    mark_all: bool = _option(
        "mark the bytes that every launch touches, instead of remembering what repeated launches do; this is slow",
        variable="CUDA_EVENTS_RACES_MARK_ALL",
        sources=["program"],
        default=False,
        action="store_true",
    )
    host_reads: str = _option(
        "which memory is watched for early accesses by the host: none, only the pages that a copy fills, or also "
        "shared pages and the managed and pinned memory of kernels (the default)",
        variable="CUDA_EVENTS_RACES_HOST_READS",
        sources=["program"],
        default="all",
        choices=["off", "pages", "all"],
    )
    gpu_memory: int | None = _option(
        "the GPU memory that the checker may use (default: 1024, or a sixteenth of the GPU's if that is less)",
        variable="CUDA_EVENTS_RACES_GPU_MEMORY",
        sources=["program"],
        metavar="MIB",
        type=_gpu_memory,
    )

    def variables(self) -> dict[str, str | None]:
        """The collector's environment variables. That of a switch or a file is 1, and None means unset."""
        variables: dict[str, str | None] = {}
        for row in _ROWS:
            if variable := row.metadata["variable"]:
                value = getattr(self, row.name)
                is_switch = value is True or row.metadata["form"].get("type") is file_name
                variables[variable] = ("1" if is_switch else str(value)) if value else None
        return variables


_ROWS = [row for row in dataclasses.fields(Options) if row.metadata]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def declare(parser: argparse.ArgumentParser) -> None:
    forms = "[OPTIONS] -- PROGRAM [ARGUMENT ...]", "[OPTIONS] --replay FILE", "[OPTIONS] --merge FILE [FILE ...]"
    parser.usage = "\n       ".join(f"%(prog)s {form}" for form in forms)
    parser.description = (
        "Run an unmodified CUDA program, and report the accesses to memory that no wait orders, whether or not they "
        "went wrong in this run. Child processes are checked too."
    )
    parser.epilog = (
        "The status is 66 if there is a race, 70 if the command itself failed, 2 for a bad option or file, 126 or 127 "
        "if the program cannot be run or found, and otherwise the program's own. If the check was incomplete, a "
        "status of 0 becomes 70."
    )
    for row in _ROWS:
        parser.add_argument(_flag(row.name), default=argparse.SUPPRESS, **row.metadata["form"])
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def convert(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> Options:
    """Exits with status 2 if the options do not fit together."""
    given = [row for row in _ROWS if row.name in parsed]
    options = Options(parsed.program, **{row.name: getattr(parsed, row.name) for row in given})
    source = "replay" if options.replay else "merge" if options.merge else "program"
    if source == "program" and not options.program:
        parser.error("name a program after --, a log with --replay, or reports with --merge")
    if source != "program" and options.program:
        parser.error(f"--{source} checks {'a log' if options.replay else 'reports'}, so it takes no program")
    for row in given:
        if row.name == "merge" and options.replay:
            parser.error("give either --replay or --merge")
        if source not in row.metadata["sources"]:
            parser.error(f"{_flag(row.name)} applies to a running program, not to --{source}")
    return options
