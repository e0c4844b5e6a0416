"""Lays out the outcome of a comparison."""

from collections import Counter

from .._command.quantities import counted
from . import units
from .cases import Results
from .documents import Column, Document, Row, Table
from .intervals import ERROR_RATE, FEW_RUNS
from .verdicts import ONE_RUN_MARGIN_NS, Change, Outcome, Verdict

_COLUMNS = [
    Column("Case", verbatim=True),
    Column("Verdict"),
    Column("Old", numeric=True),
    Column("New", numeric=True),
    Column("Ratio", numeric=True),
    Column("Interval", numeric=True),
    Column("Remarks", remarks=True),
]
_STYLES = {
    Verdict.SLOWER: "bold red",
    Verdict.NEWLY_DISQUALIFIED: "bold red",
    Verdict.UNDECIDED: "yellow",
    Verdict.MISSING: "yellow",
    Verdict.FASTER: "green",
}


def document_of(outcomes: list[Outcome], old: Results, new: Results, threshold: float, notes: list[str]) -> Document:
    order = list(Verdict)
    listed = sorted(outcomes, key=lambda each: (order.index(each.verdict), _urgency(each)))
    same = [_row(each) for each in listed if each.verdict is Verdict.SAME]
    others = [_row(each) for each in listed if each.verdict is not Verdict.SAME]
    percent = f"{100 * threshold:g}%"
    tables = [
        Table(f"The same within {percent}", _COLUMNS, [same], minor=True),
        Table("Changed or not settled", _COLUMNS, [others]),
    ]
    counts = Counter(each.verdict for each in listed)
    tally = ", ".join(f"{count:,} {verdict.value}" for verdict, count in counts.items())
    summary = f"{counted(len(outcomes), 'case')}: {tally}."
    method = _method(outcomes, old, new, percent)
    return Document([table for table in tables if table.groups[0]], method + notes, summary)


def _urgency(outcome: Outcome) -> float:
    """The largest changes come first. Unchanged cases keep the program's order."""
    if outcome.change is None or outcome.verdict is Verdict.SAME:
        return 0
    return outcome.change.ratio if outcome.verdict is Verdict.FASTER else -outcome.change.ratio


def _method(outcomes: list[Outcome], old: Results, new: Results, percent: str) -> list[str]:
    compared = [each for each in outcomes if each.change]
    single = sum(each.from_one_run for each in compared)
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
    cells = [outcome.case.label(), outcome.verdict.value, *times, *_change(outcome.change), outcome.remark]
    return Row(cells, _STYLES.get(outcome.verdict, ""))


def _change(change: Change | None) -> list[str]:
    if change is None:
        return ["", ""]
    return [units.ratio(change.ratio), f"{units.ratio(change.low)}..{units.ratio(change.high)}"]
