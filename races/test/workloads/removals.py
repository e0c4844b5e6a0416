"""Leaves the waits of one call site out of a log, and tells whether the checker notices, or else why not."""

import bisect
import gzip
import json
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from workloads.log_conflicts import Conflicts, pages_of
from workloads.log_order import Order, chains_of

from cuda_events._native import RaceChecker as Checker

FOUND = "found"
UNACCOUNTED = "unaccounted"
HOST_ONLY = "guards only the host's accesses"
DISJOINT = "orders work that shares no written bytes"
IMPLIED = "implied by other waits"
VERDICTS = (FOUND, UNACCOUNTED, HOST_ONLY, DISJOINT, IMPLIED)
"""Where the processes of a log differ, the first of these counts."""

CERTAIN, POSSIBLE, NOTHING = FINDINGS = "a certain race", "a possible race", "no finding"
"""The verdicts of a removal that is not explained, in the same order."""

_WRAPPER_FILE = re.compile(r"torch/cuda/streams\.py$|/include/")
_WRAPPER_MODULE = re.compile(r"lib(cuda|c10|sanitizer-public)[^/]*$")


class Site(NamedTuple):
    operation: str
    """Either "wait" or "host_wait"."""
    place: str


class Removal(NamedTuple):
    site: Site
    waits: int
    verdict: str
    detail: str


def _place(frames):
    """The innermost frame that does not merely pass the call on. One with a line is preferred."""
    callers = [
        frame
        for frame in frames
        if frame.get("function", "").rpartition(".")[2] != "synchronize"
        and not _WRAPPER_FILE.search(frame.get("file", ""))
        and not _WRAPPER_MODULE.search(frame.get("module", ""))
    ]
    lines = [f"{frame['file']}:{frame['line']}" for frame in callers if "line" in frame]
    addresses = [f"{frame.get('module')}+{frame.get('offset', 0):#x}" for frame in callers]
    return next(iter(lines + addresses), "no call site")


class Process:
    def __init__(self, records, late):
        """If `late`, a removal takes only one of a site's waits, nine tenths of the way through them."""
        self._late = late
        self._ops = [record for record in records if record["type"] == "op"]
        self._places = {record["id"]: _place(record["frames"]) for record in records if record["type"] == "site"}
        self._chains = chains_of(self._ops)
        self.waits = defaultdict(list)
        """The indices of each site's waits."""
        for index, op in enumerate(self._ops):
            if op["op"] in ("wait", "host_wait"):
                self.waits[Site(op["op"], self._place_of(op))].append(index)

    def _place_of(self, record):
        return self._places.get(record.get("site"), "no call site")

    def _findings(self, removed):
        checker = Checker(keep_displaced=False)
        for index, op in enumerate(self._ops):
            if index not in removed:
                checker.apply(op)
        checker.finish()
        records = map(json.loads, checker.take_records().splitlines())
        findings = (record for record in records if record["type"] == "finding")
        return {
            (bool(each["doubt"]), each["hazard"], each["first"]["site"], each["second"]["site"]) for each in findings
        }

    @cached_property
    def _original_findings(self):
        """The report suppresses these, or else the workload has failed already."""
        return self._findings(set())

    @cached_property
    def _original_order(self):
        return Order(self._ops, self._chains)

    @cached_property
    def _conflicts(self):
        return Conflicts(self._ops, self._chains)

    def _follows(self, clock, work):
        return clock.get(self._chains[work], -1) >= work

    def _is_ordered(self, order, first, second):
        if self._follows(order.work[second], first) or self._follows(order.work[first], second):
            return True
        remaining = dict(self._conflicts.pairs[first, second])
        for index, clock in order.reuses.items():
            reuse = self._ops[index]
            applies = "stream" not in reuse or order.work[second].get(reuse["stream"], -1) > index
            if first < index < second and applies and self._follows(clock, first):
                for page, bits in pages_of(reuse["address"], reuse["value"]):
                    remaining[page] = remaining.get(page, 0) & ~bits
        return not any(remaining.values())

    def _work_known_later(self, order):
        """Yields work on host-accessible memory of whose end the host now learns later."""
        for index, known in self._original_order.known.items():
            for chain, indices in self._conflicts.host_accessible.items():
                begin, end = (bisect.bisect(indices, clock.get(chain, -1)) for clock in (order.known[index], known))
                yield from indices[begin:end]

    def _explain(self, removed):
        original, order = self._original_order, Order(self._ops, self._chains, removed)
        for pair in self._conflicts.pairs:
            if not self._is_ordered(order, *pair) and self._is_ordered(original, *pair):
                return UNACCOUNTED, " and ".join(self._place_of(self._ops[index]) for index in pair)
        for work in self._work_known_later(order):
            return HOST_ONLY, f"to the memory of {self._place_of(self._ops[work])}"
        return IMPLIED if (order.work, order.reuses) == (original.work, original.reuses) else DISJOINT, ""

    def without(self, site, explain):
        """The verdict, and a detail."""
        waits = self.waits[site]
        removed = {waits[len(waits) * 9 // 10]} if self._late else set(waits)
        if new := self._findings(removed) - self._original_findings:
            is_possible, hazard, *_ = min(new)
            if explain:
                return FOUND, "possible " * is_possible + hazard
            return POSSIBLE if is_possible else CERTAIN, hazard
        return self._explain(removed) if explain else (NOTHING, "")


def read(log, late):
    """The processes of a log, which may be compressed."""
    records = defaultdict(list)
    with (gzip.open if log.suffix == ".gz" else open)(log, "rt") as lines:
        for record in map(json.loads, lines):
            if "process" in record:
                records[record["process"]].append(record)
    if not records or record.get("type") != "close":
        raise ValueError("the log is empty or cut off")
    return [Process(each, late) for each in records.values()]


def removals(log, is_wanted=lambda site: True, late=False, explain=True):
    processes = read(log, late)
    ranking = VERDICTS if explain else FINDINGS
    results = []
    for site in filter(is_wanted, sorted({site for process in processes for site in process.waits})):
        affected = [process for process in processes if site in process.waits]
        verdict = min((process.without(site, explain) for process in affected), key=lambda each: ranking.index(each[0]))
        results.append(Removal(site, sum(len(process.waits[site]) for process in affected), *verdict))
    return results
