"""Carries out ``cuda-events races``."""

import contextlib
import itertools
import os
import signal
from collections.abc import Iterable
from pathlib import Path

from .._command import failures, outputs, program, status
from .._command.console import STDERR, STDOUT, Console, Line
from .._command.injection import CannotAttachError
from .._command.outputs import OutputFile
from .._command.status import CommandError
from . import environment, finding_text, json_report, log, saved_report
from .baseline import Baseline
from .options import Options
from .replay import replay
from .report import Report, merge
from .results import Results
from .summary import summarise
from .suppressions import Suppressions

_POLL_SECONDS = 0.02
_PROTECTION_HINT = (
    'If the program fails only under the checker, as with SIGSEGV or "Bad address", it may have met a protected page. '
    "--host-reads=pages protects fewer, and --host-reads=off none."
)


def run(options: Options) -> int:
    return failures.reporting("races", lambda: _check(options))


def prepare(options: Options, cleanup: contextlib.ExitStack) -> tuple[Results, OutputFile | None]:
    """Reads the inputs, and opens the file of --json. Raises CommandError."""
    inputs = [("--replay", options.replay), ("--suppressions", options.suppressions), ("--baseline", options.baseline)]
    inputs += [("--merge", file) for file in options.merge or ()]
    outputs.refuse_overwriting([("--json", options.json), ("--log", options.log)], inputs, options.program)
    results = Results(Suppressions(options.suppressions), Baseline(options.baseline))
    json = outputs.open_output(options.json, json_report.KIND, cleanup)
    if json:
        json.check_replaceable()
    return results, json


def _check(options: Options) -> int:
    with contextlib.ExitStack() as cleanup:
        results, json = prepare(options, cleanup)
        if options.replay:
            own_status, report = 0, _check_log(options.replay, options, results, json)
        elif options.merge:
            own_status, report = 0, _check_reports(options.merge, options, results, json)
        else:
            own_status, report = _check_program(options, results, json, cleanup)
    if results.output_failures:
        failures.print_errors("races", results.output_failures)
        return status.INTERNAL_FAILURE
    if report.has_race:
        return status.RACE
    if own_status == 0 and report.incomplete and not options.allow_unchecked:
        return status.INTERNAL_FAILURE
    return own_status if own_status >= 0 else status.die_of(-own_status)


def _check_program(
    options: Options, results: Results, json: OutputFile | None, cleanup: contextlib.ExitStack
) -> tuple[int, Report]:
    from .monitor import Monitor  # A replay needs no debug information.

    log_file = outputs.open_output(options.log, log.FORMAT.kind, cleanup)
    temporary = outputs.temporary_folder("races", status.INTERNAL_FAILURE)
    folder = Path(cleanup.enter_context(temporary)).absolute()
    console = Console(STDERR)
    try:
        variables = environment.for_program(options, folder, program.inherited_environment())
    except CannotAttachError as cause:
        outcome = "ran unchecked" if options.allow_unchecked else "was not run"
        results.add_error(f"it could not attach, because {cause}. The program {outcome}")
        if not options.allow_unchecked:
            report = Monitor(folder, results, console, json, log_file).finish()
            with results.output_failures.noting():
                console.deliver(summarise(report, options))
            return status.INTERNAL_FAILURE, report
        variables = program.inherited_environment()
    with program.running(options.program, variables) as running:
        monitor = Monitor(folder, results, console, json, log_file)
        while (own_status := running.wait(_POLL_SECONDS)) is None:
            monitor.poll()
        report = monitor.finish()
        monitor.commit()
        with results.output_failures.noting():
            console.deliver(closing_lines(own_status, report, options))
        temporary.cleanup()
    return own_status, report


def closing_lines(own_status: int, report: Report, options: Options) -> Iterable[Line]:
    if own_status < 0:
        yield Line(
            f"cuda-events races: the program was ended by signal {-own_status} ({signal.strsignal(-own_status)})"
        )
    yield from summarise(report, options)
    if own_status != 0 and report.checked["host_transfers"] and not report.has_race:
        yield Line(f"  {_PROTECTION_HINT}")


def _check_log(path: str, options: Options, results: Results, json: OutputFile | None) -> Report:
    cut_off = replay(path, results, keep_displaced=bool(options.suppressions))
    report = results.report()
    report.replayed = True
    _deliver(report, options if not cut_off or results.processes else None, results, json)
    if cut_off and not results.output_failures:
        raise cut_off
    return report


def _check_reports(paths: list[str], options: Options, results: Results, json: OutputFile | None) -> Report:
    for one, other in itertools.combinations(zip(paths, map(os.path.realpath, paths), strict=True), 2):
        if one[1] == other[1]:
            raise CommandError(f"--merge was given the same report twice, as {one[0]} and as {other[0]}")
    report = results.baseline.apply(merge({path: saved_report.read(path, "the report")[0] for path in paths}))
    _deliver(report, options, results, json)
    return report


def _deliver(report: Report, summary_options: Options | None, results: Results, json: OutputFile | None) -> None:
    console = Console(STDOUT)
    with results.output_failures.noting():
        for finding in report.findings:
            console.deliver(finding_text.describe(finding, with_count=True))
        if summary_options:
            console.deliver(summarise(report, summary_options))
    if json:
        report.errors += results.output_failures
        with results.output_failures.noting():
            json.replace(json_report.encode(report))
            json.commit()
