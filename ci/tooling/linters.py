"""The stages that read the sources: formatting, the scripts' linters, the layers and the documentation build."""

import re
import sys
from pathlib import Path

import deps
from report import Report
from system import BUILD, ROOT, sources

CXX_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
CXX_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")


def cxx_files() -> list[Path]:
    suffixes = CXX_SOURCE_SUFFIXES + CXX_HEADER_SUFFIXES
    return [file for file in sources() if file.suffix in suffixes or file.is_relative_to("libcudacxx/include")]


def _is_shell(file: Path) -> bool:
    return file.suffix == ".sh" or bool(re.match(rb"#!.*\b(ba)?sh\b", (ROOT / file).read_bytes()))


def formatting(report: Report) -> None:
    """clang-format and ruff format."""
    tools = deps.python_tools("lint")
    report.check("clang-format", tools / "clang-format", "--dry-run", "--Werror", *cxx_files())
    report.check("ruff format", tools / "ruff", "format", "--diff")


def scripts(report: Report) -> None:
    """ruff, mypy and shellcheck."""
    tools = deps.python_tools("lint")
    report.check("ruff", tools / "ruff", "check")
    typed = [file for file in sources() if file.suffix in (".py", ".pyi") and not {"test", "tests"} & set(file.parts)]
    report.check("mypy", tools / "mypy", *typed)
    report.check("shellcheck", tools / "shellcheck", *filter(_is_shell, sources()))


def layers(report: Report) -> None:
    """The headers, and the race collector's folders, include each other only as their layers allow."""
    report.check("layers", sys.executable, Path(__file__).with_name("layers.py"), ROOT)
    report.check("the collector's layers", sys.executable, Path(__file__).with_name("collector_layers.py"), ROOT)


def docs(report: Report) -> None:
    """The Sphinx site with its API reference, in build/docs/html; any warning fails."""
    sphinx = deps.python_tools("docs") / "sphinx-build"
    options = ["--fail-on-warning", "--fresh-env", "--quiet"]
    report.check("sphinx", "env", f"DOXYGEN={deps.doxygen()}", sphinx, "-M", "html", "docs", BUILD / "docs", *options)
