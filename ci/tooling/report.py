"""The tally of a stage, or of a whole test run."""

import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree

from deps import UnavailableError
from system import JOBS, CommandError, run

T = TypeVar("T")


@dataclass
class Report:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    log: Callable[[str], object] = print

    def add(self, other: "Report") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def fail(self, name: str, output: object) -> None:
        self.failed.append(name)
        self.log(f"   FAILED {name}\n{output}")

    def skip(self, name: str, reason: object) -> None:
        self.skipped.append(name)
        self.log(textwrap.indent(f"skipped {name}: {reason}", "   "))

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Ends the block at a failed command, or at something that cannot be had, and records which."""
        try:
            yield
        except CommandError as error:
            self.fail(name, error)
        except UnavailableError as error:
            if os.environ.get("CI") == "true":
                self.fail(name, error)
            else:
                self.skip(name, error)

    def optional(self, name: str, install: Callable[[], T]) -> T | None:
        """What `install` gives, or None once its absence is recorded against `name`."""
        with self.attempt(name):
            return install()
        return None

    def check(self, name: str, *command: str | Path) -> None:
        """Counts one command as one test."""
        self.check_all({name: command})

    def check_all(self, commands: Mapping[str, Sequence[str | Path]]) -> None:
        """Runs the commands in parallel, and counts each as one test of that name."""
        with ThreadPoolExecutor(JOBS) as pool:
            for name, outcome in [(name, pool.submit(run, *command)) for name, command in commands.items()]:
                with self.attempt(name):
                    outcome.result()
                    self.passed += 1

    def run_suite(self, name: str, junit: Path, *command: str | Path, urgent: bool = False) -> None:
        """Runs a test runner that writes the JUnit file `junit`, and counts each of its tests."""
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.unlink(missing_ok=True)
        failures_before = len(self.failed)
        runner_error = None
        try:
            run(*command, urgent=urgent)
        except CommandError as error:
            runner_error = error
        for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else ():
            self._count(name, case)
        if runner_error and len(self.failed) == failures_before:
            self.fail(name, runner_error)

    def _count(self, suite: str, case: ElementTree.Element) -> None:
        name = f"{suite}: {case.get('name')}"
        output = "".join(case.itertext()).strip()
        skipped = case.find("skipped")
        message = "" if skipped is None else skipped.get("message", "")
        if message.startswith("Test not selected"):  # lit lists what its filter left out.
            return
        # CTest also calls a test skipped when its program is missing, and gives only its own criterion as the reason.
        missing = case.get("status") == "notrun" and not message.startswith("SKIP_")
        if missing or case.find("failure") is not None or case.find("error") is not None:
            self.fail(name, output or message)
        elif skipped is not None:
            self.skip(name, _reason(output) or message)
        else:
            self.passed += 1

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"


def _reason(output: str) -> str:
    """Why a program skipped: the message of Catch2's SKIP, or else the last line that it printed."""
    if messages := re.findall(r"explicitly with messages?:\n((?: +.*\n)+)", output):
        return " ".join(messages[0].split())
    return output.rpartition("\n")[2].removeprefix("skipped: ")
