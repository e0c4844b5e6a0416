"""Compares the checker's status and report with what the cases of a run expect."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from corpus_processes import SKIPPED

RACE_FOUND = 66


class Verdict(NamedTuple):
    label: str
    word: str
    """Either "ok", "skipped" or "FAILED"."""
    remarks: list

    def __str__(self):
        return f"{self.word:7} {self.label}  {'; '.join(self.remarks[:3])}"[:300].rstrip()


def read_report(file):
    """Raises ValueError if the file is not a report that this runner understands."""
    try:
        report = json.loads(file.read_text())
        if (report["format"], report["version"]) != ("cuda-events races", 2):
            raise ValueError("unknown format or version")
        return {**report, "pairs": [pair for finding in report["findings"] for pair in finding["pairs"]]}
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"no usable report: {error}") from error


def _lines(finding):
    locations = (finding[side].get("location") for side in ("first", "second"))
    return [(Path(place["file"]).name, place["line"]) if place and place["file"] else None for place in locations]


def _describe(hazard, lines):
    return f"{hazard} at " + " and ".join(f"{line[0]}:{line[1]}" if line else "an unknown line" for line in lines)


def describe(finding):
    return "possible " * finding["possible"] + _describe(finding["hazard"], _lines(finding))


def _is_on_marked_lines(finding, race):
    return race is not None and len(set(race.lines) & set(_lines(finding))) >= min(2, len(race.lines))


def _owner(finding, cases):
    """The case whose lines the finding names, or else whose functions its stacks hold, or else None."""
    if len(cases) == 1:
        return cases[0]
    functions = {frame["function"] for side in ("first", "second") for frame in finding[side]["stack"]}
    by_lines = (case for case in cases if _is_on_marked_lines(finding, case.race))
    by_functions = (case for case in cases if set(case.name.split("-")) <= functions)
    return next(by_lines, None) or next(by_functions, None)


def _finding_problems(case, findings):
    """A certain race may have possible ones beside it. A possible race must be the only finding."""
    race = case.race
    counts_possible = race.is_possible if race else case.is_strict
    counted = [each for each in findings if counts_possible or not each["possible"]]
    expected = [each for each in counted if _is_on_marked_lines(each, race) and each["possible"] == race.is_possible]
    problems = [f"unexpected {describe(each)}" for each in counted if each not in expected]
    if race:
        named = {line for each in expected for line in _lines(each)}
        if not set(race.lines) <= named or race.hazard not in (each["hazard"] for each in expected):
            reported = ", ".join(map(describe, findings)) or "nothing"
            missed = "possible " * race.is_possible + _describe(race.hazard, race.lines)
            problems.append(f"missed {missed} (reported: {reported})")
    return problems


def results_of(case, output):
    """What the program printed at the end of the case, once for each rank."""
    return set(re.findall(rf"(?m)^case {re.escape(case.name)}: (.*)", output))


def _judge_case(case, findings, output):
    results = {"ok"} if case.is_foreign else results_of(case, output)
    if results == {"skipped"}:
        return Verdict(case.label, "skipped", [])
    problems = sorted(results - {"ok"}) if results else ["it did not reach its end"]
    problems += _finding_problems(case, findings)
    possible = sum(each["possible"] for each in findings)
    return Verdict(case.label, "FAILED" if problems else "ok", problems + [f"{possible} possible"] * bool(possible))


def _run_problems(report, status):
    problems = [f"incomplete: {json.dumps(report['incomplete'])}"] if report.get("incomplete") else []
    problems += [f"error: {error}" for error in report["errors"]]
    expected = RACE_FOUND if any(not each["possible"] for each in report["findings"]) else 0
    if status != expected:
        problems.append("timed out" if status is None else f"status {status}, not {expected}")
    return problems


def judge(run, outcome, report_file, mark_all=False):
    """A verdict for each case, and one for a shared run if something is wrong that belongs to no case."""
    if outcome.status == SKIPPED:
        return [Verdict(case.label, "skipped", []) for case in run.cases]
    try:
        report = read_report(report_file)
    except ValueError as error:
        ending = "timed out" if outcome.status is None else f"status {outcome.status}"
        return [Verdict(case.label, "FAILED", [ending, str(error)]) for case in run.cases]
    owned = {case: [] for case in (*run.cases, None)}
    for finding in report["pairs"]:
        owned[_owner(finding, run.cases)].append(finding)
    verdicts = [_judge_case(case, owned[case], outcome.output) for case in run.cases]
    problems = _run_problems(report, outcome.status) + [f"unexpected {describe(each)}" for each in owned[None]]
    kernels, marked = (report["checked"].get(key, 0) for key in ("kernels", "marked_kernels"))
    if marked != kernels if mark_all else run.cases[0].is_mostly_unmarked and 2 * marked > kernels:
        problems.append(f"{marked} of {kernels} launches were marked")
    if not problems or all(verdict.word == "skipped" for verdict in verdicts):
        return verdicts
    if len(verdicts) == 1:
        return [Verdict(verdicts[0].label, "FAILED", problems + verdicts[0].remarks)]
    return [*verdicts, Verdict(run.label, "FAILED", problems)]
