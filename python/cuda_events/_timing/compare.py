"""``cuda-events compare``: gets the two sides, checks that they belong together, and gives the status."""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._command.console import STDERR
from .._command.outputs import refuse_overwriting
from .._command.quantities import counted
from .._command.status import CommandError
from . import compare_tables, intervals, printing, repeats, result_file, runs
from .cases import Measurement, Results
from .changes import FAILING, Verdict
from .verdicts import Outcome, judge

SLOWER = 1
UNSETTLED = 3


class _Look(NamedTuple):
    old: Results
    new: Results
    outcomes: list[Outcome]
    notes: list[str]


def run(options: argparse.Namespace) -> int:
    if options.run:
        return _run_commands(options)
    for name in (options.old, options.new):
        if " " in name and not os.path.lexists(name):
            raise CommandError(f"there is no file {name!r}. If it is a command, add --run")
    old, new = result_file.load(options.old), result_file.load(options.new)
    _check_gpus(old, new, options.force)
    return _conclude(_look_at(old, new, options, intervals.ERROR_RATE), options)


def _look_at(old: Results, new: Results, options: argparse.Namespace, error_rate: float, *notes: str) -> _Look:
    old, new = repeats.paired(old, new, options.threshold)
    outcomes = judge(old, new, options.threshold, error_rate, options.loop_threshold)
    return _Look(old, new, outcomes, [*_notes(old, new), *notes])


def _conclude(look: _Look, options: argparse.Namespace, *more_notes: str) -> int:
    """Prints the verdicts. Raises CommandError if they rest on nothing."""
    old, new, outcomes, notes = look
    status = status_of(outcomes, options.strict, options.allow_missing)
    notes = [*notes, *more_notes]
    problem = _copied_results(old, new)
    if status != SLOWER and not any(each.on_gpu for each in outcomes):
        problem = _why_nothing_was_compared(old, new)
    if problem:
        notes.append(f"This is no comparison: {problem}.")
    elif (skipped := sum(map(_is_skipped, outcomes))) and not options.allow_missing:
        notes.append(
            f"{counted(skipped, 'case')} of the baseline could not be compared, which fails the gate. If that is "
            "intended, give --allow-missing."
        )
    thresholds = options.threshold, options.loop_threshold
    printing.show(compare_tables.document_of(outcomes, old, new, thresholds, notes), options.format)
    if problem:
        raise CommandError(problem)
    return status


def _why_nothing_was_compared(old: Results, new: Results) -> str:
    if not old.cases.keys().isdisjoint(new.cases):
        return "every case that both sides have is disqualified in the baseline, so nothing was compared"
    renamed = {case.name: case for case in new.cases}
    before = next((case for case in old.cases if case.name in renamed), None)
    if before is None:
        return "the two sides have no case in common, so nothing was compared"
    return (
        f"the two sides have no case in common. Parameters and settings must match too, but {before.label()} has "
        f"become {renamed[before.name].label()}"
    )


def _is_skipped(outcome: Outcome) -> bool:
    return outcome.in_baseline and outcome.verdict in (Verdict.MISSING, Verdict.DISQUALIFIED, Verdict.NEW)


def status_of(outcomes: list[Outcome], strict: bool = False, allow_missing: bool = False) -> int:
    verdicts = {each.verdict for each in outcomes}
    if verdicts & FAILING:
        return SLOWER
    skipped = not allow_missing and any(map(_is_skipped, outcomes))
    return UNSETTLED if skipped or (strict and Verdict.UNDECIDED in verdicts) else 0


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
            look = _look_at(old, new, options, error_rate, *before.notes(), *after.notes())
            yield look
            undecided = sum(each.wants_runs for each in look.outcomes)
            if not undecided or _copied_results(old, new):
                break
            runs.say(f"{counted(undecided, 'case')} undecided after {counted(count, 'run')} a side")
        before.commit()
        after.commit()


def _copied_results(old: Results, new: Results) -> str:
    """One process may measure both sides, but a copy of its results on the other side hides changes."""
    shared = old.processes & new.processes
    before, after = (_results_of(shared, side) for side in (old, new))
    copies = sum(before[each] <= after[each] or after[each] <= before[each] for each in before.keys() & after.keys())
    if not copies:
        return ""
    return (
        f"both sides hold the same results of {counted(copies, 'process', 'processes')}. Give each side a file of its "
        "own, and note that CUDA_EVENTS_RESULTS appends to one that exists"
    )


def _results_of(processes: set[object], side: Results) -> dict[object, set[Measurement]]:
    """Those of these processes. Results that do not name theirs go together."""
    results: dict[object, set[Measurement]] = defaultdict(set)
    for each in side.measurements:
        if each.run in processes:
            results[each.run].add(each)
        elif not isinstance(each.run, str) and each.samples > 1:
            results[None].add(each._replace(run=None))
    return results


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
    if models := _differing_gpus(old, new):
        notes.append(f"The results are from different GPU models ({models}).")
    if sides := [name for name, side in (("old", old), ("new", new)) if "" in side.gpus]:
        notes.append(
            f"The GPU of the {' and the '.join(sides)} results is unknown, and is assumed to be the same model."
        )
    if old.drivers and new.drivers and old.drivers != new.drivers:
        notes.append(f"The drivers differ (old: CUDA {_listed(old.drivers)}; new: CUDA {_listed(new.drivers)}).")
    return notes + list(dict.fromkeys(old.notes() + new.notes()))


def _listed(names: Iterable[str]) -> str:
    return " and ".join(sorted(names))
