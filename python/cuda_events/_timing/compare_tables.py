"""Lays out the outcome of a comparison."""

from collections import Counter

from .._command.quantities import counted
from . import units
from .cases import Results
from .changes import ONE_RUN_MARGIN_NS, Change, Finding, Verdict
from .documents import Column, Document, Row, Table
from .intervals import ERROR_RATE, FEW_RUNS
from .verdicts import Outcome

_COLUMNS = [
    Column("Case", verbatim=True),
    Column("Verdict"),
    Column("Old", numeric=True),
    Column("New", numeric=True),
    Column("Ratio", numeric=True),
    Column("Interval", numeric=True),
    Column("Old loop", numeric=True),
    Column("New loop", numeric=True),
    Column("Loop ratio", numeric=True),
    Column("Remarks", remarks=True),
]
_STYLES = {
    Verdict.SLOWER: "bold red",
    Verdict.SLOWER_IN_A_LOOP: "bold red",
    Verdict.NEWLY_DISQUALIFIED: "bold red",
    Verdict.UNDECIDED: "yellow",
    Verdict.MISSING: "yellow",
    Verdict.DISQUALIFIED: "yellow",
    Verdict.FASTER: "green",
    Verdict.FASTER_IN_A_LOOP: "green",
}


def document_of(
    outcomes: list[Outcome], old: Results, new: Results, thresholds: tuple[float, float], notes: list[str]
) -> Document:
    """The thresholds are those for the GPU's time and for a loop's."""
    order = list(Verdict)
    listed = sorted(outcomes, key=lambda each: (order.index(each.verdict), _urgency(each)))
    same = [_row(each) for each in listed if each.verdict is Verdict.SAME]
    others = [_row(each) for each in listed if each.verdict is not Verdict.SAME]
    percent, loop_percent = (f"{100 * threshold:g}%" for threshold in thresholds)
    tables = [
        Table(f"The same within {percent}", _COLUMNS, [same], minor=True),
        Table("Changed or not settled", _COLUMNS, [others]),
    ]
    counts = Counter(each.verdict for each in listed)
    tally = ", ".join(f"{count:,} {verdict.value}" for verdict, count in counts.items())
    summary = f"{counted(len(outcomes), 'case')}: {tally}."
    method = _method(outcomes, old, new, percent)
    if any(each.in_loop for each in outcomes):
        method.append(
            f"A loop's time is shown where it differs from the GPU's. It is the fastest run's, and has a threshold of "
            f"{loop_percent}."
        )
    return Document([table for table in tables if table.groups[0]], method + notes, summary)


def _urgency(outcome: Outcome) -> float:
    """The largest changes come first. Unchanged cases keep the program's order."""
    in_loop = outcome.verdict in (Verdict.SLOWER_IN_A_LOOP, Verdict.FASTER_IN_A_LOOP)
    finding = outcome.in_loop if in_loop else outcome.on_gpu
    if finding is None or outcome.verdict is Verdict.SAME:
        return 0
    return finding.change.ratio if finding.verdict is Verdict.FASTER else -finding.change.ratio


def _method(outcomes: list[Outcome], old: Results, new: Results, percent: str) -> list[str]:
    compared = [each for each in outcomes if each.on_gpu]
    single = sum(each.on_gpu.from_one_run for each in outcomes if each.on_gpu)
    notes = []
    if single < len(compared):
        old_runs, new_runs = ([len(side.cases[each.case]) for each in compared] for side in (old, new))
        notes.append(
            f"From {_span(old_runs)} old and {_span(new_runs)} new runs, with a threshold of {percent}. The intervals "
            f"all hold together with {1 - ERROR_RATE:.0%} confidence."
        )
        if min(old_runs + new_runs) < FEW_RUNS:
            notes.append(f"With fewer than {FEW_RUNS} runs on a side, though, one unusual process can break them.")
    if single:
        notes.append(
            f"With one run a side ({counted(single, 'case')}), the noise between processes is unknown. Only a change "
            f"beyond both {ONE_RUN_MARGIN_NS / 1000} us and {percent} is claimed, with no known error rate."
        )
    return notes


def _span(counts: list[int]) -> str:
    return f"{min(counts):,} to {max(counts):,}" if min(counts) != max(counts) else f"{counts[0]:,}"


def _row(outcome: Outcome) -> Row:
    times = [units.time(outcome.old_ns), units.time(outcome.new_ns)]
    change = _change(outcome.on_gpu.change if outcome.on_gpu else None)
    cells = [outcome.case.label(), outcome.verdict.value, *times, *change, *_loop(outcome.in_loop), outcome.remark]
    return Row(cells, _STYLES.get(outcome.verdict, ""))


def _change(change: Change | None) -> list[str]:
    if change is None:
        return ["", ""]
    return [units.ratio(change.ratio), f"{units.ratio(change.low)}..{units.ratio(change.high)}"]


def _loop(finding: Finding | None) -> list[str]:
    if finding is None:
        return ["", "", ""]
    return [units.time(finding.old_ns), units.time(finding.new_ns), units.ratio(finding.change.ratio)]
