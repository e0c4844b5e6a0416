"""The ``cuda-events`` command."""

import argparse
import sys
from collections.abc import Sequence

from . import __version__
from ._races import options as races_options
from ._stalls import options as stalls_options
from ._timing import options as timing_options

_COMMANDS = {
    "races": ("find the missing waits in a CUDA program", races_options.declare),
    "stalls": ("find the waits that cost time, and what removing each would gain", stalls_options.declare),
    "bench": ("run a program several times, and save its measurements", timing_options.declare_bench),
    "report": ("show saved measurements as tables or a plot", timing_options.declare_report),
    "compare": ("tell whether a change has made kernels slower", timing_options.declare_compare),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cuda-events",
        description="Accurate CUDA kernel times, races between streams and needless waits, from Python and C++.",
        epilog="To time a kernel from Python: print(cuda_events.measure(lambda: layer(x)))",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, (purpose, declare) in _COMMANDS.items():
        declare(commands.add_parser(name, help=purpose, allow_abbrev=False))

    # What argparse does with "--" depends on Python's version, and a program must get its arguments as they are.
    words = list(sys.argv[1:] if arguments is None else arguments)
    takes_program = words[:1] not in (["report"], ["compare"])
    separator = words.index("--") if takes_program and "--" in words else len(words)
    parsed = parser.parse_args(words[:separator])
    if parsed.command is None:
        parser.print_help(sys.stderr)
        return 2
    chosen, rest = commands.choices[parsed.command], words[separator:]
    if takes_program:  # If the program's name came before "--", that word is one of its arguments.
        parsed.program = parsed.program + rest if parsed.program else rest[1:]

    # The commands are imported late, since --help and --version need none of them.
    if parsed.command == "races":
        options = races_options.convert(chosen, parsed)
        from ._races import command as races

        return races.run(options)
    if parsed.command == "stalls":
        stalls_options.check(chosen, parsed)
        from ._stalls import command as stalls

        return stalls.run(parsed)
    timing_options.check(chosen, parsed)
    from ._timing import command as timing

    return timing.run(parsed)
