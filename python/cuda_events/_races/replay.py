"""Checks a saved log."""

from .._command import records
from .._command.records import Record
from .._race_model import Checker
from . import log
from .results import Process, Results


def replay(path: str, results: Results) -> log.CutOffError | None:
    """Adds the log's findings to `results`. A log that is cut off is checked as far as it goes, and the error returned.

    Raises CommandError for any other fault.
    """
    processes: dict[int, tuple[Process, Checker]] = {}
    cut_off = None
    try:
        for line, record in log.read(path):
            try:
                _apply(record, processes, results)
            except ValueError as error:
                raise log.damaged(path, line, error) from None
    except log.CutOffError as error:
        cut_off = error
    for process, checker in processes.values():
        checker.finish()
        for conclusion in checker.take_records().splitlines():
            process.receive(records.parse(conclusion))
    return cut_off


def _apply(record: Record, processes: dict[int, tuple[Process, Checker]], results: Results) -> None:
    kind, number = records.field(record, "type", str), records.field(record, "process", int)
    if kind not in log.LOGGED_TYPES:
        raise ValueError(f'the type "{kind}" is unknown')
    if number not in processes:
        processes[number] = results.add_process(symbolise=lambda stack: stack), Checker()
    process, checker = processes[number]
    if kind == "op":
        checker.apply(record)
    else:
        process.receive(record)
