"""Tells apart the different things that a process measured under one name, as a parametrised test does."""

from collections import defaultdict

from .._command.status import CommandError
from .cases import Case, Measurement, Results

_NOISE_NS = 300
_WIDE = 0.25  # No noise makes the repeats of most processes differ by this much.
_WIDE_IN_A_LOOP = 0.5

_Processes = list[list[Measurement]]  # For each, its repeats of one case.


def numbered(results: Results) -> Results:
    """For showing: repeats that differ widely become cases of their own."""
    if not results.repeated:
        return results
    return _split(results, {case for case, processes in _by_case(results).items() if _differ(processes, _WIDE)})


def paired(old: Results, new: Results, threshold: float) -> tuple[Results, Results]:
    """For comparing: repeats that differ become cases of their own, since the middle one could hide a change.

    Raises CommandError if they differ widely, and their order does not say which belong together.
    """
    if not old.repeated and not new.repeated:
        return old, new
    before, after = _by_case(old), _by_case(new)
    chosen = set()
    for case in before.keys() & after.keys():
        sides = before[case], after[case]
        if not any(_differ(side, min(threshold, _WIDE)) for side in sides):
            continue
        old_counts, new_counts = ({len(repeats) for repeats in side} for side in sides)
        is_regular = len(old_counts) == len(new_counts) == 1 and not any(map(_are_shuffled, sides))
        is_wide = any(_differ(side, _WIDE) for side in sides)
        if is_regular and (old_counts == new_counts or not is_wide):
            chosen.add(case)
        elif is_wide:
            raise CommandError(
                f"a process measured {case.label()} several times with very different results, and not always as "
                "often or in the same order. Give different things different names or parameters"
            )
    return _split(old, chosen), _split(new, chosen)


def _by_case(results: Results) -> dict[Case, _Processes]:
    cases: dict[Case, _Processes] = defaultdict(list)
    for (case, _, _), repeats in results.by_process.items():
        cases[case].append(repeats)
    return cases


def _split(results: Results, chosen: set[Case]) -> Results:
    if not chosen:
        return results
    return Results(
        each._replace(case=case._replace(repeat=number)) if case in chosen else each
        for (case, _, _), repeats in results.by_process.items()
        for number, each in enumerate(repeats, 1)
    )


def _exceeds(longer: float, shorter: float, tolerance: float) -> bool:
    return longer > (1 + tolerance) * shorter + _NOISE_NS


def _differ(processes: _Processes, tolerance: float) -> bool:
    def spread(repeats: list[Measurement]) -> bool:
        times, loops = [each.median for each in repeats], [each.loop_time or 0 for each in repeats]
        return _exceeds(max(times), min(times), tolerance) or _exceeds(max(loops), min(loops), _WIDE_IN_A_LOOP)

    repeated = [repeats for repeats in processes if len(repeats) > 1]
    partly_failed = any(len({each.disqualified for each in repeats}) > 1 for repeats in repeated)
    return partly_failed or 2 * sum(map(spread, repeated)) > len(repeated)


def _are_shuffled(processes: _Processes) -> bool:
    """Whether the longest and the shortest repeat of the first process change places in another."""
    first = [each.median for each in processes[0]]
    longest, shortest = first.index(max(first)), first.index(min(first))
    return _exceeds(max(first), min(first), _WIDE) and any(
        _exceeds(repeats[shortest].median, repeats[longest].median, _WIDE) for repeats in processes
    )
