"""Lists the pairs and the correct programs, with what the checker must say of each."""

import re
import shlex
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).resolve().parent / "corpus"
CORRECT = Path(__file__).resolve().parent / "correct"
MARKER = re.compile(r"(?://|#) race: (\w+)$")


@dataclass(frozen=True)
class Race:
    hazard: str
    lines: tuple
    """The (file name, line) of both operations, or of one where the checker cannot know the other."""


@dataclass(frozen=True)
class Case:
    """One run of one program."""

    name: str
    variant: str
    """Either "racy", "mended" or "correct"."""
    command: tuple
    flags: tuple = ()
    race: Race | None = None

    @property
    def label(self):
        return f"{self.name}.{self.variant}"

    @property
    def is_python(self):
        return self.command[0] == sys.executable


def _marked_lines():
    lines = defaultdict(list)
    for file in sorted([*CORPUS.glob("*.cu"), *CORPUS.glob("*.py")]):
        for number, text in enumerate(file.read_text().splitlines(), start=1):
            if marker := MARKER.search(text):
                lines[marker[1]].append((file.name, number))
    return lines


def _listing(program):
    return subprocess.run([*program, "--list"], stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def _pairs(program):
    marked = _marked_lines()
    for row in _listing(program):
        name, hazard, flags = row.split("\t")
        if len(marked[name]) not in (1, 2):
            raise ValueError(f"the pair {name} has {len(marked[name])} marked lines")
        options = tuple(flags.split())
        yield Case(name, "racy", (*program, name, "racy"), options, Race(hazard, tuple(marked[name])))
        yield Case(name, "mended", (*program, name, "mended"), options)


def _correct(program):
    return [Case(name, "correct", (*program, name)) for name in _listing(program)]


def _others(commands):
    names = set()
    for command in commands:
        words = shlex.split(command)
        name = "_".join(re.sub(r"\W", "_", Path(word).stem) for word in words)
        while name in names:
            name += "_"
        names.add(name)
        yield Case(name, "correct", tuple(words))


def all_cases(build, other_commands):
    """Every case, the slowest kinds first."""
    return [
        *_correct((sys.executable, str(CORRECT / "pytorch_programs.py"))),
        *_others(other_commands),
        *_pairs((sys.executable, str(CORPUS / "pytorch_pairs.py"))),
        *_correct((str(build / "race_correct"),)),
        # The pairs that load libraries are listed last.
        *reversed(list(_pairs((str(build / "race_corpus"),)))),
    ]
