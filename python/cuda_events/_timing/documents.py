"""Tables and notes. Their writers take no text for markup."""

from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    numeric: bool = False
    verbatim: bool = False  # Whether its cells are the user's words.
    remarks: bool = False  # Whether they become footnotes in a narrow terminal. Only the last column may be such.


class Row(NamedTuple):
    cells: list[str]
    style: str = ""


class Table(NamedTuple):
    title: str
    columns: list[Column]
    groups: list[list[Row]]
    minor: bool = False  # Markdown folds it away.

    def without_empty_columns(self) -> "Table":
        rows = [row for group in self.groups for row in group]
        kept = [index for index in range(len(self.columns)) if any(row.cells[index] for row in rows)]
        groups = [[Row([row.cells[index] for index in kept], row.style) for row in group] for group in self.groups]
        return self._replace(columns=[self.columns[index] for index in kept], groups=groups)


class Document(NamedTuple):
    tables: list[Table]
    notes: list[str]
    summary: str
