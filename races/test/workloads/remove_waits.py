"""Removes the waits of each call site from the workloads, and accounts for every removal that gives no finding.

It takes the logs that run_corpus.py --logs keeps, and needs no GPU. But a correct run's log does not hold the host's
accesses. So --live runs the workloads again on a GPU, each without one synchronize() that guards only those.

With --beside, it only compares what each removal gives in the logs of default runs and in those of --mark-all. A log
keeps the marking of its run, so the launches that a missing wait would have had marked stay unmarked. With --late,
both runs need the same number of rounds, or else they lose different waits.
"""

import argparse
import linecache
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import corpus_verdicts
from corpus_cases import runs_of, workloads
from corpus_processes import checker_job, report_file, run_all
from workloads import host_waits
from workloads.removals import CERTAIN, FOUND, HOST_ONLY, UNACCOUNTED, removals

FAILED = "FAILED"
UNTOUCHED = "guards memory that the host does not touch"
MISSED = "CERTAIN ONLY WITH --mark-all"
ADDED = "CERTAIN ONLY BY DEFAULT"

# A live run cannot show that the host keeps away from some memory, so these are judged from the copies' call stacks.
UNTOUCHED_BECAUSE = {
    "torch/_inductor/runtime/benchmarking.py": "the autotuner saves arguments there, and restores them on one stream",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG", help="NAME.workload.jsonl, or the same compressed with gzip")
    add("--live", type=Path, metavar="DIR", help="run the removals on a GPU, and keep their outputs and reports here")
    add("--late", action="store_true", help="leave out only one late wait of each call site")
    add("--beside", nargs="+", type=Path, metavar="LOG", help="compare with these logs of runs with --mark-all")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="the logs or runs to take at once")
    add("--timeout", type=float, default=120, metavar="S", help="the seconds that one live run may take")
    arguments = parser.parse_args()
    if arguments.live and (arguments.late or arguments.beside):
        parser.error("--live cannot be combined with --late or --beside")
    if arguments.beside and sorted(map(name_of, arguments.logs)) != sorted(map(name_of, arguments.beside)):
        parser.error("the logs of --beside must have the same names as the others")
    return arguments


def name_of(log):
    return log.name.partition(".")[0]


def calls_synchronize(site):
    file, _, line = site.place.rpartition(":")
    is_workload_source = file.endswith(".py") and Path(file).name != "corpus_harness.py"
    return site.operation == "host_wait" and is_workload_source and "synchronize(" in linecache.getline(file, int(line))


def replayed(logs, workers, analyse):
    """Yields the name of each log with each of its removals, or with the reason why it cannot be read."""
    with ProcessPoolExecutor(min(workers, len(logs))) as pool:
        for log, future in [(log, pool.submit(analyse, log)) for log in logs]:
            name = name_of(log)
            try:
                yield from ((name, removal) for removal in future.result())
            except (OSError, EOFError, ValueError) as error:
                yield name, str(error)


def judge_beside(default, marked):
    """Either removal is None if its log has no such call site."""
    is_certain = [each is not None and each.verdict == CERTAIN for each in (default, marked)]
    if is_certain[0] == is_certain[1]:
        verdict = "certain in both" if is_certain[0] else "certain in neither"
    else:
        verdict = ADDED if is_certain[0] else MISSED
    sides = [f"{each.verdict} ({each.waits} waits)" if each else "no such call site" for each in (default, marked)]
    return (default or marked)._replace(verdict=verdict, detail="{} by default, {} with --mark-all".format(*sides))


def compared(arguments):
    """Yields as `replayed` does."""
    default, marked = {}, {}
    analyse = partial(removals, late=arguments.late, explain=False)
    for logs, results in ((arguments.logs, default), (arguments.beside, marked)):
        for name, removal in replayed(logs, arguments.jobs, analyse):
            if isinstance(removal, str):
                yield name, removal
            else:
                results[name, removal.site] = removal
    for key in sorted(default | marked):
        yield key[0], judge_beside(default.get(key), marked.get(key))


def judge_live(site, outcome, report):
    if host_waits.SKIPPED_MESSAGE not in outcome.output:
        return FAILED, "the wait was not skipped"
    try:
        findings = [each for each in corpus_verdicts.read_report(report)["findings"] if not each["possible"]]
    except ValueError as error:
        return FAILED, str(error)
    if findings:
        return FOUND, corpus_verdicts.describe(findings[0])
    if outcome.status is None:
        return UNACCOUNTED, "timed out"
    for file, reason in UNTOUCHED_BECAUSE.items():
        if f"/{file}:" in site.place:
            return UNTOUCHED, reason
    return UNACCOUNTED, f"no finding, and status {outcome.status}"


def live(arguments):
    """Yields as `replayed` does. The logs must come from this machine, whose paths they hold."""
    folder = arguments.live.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    commands = {run.cases[0].name: run.command for run in runs_of(workloads())}
    jobs = {}
    for name, removal in replayed(arguments.logs, arguments.jobs, partial(removals, is_wanted=calls_synchronize)):
        if isinstance(removal, str) or removal.verdict != HOST_ONLY:
            yield name, removal
        elif name not in commands:
            yield name, "there is no workload of this name"
        else:
            label = f"{name}.{len(jobs)}"
            job = jobs[name, removal, label] = checker_job(label, commands[name], folder)
            job.environment[host_waits.VARIABLE] = removal.site.place
            # With the cache of an earlier run, Inductor would not tune, and so not reach the waits that it makes then.
            job.environment["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(prefix=f"{label}.", dir=folder)
    for (name, removal, label), outcome in run_all(jobs, arguments.jobs, arguments.timeout):
        verdict, detail = judge_live(removal.site, outcome, report_file(label, folder))
        yield name, removal._replace(verdict=verdict, detail=f"{detail} (live, as {label})")


def describe(name, removal):
    """The verdict, and the line to print."""
    if isinstance(removal, str):
        return FAILED, f"{name}: {FAILED}: {removal}"
    site, waits, verdict, detail = removal
    line = f"{name}: {waits} x {site.operation} at {site.place}: {verdict}{f': {detail}' if detail else ''}"
    return verdict, re.sub(r"\S*/(site-packages|races/test)/", "", line)


def main():
    arguments = parse_arguments()
    tally, failures = Counter(), []
    if arguments.live:
        results = live(arguments)
    elif arguments.beside:
        results = compared(arguments)
    else:
        results = replayed(arguments.logs, arguments.jobs, partial(removals, late=arguments.late))
    for result in results:
        verdict, line = describe(*result)
        print(line, flush=True)
        tally[verdict] += 1
        if verdict in (UNACCOUNTED, FAILED, MISSED, ADDED):
            failures.append(line)
    print("", *failures, f"{tally.total()} removals", sep="\n")
    for verdict, count in tally.most_common():
        print(f"{count:5} {verdict}")
    return 1 if failures or not tally else 0


if __name__ == "__main__":
    sys.exit(main())
