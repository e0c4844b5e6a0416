"""Lists the pairs, the correct programs and the workloads, with what the checker must say of each."""

import re
import shlex
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MARKER = re.compile(r"(?://|#) race: (\w+)$")
PAUSES_MS = (0, 20, 500)

# The slowest first.
WORKLOADS = ("workloads.training", "workloads.language_models", "workloads.distributed", "workloads.arrays")
PYTHON_CASES = (
    "corpus.nccl_pairs",
    "correct.nccl_programs",
    "corpus.pytorch_pairs",
    "corpus.housekeeping_pairs",
    "correct.pytorch_programs",
    "correct.housekeeping_programs",
)


@dataclass(frozen=True)
class Race:
    hazard: str
    lines: tuple
    """The (file name, line) of the operations. There is only one where the checker cannot know the other."""


@dataclass(frozen=True)
class Case:
    """One variant of one program. The parts of a name such as "mixed_graph-copy" may each mark lines."""

    name: str
    variant: str
    """Either "racy", "mended", "correct" or "workload"."""
    program: tuple
    """The command, up to the case's name."""
    group: str = ""
    """The cases of one group and variant can share a process."""
    pause: int | None = None
    race: Race | None = None
    is_foreign: bool = False
    """Whether the program is not the corpus's own, and so takes no name and prints no result."""

    @property
    def suffix(self):
        return self.variant + (f".{self.pause}ms" if self.pause else "")

    @property
    def label(self):
        return f"{self.name}.{self.suffix}"

    @property
    def is_python(self):
        return self.program[0] == sys.executable and not self.is_foreign


@dataclass(frozen=True)
class Run:
    """One run of the checker."""

    label: str
    cases: tuple

    @property
    def command(self):
        first = self.cases[0]
        return [*first.program, *([] if first.is_foreign else (case.name for case in self.cases))]


def runs_of(cases, separate=False):
    """Each pause has a run of its own, since the checker merges the findings of the same lines."""
    shared = defaultdict(list)
    for case in cases:
        shared[f"{case.group}.{case.suffix}" if case.group and not separate else case.label].append(case)
    return [Run(label, tuple(members)) for label, members in shared.items()]


def _marked_lines():
    lines = defaultdict(list)
    for file in sorted([*HERE.glob("corpus/*.cu"), *HERE.glob("corpus/*.py")]):
        for number, text in enumerate(file.read_text().splitlines(), start=1):
            if marker := MARKER.search(text):
                lines[marker[1]].append((file.name, number))
    return lines


def _listing(program):
    """Yields each case's name, hazard and traits."""
    rows = subprocess.run([*program, "--list"], cwd=HERE, stdout=subprocess.PIPE, text=True, check=True).stdout
    for row in rows.splitlines():
        name, hazard, traits = [*row.split("\t"), "", ""][:3]
        yield name, hazard, traits.split()


def _variants(name, hazard, marked):
    if not hazard:
        return {"correct": None}
    lines = tuple(line for part in name.split("-") for line in marked[part])
    if not 1 <= len(lines) <= 3:
        raise ValueError(f"the pair {name} has {len(lines)} marked lines")
    return {"racy": Race(hazard, lines), "mended": None}


def _compiled_cases(program, marked):
    for name, hazard, _ in _listing([program]):
        for variant, race in _variants(name, hazard, marked).items():
            yield Case(name, variant, (str(program), variant) if hazard else (str(program),), race=race)


def _python_cases(module, marked):
    """Their commands need this folder on PYTHONPATH."""
    python = (sys.executable, "-m", module)
    for name, hazard, traits in _listing(python):
        start = (sys.executable, str(HERE / "corpus_ranks.py"), *python) if "ranks" in traits else python
        group = "" if "alone" in traits else module.split(".")[1]
        for variant, race in _variants(name, hazard, marked).items():
            for pause in PAUSES_MS if "paused" in traits else (None,):
                program = (*start, *([f"--pause={pause}"] if pause else []), variant)
                yield Case(name, "workload" if module in WORKLOADS else variant, program, group, pause, race)


def _others(commands):
    names = set()
    for command in commands:
        words = shlex.split(command)
        name = "_".join(re.sub(r"\W", "_", Path(word).stem) for word in words)
        while name in names:
            name += "_"
        names.add(name)
        yield Case(name, "correct", tuple(words), is_foreign=True)


def workloads():
    return [case for module in WORKLOADS for case in _python_cases(module, {})]


def all_cases(build, other_commands):
    """Every case, the slowest kinds first."""
    marked = _marked_lines()
    return [
        *workloads(),
        *(case for module in PYTHON_CASES for case in _python_cases(module, marked)),
        *_others(other_commands),
        *_compiled_cases(build / "race_correct", marked),
        # The pairs that load libraries are listed last.
        *reversed(list(_compiled_cases(build / "race_corpus", marked))),
    ]
