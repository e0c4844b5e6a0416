"""The document of ``--json``."""

import json

from .._command.outputs import FileKind
from .._command.records import Record
from .._stacks.frames import Frame
from . import advice, suppressions
from .findings import Finding
from .pairs import Allocation, Pair, Side
from .report import Report

FORMAT = "cuda-events races"
VERSION = 2
KIND = FileKind.of_json("a report of cuda-events races", FORMAT)


def encode(report: Report) -> bytes:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "verdict": report.verdict,
        "incomplete": report.incomplete,
        "complete": report.complete,
        "replayed": report.replayed,
        "findings": [_finding(each) for each in report.findings],
        "known": [_finding(each) for each in report.known],
        "suppressed": [_finding(each) for each in report.suppressed],
        "unused_suppressions": report.unused_suppressions,
        "checked": report.checked,
        "unchecked": report.unchecked,
        "blind_spots": [
            {"reason": spot.reason, "count": count, "location": _location(spot.location)}
            for spot, count in report.blind_spots.items()
        ],
        "processes": [
            {
                "pid": each.pid,
                "command": each.command,
                "rank": each.rank,
                "ended": each.ended,
                "in_flight": each.in_flight,
            }
            for each in report.processes
        ],
        "errors": report.errors,
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def _location(frame: Frame | None) -> Record | None:
    return frame.to_report() if frame else None


def _side(side: Side) -> Record:
    return {
        "access": side.access,
        "kind": side.kind,
        "name": side.name,
        "mangled_name": side.mangled_name,
        "stream": side.stream,
        "stream_name": side.stream_name,
        "range": side.range,
        "graph_launch": side.graph_launch,
        "remembered": side.remembered,
        "launch_location": _location(side.launch_location),
        "location": _location(side.location),
        "library_location": _location(side.library_location),
        "library_orders_streams": side.library_orders_streams,
        "node": side.node,
        "forward_location": _location(side.forward_location),
        "stack": [_location(frame) for frame in side.stack],
        "forward_stack": [_location(frame) for frame in side.forward_stack],
    }


def _allocation(allocation: Allocation | None) -> Record | None:
    return {**vars(allocation), "location": _location(allocation.location)} if allocation else None


def _pair(pair: Pair) -> Record:
    wait = pair.last_wait
    return {
        "hazard": pair.hazard,
        "possible": pair.possible,
        "doubt": pair.doubt,
        "count": pair.count,
        "first": _side(pair.first),
        "second": _side(pair.second),
        "address": pair.address,
        "bytes": pair.bytes,
        "allocation": _allocation(pair.allocation),
        "later_allocation": _allocation(pair.later_allocation),
        "reused": pair.reused,
        "last_wait": wait
        and {
            "location": _location(wait.location),
            "recorded": wait.recorded,
            "record_location": _location(wait.record_location),
        },
        "grid_wait": pair.grid_wait or None,
        "through_chain": pair.through_chain,
        "kernel_location": _location(pair.kernel_location),
        "suppression": pair.suppressed_by or suppressions.suggest(pair),
    }


def _finding(finding: Finding) -> Record:
    pairs = [_pair(pair) for pair in finding.pairs]
    return {
        **pairs[0],
        "count": finding.count,
        "wait": finding.wait and {**vars(finding.wait), "location": _location(finding.wait.location)},
        "fixes": advice.fixes(finding),
        "processes": finding.processes,
        "ranks": sorted(finding.ranks),
        "tests": finding.tests,
        "pairs": pairs,
    }
