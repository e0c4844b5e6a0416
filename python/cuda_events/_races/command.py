"""Carries out ``cuda-events races``."""

import contextlib
import signal
import traceback
from collections.abc import Iterable
from pathlib import Path

from .._command import outputs, status
from .._command.console import RED, STDERR, STDOUT, Console, Line
from .._command.outputs import FileKind, OutputFile
from .._command.status import CommandError
from . import environment, json_report, log, program, report, suppressions, verdict
from .options import Options
from .replay import replay
from .results import Results
from .summary import summarise

_POLL_SECONDS = 0.02
_PROTECTION_HINT = (
    'If the program fails only under the checker, as with SIGSEGV or "Bad address", it may have met a protected page. '
    "--host-reads=pages protects fewer, and --host-reads=off none."
)


def run(options: Options) -> int:
    try:
        return _check(options)
    except CommandError as error:
        _print_errors([str(error)])
        return error.status
    except KeyboardInterrupt:
        return status.die_of(signal.SIGINT)
    except MemoryError:
        message = "out of memory"  # It is printed once the traceback has released what its frames hold.
    except Exception as error:  # Python's own status would be 1, which could be the program's.
        Console(STDERR).write(map(Line, traceback.format_exc().splitlines()))
        message = f"unexpected {type(error).__name__}"
    _print_errors([f"{message}, so the check is incomplete"])
    return status.INTERNAL_FAILURE


def _print_errors(messages: Iterable[str]) -> None:
    Console(STDERR).write(Line(f"cuda-events races: error: {message}", RED) for message in messages)


def _check(options: Options) -> int:
    with contextlib.ExitStack() as cleanup:
        outputs.refuse_overwriting(
            [("--json", options.json), ("--log", options.log)],
            [("--replay", options.replay), ("--suppressions", options.suppressions)],
            options.program,
        )
        results = Results(suppressions.load(options.suppressions))
        json = _open(options.json, json_report.KIND, cleanup)
        if json:
            json.check_replaceable()
        if options.replay:
            own_status = _check_log(options.replay, options, results, json)
        else:
            own_status = _check_program(options, results, json, cleanup)
    if results.output_failures:
        _print_errors(results.output_failures)
        return status.INTERNAL_FAILURE
    if results.has_race:
        return status.RACE
    if own_status == 0 and verdict.causes(results) and not options.allow_unchecked:
        return status.INTERNAL_FAILURE
    return own_status if own_status >= 0 else status.die_of(-own_status)


def _open(name: str | None, kind: FileKind, cleanup: contextlib.ExitStack) -> OutputFile | None:
    return cleanup.enter_context(contextlib.closing(OutputFile(name, kind))) if name else None


def _check_program(options: Options, results: Results, json: OutputFile | None, cleanup: contextlib.ExitStack) -> int:
    from .monitor import Monitor  # A replay needs no debug information.

    log_file = _open(options.log, log.KIND, cleanup)
    temporary = outputs.temporary_folder("races", status.INTERNAL_FAILURE)
    folder = Path(cleanup.enter_context(temporary)).absolute()
    console = Console(STDERR)
    try:
        variables = environment.for_program(options, folder)
    except environment.CannotAttachError as cause:
        outcome = "ran unchecked" if options.allow_unchecked else "was not run"
        results.add_error(f"it could not attach, because {cause}. The program {outcome}")
        if not options.allow_unchecked:
            Monitor(folder, results, console, json, log_file).finish()
            with results.noting_output_failure():
                console.deliver(summarise(results, options))
            return status.INTERNAL_FAILURE
        variables = environment.inherited()
    with program.running(options.program, variables) as running:
        monitor = Monitor(folder, results, console, json, log_file)
        while (own_status := running.wait(_POLL_SECONDS)) is None:
            monitor.poll()
        monitor.finish()
        monitor.commit()
        with results.noting_output_failure():
            console.deliver(_closing_lines(own_status, results, options))
        temporary.cleanup()
    return own_status


def _closing_lines(own_status: int, results: Results, options: Options) -> Iterable[Line]:
    if own_status < 0:
        yield Line(
            f"cuda-events races: the program was ended by signal {-own_status} ({signal.strsignal(-own_status)})"
        )
    yield from summarise(results, options)
    if own_status != 0 and results.checked["host_transfers"] and not results.has_race:
        yield Line(f"  {_PROTECTION_HINT}")


def _check_log(path: str, options: Options, results: Results, json: OutputFile | None) -> int:
    cut_off = replay(path, results, keep_displaced=bool(options.suppressions))
    console = Console(STDOUT)
    with results.noting_output_failure():
        for finding in results.findings:
            console.deliver(report.describe(finding, with_count=True))
        if not cut_off or results.processes:
            console.deliver(summarise(results, options))
    if json:
        with results.noting_output_failure():
            json.replace(json_report.encode(results, replayed=True))
            json.commit()
    if cut_off and not results.output_failures:
        raise cut_off
    return 0
