"""Reads the document of ``--json``, in any of its versions."""

import json
from collections import Counter

from .._command import text
from .._command.quantities import size
from .._command.records import Record, counts, field, items, parse_float
from .._command.status import CommandError
from .._stacks.frames import Frame
from . import verdict
from .findings import AFTER, BEFORE, Finding, Wait
from .json_report import FORMAT, VERSION
from .pairs import Allocation, LastWait, Pair, Side
from .report import BlindSpot, ProcessState, Report

_SIZE_LIMIT = 1 << 28


def read(path: str, role: str) -> tuple[Report, int]:
    """The report and its version. Raises CommandError, whose message calls the file by its role."""
    try:
        data = text.read_up_to(_SIZE_LIMIT, path)
    except OSError as error:
        raise CommandError(f"cannot read {role} {path}: {error.strerror}") from None
    if data is None:
        raise CommandError(f"{role} {path} exceeds the limit of {size(_SIZE_LIMIT)}")
    content = text.decode(data, lambda line: f"{path}:{line}")
    foreign = CommandError(f"{role} {path} is not a report that cuda-events races --json wrote")
    if not content.strip():
        raise CommandError(f"{role} {path} is empty")
    if f'"{FORMAT}"' not in content:
        raise foreign
    try:
        document = json.loads(content, parse_float=parse_float)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign
        if (version := field(document, "version", int)) > VERSION:
            raise CommandError(
                f"{role} {path} has version {version}, and this cuda-events reads up to version {VERSION}. Upgrade it"
            )
        if version < 1:
            raise foreign
        return _report(document, version), version
    except json.JSONDecodeError as error:
        raise CommandError(f"{path}:{error.lineno}: {role} is damaged or cut off here: it is not valid JSON") from None
    except RecursionError:
        raise CommandError(f"{role} {path} is damaged: it is nested too deeply") from None
    except ValueError as error:
        raise CommandError(f"{role} {path} is damaged: {error}") from None


def _report(document: Record, version: int) -> Report:
    def findings(key: str) -> list[Finding]:
        return [_finding(each, version, key) for each in items(document, key, dict, required=key == "findings")]

    unchecked = Counter(counts(document, "unchecked"))
    blind_spots = Counter({BlindSpot(reason, None): count for reason, count in unchecked.items() if version == 1})
    for each in items(document, "blind_spots", dict):
        blind_spots[BlindSpot(field(each, "reason", str), _frame(each, "location"))] += field(each, "count", int)
    report = Report(
        findings=findings("findings"),
        suppressed=findings("suppressed"),
        known=findings("known"),
        checked=Counter(counts(document, "checked")),
        unchecked=unchecked,
        blind_spots=blind_spots,
        processes=[_process(each) for each in items(document, "processes", dict)],
        errors=items(document, "errors", str),
        complete=field(document, "complete", bool),
        replayed=field(document, "replayed", bool, False),
        unused_suppressions=items(document, "unused_suppressions", str),
    )
    report.incomplete = items(document, "incomplete", str) or verdict.causes(report)
    return report


def _process(record: Record) -> ProcessState:
    return ProcessState(
        pid=field(record, "pid", int),
        command=field(record, "command", str, ""),
        rank=None if record.get("rank") is None else field(record, "rank", int),
        ended=field(record, "ended", bool),
        in_flight=field(record, "in_flight", int, 0),
        unwritten=0,
    )


def _frame(record: Record, key: str) -> Frame | None:
    return Frame.from_record(frame) if (frame := field(record, key, dict, {})) else None


def _finding(record: Record, version: int, group: str) -> Finding:
    """In version 1, a finding is one pair."""
    pairs = [_pair(each) for each in ([record] if version == 1 else items(record, "pairs", dict))]
    if not pairs:
        raise ValueError('a finding has no "pairs"')
    for pair in pairs:
        pair.suppressed_by = field(record, "suppression", str) if group == "suppressed" else ""
    wait = field(record, "wait", dict, {})
    return Finding(
        pairs,
        _wait(wait) if wait else None,
        processes=field(record, "processes", int, 1),
        ranks=frozenset(items(record, "ranks", int)),
        tests=tuple(items(record, "tests", str)),
    )


def _wait(record: Record) -> Wait:
    if (position := field(record, "position", str)) not in (BEFORE, AFTER):
        raise ValueError(f'"position" must be "{BEFORE}" or "{AFTER}"')
    return Wait(
        position=position,
        location=_frame(record, "location"),
        stream=field(record, "stream", int),
        stream_name=field(record, "stream_name", str, ""),
        awaited_stream=field(record, "awaited_stream", int),
        awaited_stream_name=field(record, "awaited_stream_name", str, ""),
    )


def _pair(record: Record) -> Pair:
    wait = field(record, "last_wait", dict, {})
    return Pair(
        hazard=field(record, "hazard", str),
        doubt=field(record, "doubt", str, ""),
        first=_side(field(record, "first", dict)),
        second=_side(field(record, "second", dict)),
        address=field(record, "address", int),
        bytes=field(record, "bytes", int),
        allocation=_allocation(field(record, "allocation", dict, {})),
        later_allocation=_allocation(field(record, "later_allocation", dict, {})),
        reused=field(record, "reused", bool, False),
        last_wait=LastWait(_frame(wait, "location"), field(wait, "recorded", bool), _frame(wait, "record_location"))
        if wait
        else None,
        grid_wait=field(record, "grid_wait", str, ""),
        through_chain=field(record, "through_chain", bool, False),
        kernel_location=_frame(record, "kernel_location"),
        count=field(record, "count", int),
    )


def _side(record: Record) -> Side:
    return Side(
        access=field(record, "access", str),
        kind=field(record, "kind", str),
        name=field(record, "name", str, ""),
        mangled_name=field(record, "mangled_name", str, ""),
        stream=field(record, "stream", int),
        stream_name=field(record, "stream_name", str, ""),
        range=field(record, "range", str, ""),
        graph_launch=field(record, "graph_launch", int, 0),
        remembered=field(record, "remembered", bool, False),
        launch_location=_frame(record, "launch_location"),
        stack=tuple(map(Frame.from_record, field(record, "stack", list))),
        node=field(record, "node", str, ""),
        forward_stack=tuple(map(Frame.from_record, field(record, "forward_stack", list, []))),
        library_orders_streams=field(record, "library_orders_streams", bool, False),
    )


def _allocation(record: Record) -> Allocation | None:
    if not record:
        return None
    return Allocation(
        address=field(record, "address", int),
        size=field(record, "size", int),
        memory=field(record, "memory", str),
        allocator=field(record, "allocator", str, ""),
        segment_of=field(record, "segment_of", str, ""),
        tensor_size=field(record, "tensor_size", int, 0),
        stream=field(record, "stream", int, 0),
        variable=field(record, "variable", str, ""),
        location=_frame(record, "location"),
        node=field(record, "node", str, ""),
        name=field(record, "name", str, ""),
    )
