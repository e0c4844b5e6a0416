"""The stages that read the sources: formatting, the scripts' linters, and the documentation build."""

from pathlib import Path

import deps
from report import Report
from system import BUILD, ROOT, sources


def cxx_sources() -> list[Path]:
    return [
        file
        for file in sources()
        if file.suffix in (".h", ".cuh", ".cpp", ".cu") or file.is_relative_to("libcudacxx/include")
    ]


def _is_shell(file: Path) -> bool:
    return file.suffix == ".sh" or (not file.suffix and (ROOT / file).read_bytes().startswith(b"#!/usr/bin/env bash"))


def formatting(report: Report) -> None:
    """clang-format and ruff format."""
    tools = deps.python_tools("lint")
    report.check("clang-format", tools / "clang-format", "--dry-run", "--Werror", *cxx_sources())
    report.check("ruff format", tools / "ruff", "format", "--diff")


def scripts(report: Report) -> None:
    """ruff, mypy and shellcheck."""
    tools = deps.python_tools("lint")
    report.check("ruff", tools / "ruff", "check")
    typed = [file for file in sources() if file.suffix == ".py" and "test" not in file.parts]
    report.check("mypy", tools / "mypy", *typed)
    report.check("shellcheck", tools / "shellcheck", *filter(_is_shell, sources()))


def docs(report: Report) -> None:
    """The Sphinx site with its API reference, in build/docs/html; any warning fails."""
    sphinx = deps.python_tools("docs") / "sphinx-build"
    options = ["--fail-on-warning", "--fresh-env", "--quiet"]
    report.check("sphinx", "env", f"DOXYGEN={deps.doxygen()}", sphinx, "-M", "html", "docs", BUILD / "docs", *options)
