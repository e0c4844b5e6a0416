"""Runs the race checker on every pair, correct program and workload, and checks what it reports. It needs a GPU."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import corpus_peers
import corpus_verdicts
from corpus_cases import all_cases, runs_of
from corpus_harness import REPEAT_SECONDS
from corpus_processes import checker_job, report_file, run_all


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="the folder with race_corpus and race_correct")
    add("--only", type=re.compile, default="", metavar="REGEX", help="the cases, by NAME.racy|mended|correct|workload")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="the runs to make at once")
    add("--timeout", type=float, default=120, metavar="S", help="the seconds that one run may take")
    add("--separate", action="store_true", help="give every Python case a process, and so a log, of its own")
    add("--mark-all", action="store_true", help="give the checker that option")
    add("--repeats", type=int, default=0, metavar="N", help="first run a pair's twin, or a Python program, N times")
    add("--repeat-seconds", type=float, default=REPEAT_SECONDS, metavar="S", help="when Python's repeats end, or inf")
    add("--peers", action="store_true", help="run compute-sanitizer and PyTorch's sanitizer instead")
    add("--also", nargs="+", default=[], metavar="PROGRAM", help="more correct programs; quote one with arguments")
    keep = parser.add_mutually_exclusive_group().add_argument
    keep("--output", type=Path, metavar="DIR", help="keep every run's output and report, and the verdicts")
    keep("--logs", type=Path, metavar="DIR", help="keep those, every run's log, and expected.json")
    return parser.parse_args()


def write_expected(cases, folder):
    races = {
        case.title: {"hazard": race.hazard, "lines": race.lines, "possible": race.is_possible}
        for case in cases
        if (race := case.race)
    }
    (folder / "expected.json").write_text(json.dumps(races, indent=2, sort_keys=True) + "\n")


def check(runs, folder, arguments):
    """Returns whether no case failed. The failures are repeated at the end."""
    start = time.monotonic()
    jobs = {run: checker_job(run.label, run.command, folder, bool(arguments.logs), arguments.mark_all) for run in runs}
    repeats = {"CORPUS_REPEATS": str(arguments.repeats), "CORPUS_REPEAT_SECONDS": str(arguments.repeat_seconds)}
    for run, job in jobs.items():
        job.environment |= run.environment | repeats
    tally = Counter()
    failures = []
    with (folder / "verdicts.txt").open("w") as kept:
        for run, outcome in run_all(jobs, arguments.jobs, arguments.timeout):
            verdicts = corpus_verdicts.judge(run, outcome, report_file(run.label, folder), arguments.mark_all)
            tally.update(verdict.word for verdict in verdicts)
            failures += [verdict for verdict in verdicts if verdict.word == "FAILED"]
            lines = [f"{outcome.seconds:5.1f} s  {verdict}" for verdict in verdicts]
            if any(verdict.word == "FAILED" for verdict in verdicts) and not (arguments.output or arguments.logs):
                lines += [f"    {line}"[:200] for line in outcome.output.splitlines()[-25:]]
            for file in (sys.stdout, kept):
                print(*lines, sep="\n", file=file, flush=True)
    print("", *sorted(failures), sep="\n")
    print(f"{tally['ok']} ok, {tally['FAILED']} failed, {tally['skipped']} skipped, {time.monotonic() - start:.0f} s")
    return not failures


def main():
    arguments = parse_arguments()
    try:
        cases = all_cases(arguments.build.resolve(), arguments.also)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"The cases cannot be listed: {error}")
    cases = [case for case in cases if arguments.only.search(case.label)]
    if not cases:
        sys.exit("No case matches --only.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (arguments.logs or arguments.output or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if arguments.peers:
            return 0 if corpus_peers.compare(cases, folder, arguments.jobs, arguments.timeout) else 1
        if arguments.logs:
            write_expected(cases, folder)
        return 0 if check(runs_of(cases, arguments.separate), folder, arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
