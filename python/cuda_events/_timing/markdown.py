"""Writes a document as GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator

from .._command.console import printable
from .._command.quantities import counted
from .documents import Column, Document, Table

MOST_CHARACTERS = 60_000  # A comment on GitHub holds 65,536.
_LONGEST_TEXT = 1000

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub makes mentions, references, links and emoji of these even if they are escaped, but not in a code span.
_LINKED = re.compile(r"[@#]\w|:[\w+-]+:|://|www\.")


def text_of(document: Document) -> str:
    return "\n\n".join(_blocks(document)) + "\n"


def _blocks(document: Document) -> Iterator[str]:
    """The rows that matter least come last, and are left out if they do not fit."""
    summary, notes = _prose(document.summary), [_prose(note) for note in document.notes]
    room = MOST_CHARACTERS - sum(len(block) + 2 for block in [summary, *notes]) - 200  # That is for the last note.
    left_out = 0
    yield summary
    for table in sorted(document.tables, key=lambda table: table.minor):
        rows = [row.cells for group in table.groups for row in group]
        lines = []
        room -= len(_framed(table, [])) + 2
        for cells in rows:
            line = _line(_cell(*each) for each in zip(cells, table.columns, strict=True))
            room -= len(line) + 1
            if room < 0:
                break
            lines.append(line)
        left_out += len(rows) - len(lines)
        if lines:
            yield _framed(table, lines)
    if left_out:
        yield f"To fit a comment, this leaves out the last {counted(left_out, 'row')}. `--format table` shows all."
    yield from notes


def _framed(table: Table, lines: list[str]) -> str:
    headings = _line(_prose(column.heading) for column in table.columns)
    grid = "\n".join([headings, _line("--:" if column.numeric else ":--" for column in table.columns), *lines])
    if table.minor:
        return f"<details><summary>{_prose(table.title)}</summary>\n\n{grid}\n\n</details>"
    return f"### {_prose(table.title)}\n\n{grid}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]}...{text[-_LONGEST_TEXT // 2 :]}"


def _cell(text: str, column: Column) -> str:
    return _code(_shortened(text)) if column.verbatim and text else _prose(text)


def _prose(text: str) -> str:
    words = _shortened(text).split(" ")
    return " ".join(_code(word) if _LINKED.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip() and text != text.strip("` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}".replace("|", r"\|")
