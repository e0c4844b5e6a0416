"""The stage that compiles what each earlier release shipped against today's headers."""

import os
import shutil
from pathlib import Path

import builds
import compile_commands
import lit_runs
import toolkits
from compile_commands import CompileCommand
from report import Report
from system import BUILD, ROOT, CommandError, run

TESTS = ROOT / "test" / "releases"
# What drives the compilers. These replace the release's own, which know nothing of today's headers and presets.
FROM_TODAY = ("CMakePresets.json", "libcudacxx/test/lit.cfg.py", "libcudacxx/test/support/header_tests.py")


def _releases() -> list[list[str]]:
    return [line.split() for line in (TESTS / "releases.txt").read_text().splitlines() if not line.startswith("#")]


def _has_commit(commit: str) -> bool:
    try:
        run("git", "cat-file", "-e", f"{commit}^{{commit}}")
    except CommandError:
        return False
    return True


def _export(commit: str, tree: Path) -> Path:
    """Fills `tree` with the release, on today's headers. Returns the folder of the release's own headers."""
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir(parents=True)
    run("git", "archive", "--output", tree / "release.tar", commit)
    run("tar", "-xf", "release.tar", cwd=tree)
    include = tree / "libcudacxx" / "include"
    released = include.rename(tree / "released-include")
    include.symlink_to(ROOT / "libcudacxx" / "include")
    for file in FROM_TODAY:
        shutil.copy(ROOT / file, tree / file)
    return released


def _front_end_only(command: CompileCommand) -> list[str | Path]:
    """Whether a program still compiles is decided before code is generated, which takes most of the time."""
    words = [word for word in command.words if word != "-c"]
    words[words.index("-o") + 1] = os.devnull
    return ["env", "-C", command.directory, *words, "-ptx" if Path(words[0]).name == "nvcc" else "-fsyntax-only"]


def _examples(report: Report, name: str, tree: Path) -> None:
    arguments = builds.libraries(report, for_examples=True)
    folder = builds.configure("ci-examples", toolkits.own(), *arguments, source=tree, folder=tree / "build")
    commands = [each for each in compile_commands.read(folder) if "examples" in each.file.relative_to(tree).parts]
    if not commands:
        raise CommandError(f"CMake lists no example in {tree}")
    report.check_all({f"{name}: {each.file.relative_to(tree)}": _front_end_only(each) for each in commands})


def everything(report: Report) -> None:
    """Each earlier release's examples, contracts and whole API compile, and its headers' names are still there."""
    for version, commit in _releases():
        name = f"release-{version}"
        if not _has_commit(commit):
            report.skip(name, f"git does not have its commit {commit}; a full clone does")
            continue
        with report.attempt(name):
            tree = BUILD / name
            released_include = _export(commit, tree)
            _examples(report, name, tree)
            lit_runs.contracts(report, name, tree / "libcudacxx" / "test")
            lit_runs.names(report, f"{name}-names", TESTS, released_include)
