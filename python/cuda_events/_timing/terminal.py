"""Draws a document with rich, to fit the terminal if there is one."""

import io
import os
import shutil
from typing import Literal

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from .._command.console import STDOUT, printable
from .documents import Column, Document, Row, Table

_UNLIMITED_WIDTH = 1_000_000
_LONGEST_WHOLE_WORD = 40


def text_of(document: Document) -> str:
    text, is_terminal = io.StringIO(), os.isatty(STDOUT)
    width = shutil.get_terminal_size().columns if is_terminal else _UNLIMITED_WIDTH
    # Told the true width, rich would break numbers and words apart.
    console = Console(file=text, force_terminal=is_terminal or None, width=_UNLIMITED_WIDTH)
    for table in document.tables:
        footnotes: dict[str, str] = {}
        too_wide = is_terminal and table.columns[-1].remarks and sum(_widths(table)) > width
        grid = _grid(_with_footnotes(table, footnotes) if too_wide else table, width)
        console.print(_text(table.title, "bold"), grid)
        for remark, mark in footnotes.items():
            console.print(_text(f"{mark} {remark}"), width=width)
        console.line()
    for note in document.notes:
        console.print(_text(note), width=width)
    console.print(_text(document.summary, "bold"), width=width)
    return "".join(line.rstrip(" ") + "\n" for line in text.getvalue().splitlines())


def _widths(table: Table, *, of_words: bool = False) -> list[int]:
    """Of each column, or of its longest word, with the gap beside it."""
    lines = [[column.heading for column in table.columns], *(row.cells for group in table.groups for row in group)]
    columns = (map(printable, cells) for cells in zip(*lines, strict=True))
    return [2 + max(map(cell_len, " ".join(texts).split(" ") if of_words else texts)) for texts in columns]


def _with_footnotes(table: Table, footnotes: dict[str, str]) -> Table:
    def marked(row: Row) -> Row:
        *cells, remark = row.cells
        return Row([*cells, remark and footnotes.setdefault(remark, f"[{len(footnotes) + 1}]")], row.style)

    groups = [[marked(row) for row in group] for group in table.groups]
    return table._replace(columns=[*table.columns[:-1], Column("")], groups=groups)


def _grid(table: Table, width: int) -> rich.table.Table:
    """To fit the width, only names wrap, and only between words unless those are very long."""
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    widths = _widths(table)
    excess = sum(widths) - 2 - width
    for column, natural, word in zip(table.columns, widths, _widths(table, of_words=True), strict=True):
        cut = max(min(excess, natural - min(word, _LONGEST_WHOLE_WORD)), 0) if column.verbatim else 0
        excess -= cut
        justify: Literal["left", "right"] = "right" if column.numeric else "left"
        grid.add_column(_text(column.heading), justify=justify, overflow="fold", width=natural - 2 - cut)
    spaced = any(len(group) > 1 for group in table.groups)
    for group in table.groups:
        if spaced and grid.row_count:
            grid.add_row()
        for row in group:
            grid.add_row(*map(_text, row.cells), style=row.style)
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
