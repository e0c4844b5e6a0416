"""Lists the pairs, the correct programs and the workloads, with what the checker must say of each."""

import itertools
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
ALLOCATORS = {"native": "backend:native", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}

# The slowest first.
WORKLOADS = (
    "workloads.training",
    "workloads.language_models",
    "workloads.distributed",
    "workloads.arrays",
    "workloads.kernel_chains",
)
PYTHON_CASES = (
    "corpus.nccl_pairs",
    "correct.nccl_programs",
    "corpus.pytorch_pairs",
    "corpus.housekeeping_pairs",
    "corpus.triton_pairs",
    "corpus.cupy_pairs",
    "corpus.block_pairs",
    "corpus.long_run_pairs",
    "correct.pytorch_programs",
    "correct.housekeeping_programs",
    "correct.block_programs",
    "correct.cupy_programs",
)


@dataclass(frozen=True)
class Race:
    hazard: str
    lines: tuple
    """The (file name, line) of the operations. There is only one where the checker cannot know the other."""
    is_possible: bool = False
    """Whether it must be reported as a possible race, and not as a certain one."""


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
    is_strict: bool = False
    """Whether a possible race fails a variant that has no race. Other programs may order their work through flags."""
    allocator: str = ""
    """A key of ALLOCATORS, if the case chooses a setting for PyTorch's allocator."""
    is_mostly_unmarked: bool = False
    """Whether the case would prove nothing unless most of its launches ran unmarked."""

    @property
    def title(self):
        return f"{self.name}.{self.allocator}" if self.allocator else self.name

    @property
    def suffix(self):
        return self.variant + (f".{self.pause}ms" if self.pause else "")

    @property
    def label(self):
        return f"{self.title}.{self.suffix}"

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

    @property
    def environment(self):
        allocator = self.cases[0].allocator
        return {"PYTORCH_CUDA_ALLOC_CONF": ALLOCATORS[allocator]} if allocator else {}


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


def _variants(name, hazard, marked, is_possible):
    if not hazard:
        return {"correct": None}
    lines = tuple(line for part in name.split("-") for line in marked[part])
    if not 1 <= len(lines) <= 3:
        raise ValueError(f"the pair {name} has {len(lines)} marked lines")
    return {"racy": Race(hazard, lines, is_possible), "mended": None}


def _compiled_cases(program, marked):
    for name, hazard, traits in _listing([program]):
        for variant, race in _variants(name, hazard, marked, "possible" in traits).items():
            command = (str(program), variant) if hazard else (str(program),)
            yield Case(
                name, variant, command, race=race, is_strict="strict" in traits, is_mostly_unmarked="unmarked" in traits
            )


def _python_cases(module, marked):
    """Their commands need this folder on PYTHONPATH."""
    python = (sys.executable, "-m", module)
    for name, hazard, traits in _listing(python):
        start = (sys.executable, str(HERE / "corpus_ranks.py"), *python) if "ranks" in traits else python
        allocators = [trait for trait in traits if trait in ALLOCATORS] or [""]
        for allocator, pause in itertools.product(allocators, PAUSES_MS if "paused" in traits else (None,)):
            group = "" if "alone" in traits else ".".join(filter(None, [module.split(".")[1], allocator]))
            is_possible = "possible" in traits and allocator != "async"
            for variant, race in _variants(name, hazard, marked, is_possible).items():
                program = (*start, *([f"--pause={pause}"] if pause else []), variant)
                kind = "workload" if module in WORKLOADS else variant
                yield Case(name, kind, program, group, pause, race, is_strict=True, allocator=allocator)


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
