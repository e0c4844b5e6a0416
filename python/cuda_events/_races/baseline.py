"""Tells the findings that an earlier report has from new ones, whichever lines they have moved to."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Hashable

from .._stacks import names
from .._stacks.frames import Frame
from .._stacks.user_frames import is_wrapper
from . import saved_report
from .findings import Finding, join
from .pairs import Pair, Side
from .report import Report

_Lines = list[tuple[Frame | None, Frame | None]]  # Each is the baseline's, and then this run's.


def _function(frame: Frame | None) -> Hashable:
    return frame and (frame.function, (frame.file or frame.module).rpartition("/")[2])


def _is_same_code(old: Frame | None, new: Frame | None) -> bool:
    """A line must not have moved if its text can no longer be read, or if a copy of it has come or gone."""
    if _function(old) != _function(new):
        return False
    if not (old and new and old.source):
        return True
    if old.folder and new.folder and old.folder != new.folder:
        return False
    if not new.source:
        return old.line == new.line
    is_equal = (old.source, old.fingerprint) == (new.source, new.fingerprint)
    return is_equal and (old.copies == new.copies or old.line == new.line)


def _index_keys(pair: Pair) -> list[Hashable]:
    """Two pairs that match have one of these in common."""

    def keys(side: Side) -> list[Hashable]:
        is_native = side.node or not (side.location and side.location.is_python)
        name = names.qualified(side.name) if is_native else None
        return list(filter(None, [_function(side.location) or side.kind, _function(side.library_location), name]))

    return list(itertools.product(keys(pair.first), keys(pair.second)))


def _number(frame: Frame | None) -> int:
    return frame.line or frame.offset if frame else 0


def _library_line(side: Side) -> Frame | None:
    return side.library_location if side.library_location and not is_wrapper(side.library_location) else None


class Baseline:
    """Without a file, it knows no finding. Raises CommandError for a bad one."""

    def __init__(self, path: str | None) -> None:
        self._findings: list[Finding] = []
        self._version = 0
        self._failed: set[Hashable] = set()  # The pairs that have failed a test.
        self._matches: dict[Hashable, list[tuple[Pair, _Lines]]] = {}
        if path:
            report, self._version = saved_report.read(path, "the baseline")
            self._findings = report.findings + report.known
        # Version 1 has one finding for both directions between two lines.
        if self._version == 1:
            for finding in self._findings:
                finding.pairs.append(
                    dataclasses.replace(finding.shown, first=finding.shown.second, second=finding.shown.first)
                )
        self._finding_of = {pair: finding for finding in self._findings for pair in finding.pairs}
        self._index: dict[Hashable, list[Pair]] = defaultdict(list)
        for pair in self._finding_of:
            for key in _index_keys(pair):
                self._index[key].append(pair)

    def apply(self, report: Report) -> Report:
        """Moves the known findings aside, and numbers the others."""
        if self._version:
            report.findings, report.known, seen = self._split(report.findings + report.known)
            report.mended = len(self._findings) - seen
        for number, finding in enumerate(report.findings, 1):
            finding.number = number
        return report

    def new_among(self, findings: list[Finding]) -> list[Finding]:
        """Those of one test. They stay new in the report of the whole run."""
        new = self._split(findings)[0]
        self._failed |= {pair.identity for finding in new for pair in finding.pairs}
        return new

    def _split(self, findings: list[Finding]) -> tuple[list[Finding], list[Finding], int]:
        """The new findings, the known ones, and how many of the baseline's those are.

        Which tensors share memory can change with the allocator's choices. So a new pair on reused memory is known too,
        if it lacks the same wait as a known finding and has one of that finding's accesses.
        """
        matched = self._match([pair for finding in findings for pair in finding.pairs])
        new: list[Finding] = []
        known: list[Finding] = []
        seen = set()
        for finding in findings:
            olds = {matched[pair] for pair in finding.pairs if pair in matched}
            alike = [
                old
                for old in (self._findings if _waits_in_a_library(finding) else olds)
                if _have_the_same_wait(old, finding)
            ]
            is_known = {
                pair: pair.identity not in self._failed
                and (pair in matched or any(self._shares_a_side(old, pair) for old in alike))
                for pair in finding.pairs
            }
            seen |= {*olds, *alike}
            for group, wanted in ((new, False), (known, True)):
                if pairs := [pair for pair in finding.pairs if is_known[pair] == wanted]:
                    group.append(dataclasses.replace(finding, pairs=pairs))
        return new, join((None, [each]) for each in known), len(seen)

    def _match(self, pairs: list[Pair]) -> dict[Pair, Finding]:
        """A known pair stands for one place, so a copy of its lines is new. Lines that have stayed come first."""
        matched: dict[Pair, Finding] = {}
        taken: dict[Pair, list[int]] = {}
        for may_have_moved in (False, True):
            for pair in pairs:
                for old, lines in self._candidates(pair) if pair not in matched else ():
                    before, now = ([_number(each[index]) for each in lines] for index in (0, 1))
                    if (may_have_moved or before == now) and taken.setdefault(old, now) == now:
                        matched[pair] = self._finding_of[old]
                        break
        return matched

    def _candidates(self, pair: Pair) -> list[tuple[Pair, _Lines]]:
        if pair.identity not in self._matches:
            self._matches[pair.identity] = [
                (old, first + second)
                for old in dict.fromkeys(old for key in _index_keys(pair) for old in self._index.get(key, ()))
                if (pair.possible or not old.possible)
                and (first := self._same_lines(old, pair, 0))
                and (second := self._same_lines(old, pair, 1))
            ]
        return self._matches[pair.identity]

    def _shares_a_side(self, old: Finding, pair: Pair) -> bool:
        return (pair.reused or pair.second.kind == "block_free") and any(
            (pair.possible or not each.possible)
            and (self._same_lines(each, pair, 0) or self._same_lines(each, pair, 1))
            for each in old.pairs
        )

    def _same_lines(self, old_pair: Pair, new_pair: Pair, index: int) -> _Lines:
        """The lines that make the sides of that index the same access. There are none if they differ."""
        old, new = old_pair.sides[index], new_pair.sides[index]
        lines: _Lines = list(itertools.zip_longest(old_pair.paths[index], new_pair.paths[index])) or [(None, None)]
        if self._version == 1:  # It knows a backward kernel only by its name, and has one finding for a user's line.
            lines = [(None, None) if new.node and not new.own_location else (old.location, new.location)]
        elif _library_line(old) and (old.library_orders_streams or new.library_orders_streams):
            lines = [(old.library_location, new.library_location)]
        elif _library_line(old) or _library_line(new):
            lines.append((_library_line(old), _library_line(new)))
        has_text = all(frame and frame.source for each in lines for frame in each)
        is_same = (
            old.kind == new.kind and all(_is_same_code(*each) for each in lines) and (has_text or old.name == new.name)
        )
        return lines if is_same else []


def _waits_in_a_library(finding: Finding) -> bool:
    line = finding.wait and finding.wait.location
    return line is not None and any(_library_line(side) == line for side in finding.shown.sides)


def _have_the_same_wait(old: Finding, new: Finding) -> bool:
    if old.wait is None or new.wait is None:
        return False
    return old.wait.position == new.wait.position and _is_same_code(old.wait.location, new.wait.location)
