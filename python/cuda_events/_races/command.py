"""Carries out ``cuda-events races``."""

import contextlib
import signal
from pathlib import Path

from .._command import outputs, status
from .._command.console import RED, STDERR, STDOUT, Console, Line
from .._command.outputs import OutputFile
from .._command.status import CommandError
from . import environment, json_report, program, report, suppressions
from .options import Options
from .results import Results
from .summary import summarise

_POLL_SECONDS = 0.02
_PROTECTION_HINT = (
    'If the program fails only under the checker, with SIGSEGV or "Bad address", it probably used pinned memory '
    "before a copy had ended. --host-reads=off lets it run."
)


def run(options: Options) -> int:
    try:
        with contextlib.ExitStack() as cleanup:
            outputs.refuse_overwriting(
                [("--json", options.json), ("--log", options.log)],
                [("--replay", options.replay), ("--suppressions", options.suppressions)],
                options.program,
            )
            results = Results(suppressions.load(options.suppressions))
            json = _open(options.json, cleanup)
            if json:
                json.check_replaceable()
            if options.replay:
                own_status = _check_log(options.replay, results, json)
            else:
                own_status = _check_program(options, results, json, cleanup)
    except CommandError as error:
        Console(STDERR).write([Line(f"cuda-events races: error: {error}", RED)])
        return error.status
    except KeyboardInterrupt:
        return status.die_of(signal.SIGINT)
    if results.has_race:
        return status.RACE
    if results.errors:
        return status.INTERNAL_FAILURE
    return own_status if own_status >= 0 else status.die_of(-own_status)


def _open(name: str | None, cleanup: contextlib.ExitStack) -> OutputFile | None:
    return cleanup.enter_context(contextlib.closing(OutputFile(name))) if name else None


def _check_program(options: Options, results: Results, json: OutputFile | None, cleanup: contextlib.ExitStack) -> int:
    from .monitor import Monitor  # A replay needs no debug information.

    log = _open(options.log, cleanup)
    temporary = outputs.temporary_folder("races", status.INTERNAL_FAILURE)
    folder = Path(cleanup.enter_context(temporary)).absolute()
    console = Console(STDERR)
    with program.running(options.program, environment.for_program(options, folder)) as running:
        monitor = Monitor(folder, results, console, json, log)
        while (own_status := running.wait(_POLL_SECONDS)) is None:
            monitor.poll()
        monitor.finish()
        if own_status < 0:
            cause = f"signal {-own_status} ({signal.strsignal(-own_status)})"
            console.write([Line(f"cuda-events races: the program was ended by {cause}")])
        console.write(summarise(results))
        if own_status != 0 and results.checked["host_transfers"] and not results.has_race:
            console.write([Line(f"  {_PROTECTION_HINT}")])
        temporary.cleanup()
    return own_status


def _check_log(path: str, results: Results, json: OutputFile | None) -> int:
    from .replay import replay  # A running program has the model in its collector.

    cut_off = replay(path, results)
    console = Console(STDOUT)
    for finding in results.findings:
        console.write(report.describe(finding, with_count=True))
    if not cut_off or results.processes:
        console.write(summarise(results, path))
    if json:
        json.replace(json_report.encode(results, complete=not cut_off, replayed=True))
    if cut_off:
        raise cut_off
    return 0
