"""The document of ``--json``."""

import json

from .._command.outputs import FileKind
from .._command.records import Record
from . import advice, suppressions, verdict
from .findings import Finding, Side
from .frames import Frame
from .results import Results

FORMAT = "cuda-events races"
VERSION = 1
KIND = FileKind.of_json("a report of cuda-events races", FORMAT)


def encode(results: Results, *, replayed: bool) -> bytes:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "verdict": verdict.of(results),
        "incomplete": verdict.causes(results),
        "complete": results.finished,
        "replayed": replayed,
        "findings": [_finding(each) for each in results.findings],
        "suppressed": [_finding(each) for each in results.suppressed],
        "checked": results.checked,
        "unchecked": results.unchecked,
        "processes": [
            {"pid": each.pid, "command": each.command, "ended": each.ended, "in_flight": each.in_flight}
            for each in results.processes
        ],
        "errors": results.errors + results.output_failures,
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def _location(frame: Frame | None) -> Record | None:
    return {"file": None, "line": None, "function": None, **frame.to_record()} if frame else None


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
        "stack": [_location(frame) for frame in side.stack],
    }


def _finding(finding: Finding) -> Record:
    allocation, wait = finding.allocation, finding.last_wait
    return {
        "hazard": finding.hazard,
        "possible": finding.possible,
        "doubt": finding.doubt,
        "count": finding.count,
        "first": _side(finding.first),
        "second": _side(finding.second),
        "address": finding.address,
        "bytes": finding.bytes,
        "allocation": allocation and {**vars(allocation), "location": _location(allocation.location)},
        "last_wait": wait
        and {
            "location": _location(wait.location),
            "recorded": wait.recorded,
            "record_location": _location(wait.record_location),
        },
        "grid_wait": finding.grid_wait or None,
        "through_chain": finding.through_chain,
        "kernel_location": _location(finding.kernel_location),
        "fixes": advice.fixes(finding),
        "suppression": finding.suppressed_by or str(suppressions.suggest(finding) or "") or None,
    }
