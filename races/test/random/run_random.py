"""Runs seeded random CUDA programs under `cuda-events races`, and judges its findings by an oracle.

Every reported pair must race, every racy program must give a certain race, and no coverage may be lost. With
--steps, a wait is dropped or weakened in only one step of the last quarter. One that the program never had is missing
in all.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import source
from generator import OPTIONAL, generate
from oracle import Order

# The limits that these programs meet. None of them can hide a race between streams.
STANDING_LIMITS = {"threads", "zero_copy", "host_transfers", "shared_pages"}
TALLIES = ["programs", "racy", "late", "passed", "false pairs", "possible-only", "other faults", "kernels", "marked"]


class Program:
    def __init__(self, seed, options, folder):
        self.seed = seed
        generated = generate(seed, options.without)
        self.order = Order(generated.steps)
        self.is_late = bool(generated.mended) and options.steps > 1
        self.race = self.order.first_race()
        late = Random(seed).randrange(options.steps * 3 // 4, options.steps)
        self.text, self._steps = source.write(generated, options.steps, late)
        self.path = folder / f"seed_{seed}.py"
        self.path.write_text(self.text)

    def faults(self, findings):
        """Yields a tally's name and a description for each."""
        for finding in findings:
            runs = [self._run_of(finding[side]) for side in ("first", "second")]
            if not (all(run in self.order.runs for run in runs) and self.order.races(*runs)):
                yield "false pairs", f"no race, but reported: {_describe(finding)}"
        if self.race and all(finding["possible"] for finding in findings):
            yield "possible-only" if findings else "passed", f"no certain race was reported for {self._example()}"

    def listing(self):
        return "".join(f"{number:5}  {line}\n" for number, line in enumerate(self.text.splitlines(), 1))

    def _run_of(self, side):
        places = (side["location"], side["launch_location"])
        return tuple(self._steps.get(each["line"]) if _file(each) == self.path.name else None for each in places)

    def _example(self):
        lines = {step: number for number, step in self._steps.items()}
        return " and ".join(
            f"line {lines[work]}" + (f" (launched at {lines[launch]})" if launch else "") for work, launch in self.race
        )


def _file(location):
    return Path(location["file"]).name if location and location["file"] else None


def _describe(finding):
    sides = [finding["first"], finding["second"]]
    places = [f"{side['kind']} at {_file(side['location'])}:{(side['location'] or {}).get('line')}" for side in sides]
    return f"{'possible ' * finding['possible']}{finding['hazard']}, {' and '.join(places)}"


def _check(programs, options, report):
    """Runs the programs in one process."""
    variables = ["CUDA_DEVICE_MAX_CONNECTIONS=32"]
    if options.scripted:
        library = options.scripted.absolute() / "driver" / "libcuda.so.1"
        folders = os.pathsep.join(filter(None, [str(library.parent), os.getenv("LD_LIBRARY_PATH")]))
        variables += [f"LD_LIBRARY_PATH={folders}", f"CUDA_EVENTS_RACES_SANITIZER={library}"]
    execute = [sys.executable, Path(__file__).with_name("execute.py"), *(each.path for each in programs)]
    checker = [sys.executable, "-m", "cuda_events", "races", "--json", report] + ["--mark-all"] * options.mark_all
    command = [*checker, "--", "env", *variables, *execute]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_batch(seeds, options):
    """Returns the tallies, the faults of the whole process, and those of each failing seed with its listing."""
    with tempfile.TemporaryDirectory() as folder:
        programs = [Program(seed, options, Path(folder)) for seed in seeds]
        done = _check(programs, options, path := Path(folder) / "report.json")
        if not path.exists() or not path.stat().st_size:
            return Counter({"other faults": 1}), [f"there is no report:\n{done.stderr}"], {}
        report = json.loads(path.read_text())

    general = [f"error: {each}" for each in report["errors"]]
    if lost := {key: count for key, count in report["unchecked"].items() if key not in STANDING_LIMITS}:
        general.append(f"not checked: {lost}")
    finished = len(done.stdout.splitlines())
    if finished < len(programs):
        own_lines = done.stderr.rpartition("\ncuda-events races:")[0] or done.stderr
        general.append(f"seed {seeds[finished]} did not end:\n{own_lines[-2000:]}\n{programs[finished].listing()}")
    elif done.returncode not in (0, 66):
        general.append(f"status {done.returncode}")

    findings = defaultdict(list)
    names = {each.path.name for each in programs}
    for finding in (pair for each in report["findings"] for pair in each["pairs"]):
        if name := next(
            filter(names.__contains__, (_file(finding[side]["location"]) for side in ("second", "first"))), None
        ):
            findings[name].append(finding)
        else:
            general.append(f"a finding outside the programs: {_describe(finding)}")

    tallies, failures = Counter({"programs": finished, "other faults": len(general)}), {}
    tallies.update(kernels=report["checked"]["kernels"], marked=report["checked"]["marked_kernels"])
    for program in programs[:finished]:
        faults = list(program.faults(findings[program.path.name]))
        tallies.update(["racy"] * bool(program.race) + ["late"] * program.is_late + [name for name, _ in faults])
        if faults:
            failures[program.seed] = "".join(f"  {text}\n" for _, text in faults) + program.listing()
    return tallies, [f"seeds {seeds[0]} to {seeds[-1]}: {each}" for each in general], failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--programs", type=int, default=2400, help="how many to run (default: %(default)s)")
    add("--seed", type=int, default=0, help="that of the first program; the others count up from it")
    add("--jobs", type=int, default=1, help="how many processes share the programs")
    add("--steps", type=int, default=1, help="how often each program runs in a row")
    add("--mark-all", action="store_true", help="give the checker that option")
    add("--without", nargs="+", default=[], choices=OPTIONAL, help="ingredients to leave out")
    add("--scripted", type=Path, metavar="BUILD", help="run on this build of races/test/scripted, and not on a GPU")
    options = parser.parse_args()
    if min(options.programs, options.jobs, options.steps) < 1:
        parser.error("--programs, --jobs and --steps must be at least 1")

    seeds = range(options.seed, options.seed + options.programs)
    size = -(-len(seeds) // options.jobs)
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    tallies, failures = Counter(), {}
    with ProcessPoolExecutor(options.jobs) as pool:
        for counts, general, failed in pool.map(partial(run_batch, options=options), batches):
            tallies += counts
            failures |= failed
            for text in general:
                print(text)
    if failures:
        shortest = min(failures, key=lambda seed: len(failures[seed]))
        print(f"failing seeds: {' '.join(map(str, failures))}\nthe shortest is seed {shortest}:\n{failures[shortest]}")
    print(", ".join(f"{tallies[name]} {name}" for name in TALLIES))
    return 1 if failures or tallies["other faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
