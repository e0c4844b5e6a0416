"""Checks a saved log."""

from .. import _native
from .._command import logs, records
from .._command.records import Record
from .._stacks.sites import Sites
from . import log, version_1
from .process import Process
from .results import Results


def replay(path: str, results: Results, *, keep_displaced: bool) -> logs.CutOffError | None:
    """Adds the log's findings to `results`. A log that is cut off is checked as far as it goes, and the error returned.

    Raises CommandError for any other fault.
    """
    processes: dict[int, tuple[Process, _native.RaceChecker]] = {}

    def apply(record: Record) -> None:
        kind = records.field(record, "type", str)
        if kind not in log.LOGGED_TYPES:
            raise ValueError(f'the type "{kind}" is unknown')
        if kind == "error" and "process" not in record:
            results.add_error(records.field(record, "message", str))
            return
        number = records.field(record, "process", int)
        if number not in processes:
            checker = _native.RaceChecker(keep_displaced=keep_displaced)
            processes[number] = results.add_process(Sites()), checker
        process, checker = processes[number]
        if kind == "op":
            checker.apply(record)
        else:
            process.receive(record)

    cut_off, version = None, log.FORMAT.version
    try:
        for entry in log.FORMAT.read(path):
            version = entry.version
            try:
                apply(entry.record)
            except ValueError as error:
                raise logs.damaged(path, entry.line, error) from None
    except logs.CutOffError as error:
        cut_off = error
    for process, checker in processes.values():
        checker.finish()
        for conclusion in map(records.parse, checker.take_records().splitlines()):
            process.receive(version_1.with_nccl_doubt(conclusion, process.sites) if version == 1 else conclusion)
    results.finished = not cut_off
    return cut_off
