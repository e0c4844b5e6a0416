"""The command line of ``cuda-events races``."""

import argparse
from typing import NamedTuple

_GPU_MEMORY_MIB = range(16, 16384 + 1)


class Options(NamedTuple):
    program: list[str]
    replay: str | None
    json: str | None
    log: str | None
    suppressions: str | None
    host_reads: str
    gpu_memory: int | None


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [OPTIONS] -- PROGRAM [ARGUMENT ...]\n"
        "       %(prog)s --replay FILE [--json FILE] [--suppressions FILE]"
    )
    parser.description = (
        "Run an unmodified CUDA program, and report the accesses to memory that no wait orders, whether or not they "
        "went wrong in this run. Child processes are checked too."
    )
    parser.epilog = (
        "The status is 66 if there is a race, 70 if the checker could not attach or failed, 2 for a bad option or "
        "file, 126 or 127 if the program cannot be run or found, and otherwise the program's own."
    )
    add = parser.add_argument
    add("--json", metavar="FILE", type=_file, help="also write the report to FILE as JSON")
    add("--log", metavar="FILE", type=_file, help="save the program's operations to FILE, for --replay")
    add("--replay", metavar="FILE", type=_file, help="check a saved log instead of a program, which needs no GPU")
    add(
        "--suppressions",
        metavar="FILE",
        type=_file,
        help="hide the findings that match a line of FILE, which is kernel:PATTERN or frame:PATTERN",
    )
    add(
        "--host-reads",
        choices=["off", "pages", "all"],
        help="which downloads are watched for early reads by the host: none, the pages that a download fills "
        "(the default), or also the pages that it shares with other data",
    )
    add(
        "--gpu-memory",
        metavar="MIB",
        type=_gpu_memory,
        help="the GPU memory that the checker may use (default: 1024, or a sixteenth of the GPU's if that is less)",
    )
    add("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def convert(parser: argparse.ArgumentParser, parsed: argparse.Namespace) -> Options:
    """Exits with status 2 if the options do not fit together."""
    if parsed.replay is None and not parsed.program:
        parser.error("name a program after --, or a log with --replay")
    if parsed.replay is not None:
        if parsed.program:
            parser.error("--replay checks a log, so it takes no program")
        for name in ("log", "host_reads", "gpu_memory"):
            if getattr(parsed, name) is not None:
                parser.error(f"--{name.replace('_', '-')} applies to a running program, not to --replay")
    return Options(
        program=parsed.program,
        replay=parsed.replay,
        json=parsed.json,
        log=parsed.log,
        suppressions=parsed.suppressions,
        host_reads=parsed.host_reads or "pages",
        gpu_memory=parsed.gpu_memory,
    )


def _file(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the file's name is empty")
    return text


def _gpu_memory(text: str) -> int:
    if not text.isdecimal() or int(text) not in _GPU_MEMORY_MIB:
        limits = f"from {_GPU_MEMORY_MIB[0]} to {_GPU_MEMORY_MIB[-1]}"
        raise argparse.ArgumentTypeError(f"expected a whole number of MiB {limits}, not {text!r}")
    return int(text)
