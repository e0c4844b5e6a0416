"""Runs the race checker on every pair and every correct program, and checks what it reports. It needs a GPU."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import corpus_peers
import corpus_verdicts
from corpus_cases import all_cases
from corpus_processes import SKIPPED, Job, run_all


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="the folder with race_corpus and race_correct")
    add("--only", type=re.compile, default="", metavar="REGEX", help="the runs to make, by NAME.racy|mended|correct")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="the runs to make at once")
    add("--timeout", type=float, default=90, metavar="S", help="the seconds that one run may take")
    add("--logs", type=Path, metavar="DIR", help="keep the pairs' logs, every run's output, and expected.json")
    add("--peers", action="store_true", help="run compute-sanitizer and PyTorch's sanitizer instead")
    add("--also", nargs="+", default=[], metavar="PROGRAM", help="more correct programs; quote one with arguments")
    return parser.parse_args()


def report_file(case, folder):
    return folder / f"{case.label}.report.json"


def checker_job(case, folder, keep_log):
    command = [sys.executable, "-m", "cuda_events", "races", "--json", str(report_file(case, folder))]
    if keep_log and case.variant != "correct":
        command += ["--log", str(folder / f"{case.label}.jsonl")]
    return Job([*command, *case.flags, "--", *case.command], folder / f"{case.label}.stderr")


def judge(case, outcome, folder):
    """The verdict, and the remarks to print beside it."""
    if outcome.status is None:
        return "FAILED", ["timed out"]
    if outcome.status == SKIPPED:
        return "skipped", []
    try:
        findings = corpus_verdicts.read_findings(report_file(case, folder))
    except ValueError as error:
        return "FAILED", [f"status {outcome.status}", str(error)]
    problems = corpus_verdicts.problems(case.race, outcome.status, findings)
    possible = sum(finding["possible"] for finding in findings)
    return "FAILED" if problems else "ok", problems + ([f"{possible} possible"] if possible else [])


def write_expected(cases, folder):
    races = {case.name: {"hazard": case.race.hazard, "lines": case.race.lines} for case in cases if case.race}
    (folder / "expected.json").write_text(json.dumps(races, indent=2, sort_keys=True) + "\n")


def check(cases, folder, arguments):
    """Returns whether no run failed."""
    start = time.monotonic()
    for case in cases:
        report_file(case, folder).unlink(missing_ok=True)
    jobs = {case: checker_job(case, folder, keep_log=bool(arguments.logs)) for case in cases}
    tally = Counter()
    failed = []
    for case, outcome in run_all(jobs, arguments.jobs, arguments.timeout):
        verdict, remarks = judge(case, outcome, folder)
        tally[verdict] += 1
        lines = [f"{verdict:7} {outcome.seconds:5.1f} s  {case.label}  {'; '.join(remarks[:4])}".rstrip()]
        if verdict == "FAILED":
            failed.append(case.label)
            lines += [f"    {line}"[:200] for line in outcome.output.splitlines()[-25:]]
        print("\n".join(lines), flush=True)
    if failed:
        print(f"\nFailed: {' '.join(sorted(failed))}")
    print(f"\n{tally['ok']} ok, {tally['FAILED']} failed, {tally['skipped']} skipped, {time.monotonic() - start:.0f} s")
    return not failed


def main():
    arguments = parse_arguments()
    # Leaving by an exception ends the runs, which are in other process groups.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        cases = all_cases(arguments.build.resolve(), arguments.also)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"The cases cannot be listed: {error}")
    cases = [case for case in cases if arguments.only.search(case.label)]
    if not cases:
        sys.exit("No run matches --only.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (arguments.logs or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if arguments.peers:
            return 0 if corpus_peers.compare(cases, folder, arguments.jobs, arguments.timeout) else 1
        write_expected(cases, folder)
        return 0 if check(cases, folder, arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
