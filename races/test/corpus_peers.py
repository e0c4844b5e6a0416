"""Runs compute-sanitizer and PyTorch's stream sanitizer on the pairs, and prints which races each finds."""

import re
from collections import Counter, defaultdict

from corpus_cases import runs_of
from corpus_processes import SKIPPED, Job, run_all

SANITIZER = ["compute-sanitizer", "--report-api-errors", "no"]
CXX_TOOLS = {
    "memcheck": [*SANITIZER, "--tool", "memcheck", "--track-stream-ordered-races", "all"],
    "racecheck": [*SANITIZER, "--tool", "racecheck"],
}


def _jobs(cases, folder):
    for run in runs_of([case for case in cases if not case.pause], separate=True):
        (case,) = run.cases
        if case.is_python and case.variant in ("racy", "mended"):
            output = folder / f"{case.label}.pytorch.txt"
            yield (case, "pytorch"), Job(run.command, output, run.environment | {"TORCH_CUDA_SANITIZER": "1"})
        elif case.variant == "racy":
            for tool, prefix in CXX_TOOLS.items():
                yield (case, tool), Job([*prefix, *run.command], folder / f"{case.label}.{tool}.txt")


def _answer(tool, outcome):
    """One word for the run, and a line of the tool's own that explains it."""
    if outcome.status is None:
        return "timeout", ""
    if outcome.status == SKIPPED or re.search(r"(?m)^case .*: skipped$", outcome.output):
        return "skipped", ""
    if tool == "pytorch":
        if "CSAN detected a possible data race" in outcome.output:
            return "reported", ""
    # A tool that cannot attach also counts an error, but then the program fails too.
    elif outcome.status == 0 and re.search(r"(ERROR|RACECHECK) SUMMARY: [1-9]", outcome.output):
        return "reported", "".join(re.findall(r"(?m)^=+ (?!COMPUTE-SANITIZER)(\S.*)", outcome.output)[:1])
    elif report := re.search(r"(?m)^=+ ((Use-|Invalid __global__).*)", outcome.output):
        return "reported", report[1]  # memcheck stops the kernel, which fails the program.
    if outcome.status == 0 and re.search(r"(?m)^case .*: ok$", outcome.output):
        return "silent", ""
    return "error", " | ".join(outcome.output.strip().splitlines()[-3:])


def compare(cases, folder, workers, timeout):
    """Returns whether every tool ran to its end."""
    answers = defaultdict(Counter)
    reported = defaultdict(list)
    for (case, tool), outcome in run_all(dict(_jobs(cases, folder)), workers, timeout):
        answer, detail = _answer(tool, outcome)
        print(f"{answer:8} {outcome.seconds:5.1f} s  {tool:9} {case.label}  {detail}"[:200].rstrip(), flush=True)
        answers[tool, case.variant][answer] += 1
        if answer == "reported":
            reported[tool, case.variant].append(case.name)
    for (tool, variant), counts in sorted(answers.items()):
        tally = ", ".join(f"{count} {answer}" for answer, count in sorted(counts.items()))
        print(f"\n{tool} on {counts.total()} {variant} programs: {tally}")
        print(f"  reported: {', '.join(sorted(reported[tool, variant])) or 'none'}")
    return not any(counts["error"] or counts["timeout"] for counts in answers.values())
