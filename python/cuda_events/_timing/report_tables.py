"""Lays out results as tables by parameters, in which the variants of one job stand together."""

from collections import Counter, defaultdict
from typing import NamedTuple

from .._command.quantities import counted
from . import kernels, units
from .cases import Case, loop_differs, median_of, mostly
from .documents import Column, Document, Row, Table
from .summaries import Summary, gpus_of, natural_order

_FIGURES = [
    Column(heading, numeric=True)
    for heading in ("Time", "To best", "In a loop", "Write-back", "Bandwidth", "Of peak", "Compute", "Items", "Runs")
]


class _Subject(NamedTuple):
    """What the cases of one table share."""

    title: str
    keys: tuple[str, ...]
    variant_heading: str
    identity: object = None  # What else tells it from other tables.
    competing: bool = True


class _Job(NamedTuple):
    """What the variants that compete share."""

    settings: str
    values: tuple[str, ...]


def document_of(summaries: list[Summary], variant_key: str, notes: list[str]) -> Document:
    rivals = _rivals(summaries)
    subjects: dict[_Subject, dict[_Job, list[tuple[str, Summary]]]] = defaultdict(lambda: defaultdict(list))
    for each in summaries:
        subject, job, variant = _place(each, variant_key, rivals[each.case.name])
        subjects[subject][job].append((variant, each))
    runs = [run for each in summaries for run in each.runs]
    gpus = gpus_of(summaries)
    processes = counted(len({run.run for run in runs}), "process", "processes")
    summary = f"{counted(len(summaries), 'case')} from {processes} on {gpus}. Each figure is the median over the runs."
    if any(mostly(each.timed, "uneven_calls") for each in summaries):
        notes = [*notes, "The time of a case with uneven_calls is its mean."]
    if any(each.write_back for each in summaries):
        notes = [
            *notes,
            "The write-back of what a run leaves in the cache counts in the share of the peak, not in the time.",
        ]
    return Document([*(_table(*each) for each in subjects.items()), *kernels.tables(summaries)], notes, summary)


def _rivals(summaries: list[Summary]) -> dict[str, int | None]:
    """Numbers the groups of names that were measured at just the same parameters and settings. Others get None."""
    sweeps: dict[str, set[Case]] = defaultdict(set)
    for each in summaries:
        sweeps[each.case.name].add(each.case._replace(name=""))
    groups: dict[frozenset[Case], list[str]] = defaultdict(list)
    for name, sweep in sweeps.items():
        groups[frozenset(sweep)].append(name)
    return {name: number if len(names) > 1 else None for number, names in enumerate(groups.values()) for name in names}


def _place(each: Summary, variant_key: str, rivals: int | None) -> tuple[_Subject, _Job, str]:
    case, parameters = each.case, dict(each.case.parameters)
    name, keys = case.name or "(unnamed)", tuple(parameters)
    if case.source != "measurement":
        subject, variant = _Subject(name, keys, "Variant", case.source), case.role
    elif variant_key in parameters:
        variant = parameters.pop(variant_key)
        subject = _Subject(name, tuple(parameters), variant_key)
    elif variant_key == "name" or not parameters:
        subject, variant = _Subject("Measurements", keys, "Name", competing=variant_key == "name"), name
    elif rivals is not None:
        subject, variant = _Subject("Measurements", keys, "Name", rivals), name
    else:
        subject, variant = _Subject(name, keys, ""), ""
    settings = " ".join([*case.settings(), *each.origin])
    return subject, _Job(settings, tuple(parameters.values())), variant


def _table(subject: _Subject, jobs: dict[_Job, list[tuple[str, Summary]]]) -> Table:
    groups = []
    for job in sorted(jobs, key=lambda job: (job.settings, [natural_order(value) for value in job.values])):
        times = [each.time for _, each in jobs[job] if each.time]
        best = min(times) if subject.competing and times and len(jobs[job]) > 1 else None
        groups.append([_row([*job.values, job.settings, variant], each, best) for variant, each in jobs[job]])
    columns = [Column(key, verbatim=True) for key in subject.keys]
    columns += [
        Column("Settings"),
        Column(subject.variant_heading, verbatim=True),
        *_FIGURES,
        Column("Warnings", remarks=True),
    ]
    return Table(f"{subject.title} by {', '.join(subject.keys)}" if subject.keys else subject.title, columns, groups)


def _row(labels: list[str], each: Summary, best: float | None) -> Row:
    time = each.time
    is_best = time is not None and time == best
    cells = [
        *labels,
        units.time(time) or "disqualified",
        "best" if is_best else f"{units.ratio(time / best)}x" if time and best else "",
        units.time(each.loop_time) if loop_differs(time, each.loop_time) else "",
        units.time(each.write_back or None),
        units.rate(median_of(run.bytes_per_second for run in each.timed), "B"),
        "from the cache" if each.from_cache else units.share(each.fraction_of_peak),
        units.rate(median_of(run.flops_per_second for run in each.timed), "FLOP"),
        units.rate(median_of(run.items_per_second for run in each.timed), ""),
        str(len(each.runs)),
        _warnings(each),
    ]
    return Row(cells, "bold green" if is_best else "" if time else "red")


def _warnings(each: Summary) -> str:
    counts = Counter(warning for run in each.runs for warning in run.warnings)
    runs = len(each.runs)
    return ", ".join(name if count == runs else f"{name} ({count}/{runs})" for name, count in sorted(counts.items()))
