"""Carries out ``cuda-events stalls``."""

import argparse
import contextlib
from pathlib import Path

from .. import _cupti
from .._command import failures, outputs, program, records, status
from .._command.console import STDERR, STDOUT, Console, Line
from .._command.injection import CannotAttachError, check_collector
from .._command.outputs import OutputFile
from .._command.record_folder import RecordFolder
from .._stacks.sites import Sites
from . import json_report, text, trace
from .places import Suppressions
from .results import Report
from .session import LOG, Session

_POLL_SECONDS = 0.1


def run(options: argparse.Namespace) -> int:
    return failures.reporting("stalls", lambda: _judge(options))


def _judge(options: argparse.Namespace) -> int:
    written = [("--json", options.json), ("--trace", options.trace), ("--log", options.log)]
    read = [("--replay", options.replay), ("--suppressions", options.suppressions)]
    outputs.refuse_overwriting(written, read, options.program)
    suppressions = Suppressions(options.suppressions)
    cut_off = None
    with contextlib.ExitStack() as cleanup:
        json = outputs.open_output(options.json, json_report.KIND, cleanup)
        trace_file = outputs.open_output(options.trace, trace.KIND, cleanup)
        log_file = outputs.open_output(options.log, LOG.kind, cleanup)
        session = Session(suppressions, Sites if options.replay else _live_sites, trace_file, log_file)
        if not options.replay:
            _follow(options.program, session, cleanup)
        elif cut_off := session.replay(options.replay):
            session.add_error("the log is cut off")
        processes, replayed = session.finish(), bool(options.replay)
        own_status = session.program_status
        report = Report(processes, session.errors, suppressions.unused, options.fail_above, replayed, own_status)
        _deliver(report, session, json)
    if session.output_failures:
        failures.print_errors("stalls", session.output_failures)
        return status.INTERNAL_FAILURE
    if cut_off:
        raise cut_off
    if own_status and not replayed:
        return own_status if own_status > 0 else status.die_of(-own_status)
    return {"passes": 0, "fails": status.STALL, "incomplete": status.INTERNAL_FAILURE}[report.verdict]


def _live_sites() -> Sites:
    from .._stacks.sources import Sources
    from .._stacks.symbols import symbolise  # A replay needs no debug information.

    return Sites(symbolise, Sources())


def _follow(command: list[str], session: Session, cleanup: contextlib.ExitStack) -> None:
    """Signals cannot end us until `cleanup` does its work."""
    variables = program.inherited_environment()
    path = Path(cleanup.enter_context(outputs.temporary_folder("stalls", status.INTERNAL_FAILURE))).absolute()
    try:
        check_collector(_cupti.COLLECTOR, variables)
        variables |= {
            "CUDA_INJECTION64_PATH": str(_cupti.COLLECTOR),
            "CUDA_EVENTS_STALLS_CUPTI": str(_cupti.library()),
            "CUDA_EVENTS_STALLS_DIR": str(path),
        }
    except CannotAttachError as cause:
        session.add_error(f"{cause}. The program was not run")
        return
    running = cleanup.enter_context(program.running(command, variables))
    folder = RecordFolder(path)
    while (own_status := running.wait(_POLL_SECONDS)) is None:
        _read(folder, session)
        session.retire_dead_processes()
    _read(folder, session)
    if not folder.exists:
        session.add_error("the temporary folder was removed while the program ran")
    if any(not state or state.unwritten for state in folder.states().values()):
        session.add_error(f"some records could not be written to {path.parent}. Is its disk full?")
    session.add_status(own_status)


def _read(folder: RecordFolder, session: Session) -> None:
    for file, lines in folder.new_lines():
        for line in lines:
            try:
                session.receive(file, records.parse(line))
            except ValueError as error:
                session.add_error(f"a record cannot be read: {error}")
        folder.discard_read(file)


def _deliver(report: Report, session: Session, json: OutputFile | None) -> None:
    lines = list(text.describe(report))
    if session.trace and session.trace.is_full:
        lines.append(Line(f"The trace ends after about {trace.MOST_SLICES:,} slices, since viewers open no more."))
    with session.output_failures.noting():
        Console(STDOUT if report.replayed else STDERR).deliver(lines)
    if json:
        with session.output_failures.noting():
            json.replace(json_report.encode(report))
            json.commit()
