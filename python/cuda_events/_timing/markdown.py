"""Writes a document as GitHub's Markdown."""

import re
from collections.abc import Iterator

from .._command.console import printable
from .documents import Column, Document

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub makes mentions, references, links and emoji of these even if they are escaped, but not in a code span.
_LINKED = re.compile(r"[@#]\w|:[\w+-]+:|://|www\.")


def text_of(document: Document) -> str:
    return "\n\n".join(_blocks(document)) + "\n"


def _blocks(document: Document) -> Iterator[str]:
    yield _prose(document.summary)
    for table in sorted(document.tables, key=lambda table: table.minor):
        lines = [[_prose(column.heading) for column in table.columns]]
        lines.append(["--:" if column.numeric else ":--" for column in table.columns])
        for group in table.groups:
            lines += ([_cell(*each) for each in zip(row.cells, table.columns, strict=True)] for row in group)
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        if table.minor:
            yield from (f"<details><summary>{_prose(table.title)}</summary>", grid, "</details>")
        else:
            yield from (f"### {_prose(table.title)}", grid)
    yield from map(_prose, document.notes)


def _cell(text: str, column: Column) -> str:
    return _code(printable(text)) if column.verbatim and text else _prose(text)


def _prose(text: str) -> str:
    words = printable(text).split(" ")
    return " ".join(_code(word) if _LINKED.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip() and text != text.strip("` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}".replace("|", r"\|")
