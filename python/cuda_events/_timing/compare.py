"""``cuda-events compare``: gets the two sides, checks that they belong together, and gives the status."""

import argparse
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._command.console import STDERR
from .._command.outputs import refuse_overwriting
from .._command.quantities import counted
from .._command.status import CommandError
from . import compare_tables, intervals, printing, result_file, runs
from .cases import Results
from .verdicts import Outcome, Verdict, judge

SLOWER = 1
UNSETTLED = 3


class _Look(NamedTuple):
    old: Results
    new: Results
    outcomes: list[Outcome]


def run(options: argparse.Namespace) -> int:
    if options.run:
        return _run_commands(options)
    for name in (options.old, options.new):
        if " " in name and not os.path.lexists(name):
            raise CommandError(f"there is no file {name!r}. If it is a command, add --run")
    old, new = result_file.load(options.old), result_file.load(options.new)
    _check_gpus(old, new, options.force)
    return _conclude(_Look(old, new, judge(old, new, options.threshold)), options)


def _conclude(look: _Look, options: argparse.Namespace, *notes: str) -> int:
    old, new, outcomes = look
    document = compare_tables.document_of(outcomes, old, new, options.threshold, [*_notes(old, new), *notes])
    printing.show(document, options.format)
    return status_of(outcomes, options.strict)


def status_of(outcomes: list[Outcome], strict: bool = False) -> int:
    verdicts = {each.verdict for each in outcomes}
    if verdicts & {Verdict.SLOWER, Verdict.NEWLY_DISQUALIFIED}:
        return SLOWER
    return UNSETTLED if strict and verdicts & {Verdict.UNDECIDED, Verdict.MISSING} else 0


def looks(first: int, last: int) -> list[tuple[int, float]]:
    """The numbers of runs at which verdicts are drawn, each with its share of the error rate.

    The shares add up to the whole, so it holds wherever the runs stop.
    """
    counts = [first]
    while counts[-1] < last:
        counts.append(min(2 * counts[-1], last))
    return [(count, intervals.ERROR_RATE / len(counts)) for count in counts]


def _run_commands(options: argparse.Namespace) -> int:
    latest: _Look | None = None
    try:
        for look in _take_turns(options):
            latest = look
    except CommandError as error:
        # A slowdown that is already known stands. A command's own status must not pass for a verdict.
        if latest and _conclude(latest, options, f"No runs were added after these: {error}.") == SLOWER:
            raise CommandError(str(error), SLOWER) from None
        raise CommandError(str(error)) from None
    except runs.Interrupted:
        if latest:
            _conclude(latest, options, "No runs were added after these: the command was interrupted.")
        raise
    assert latest is not None
    return _conclude(latest, options)


def _take_turns(options: argparse.Namespace) -> Iterator[_Look]:
    saved = [("--save-old", options.save_old), ("--save-new", options.save_new)]
    refuse_overwriting(saved, [], [*options.old.split(), *options.new.split()])
    with (
        runs.Series("the old command", ["/bin/sh", "-c", options.old], options.save_old, STDERR) as before,
        runs.Series("the new command", ["/bin/sh", "-c", options.new], options.save_new, STDERR) as after,
    ):
        for count, error_rate in looks(options.runs, options.max_runs):
            while after.finished < count:
                before.run(count)
                after.run(count)
                old, new = Results(before.measurements), Results(after.measurements)
                _check_gpus(old, new, options.force)
            outcomes = judge(old, new, options.threshold, error_rate)
            yield _Look(old, new, outcomes)
            undecided = sum(each.wants_runs for each in outcomes)
            if not undecided:
                break
            runs.say(f"{counted(undecided, 'case')} undecided after {counted(count, 'run')} a side")


def _check_gpus(old: Results, new: Results, force: bool) -> None:
    if not force and (models := _differing_gpus(old, new)):
        raise CommandError(f"the results are from different GPU models ({models}). --force compares them anyway")


def _differing_gpus(old: Results, new: Results) -> str:
    """A program may use several models, as long as each case stays on one."""
    known_old, known_new = old.gpus - {""}, new.gpus - {""}
    if known_old and known_new and known_old.isdisjoint(known_new):
        return f"old: {_listed(known_old)}; new: {_listed(known_new)}"
    for case, before in old.cases.items():
        models = {run.gpu for run in before + new.cases.get(case, [])} - {""}
        if len(models) > 1 and case in new.cases:
            return f"{case.label()} ran on {_listed(models)}"
    return ""


def _notes(old: Results, new: Results) -> list[str]:
    notes = []
    if old.cases.keys().isdisjoint(new.cases):
        notes.append("The two sides have no case in common, so nothing was compared.")
    if models := _differing_gpus(old, new):
        notes.append(f"The results are from different GPU models ({models}).")
    if sides := [name for name, side in (("old", old), ("new", new)) if "" in side.gpus]:
        notes.append(
            f"The GPU of the {' and the '.join(sides)} results is unknown, and is assumed to be the same model."
        )
    if old.drivers and new.drivers and old.drivers != new.drivers:
        notes.append(f"The drivers differ (old: CUDA {_listed(old.drivers)}; new: CUDA {_listed(new.drivers)}).")
    if shared := len(old.processes & new.processes):
        notes.append(
            f"Both sides hold results of the same {counted(shared, 'process', 'processes')}, which hides changes."
        )
    return notes + list(dict.fromkeys(old.notes() + new.notes()))


def _listed(names: Iterable[str]) -> str:
    return " and ".join(sorted(names))
