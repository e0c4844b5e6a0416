"""Writes to standard output."""

import io

from .._command.console import STDOUT
from .._command.status import CommandError
from . import markdown
from .documents import Document


def text_of(document: Document, form: str | None) -> str:
    document = document._replace(tables=[table.without_empty_columns() for table in document.tables])
    if form == "markdown":
        return markdown.text_of(document)
    from . import terminal

    return terminal.text_of(document)


def show(document: Document, form: str) -> None:
    write(text_of(document, form))


def write(text: str) -> None:
    try:
        with io.BufferedWriter(io.FileIO(STDOUT, "w", closefd=False)) as output:
            output.write(text.encode())
    except BrokenPipeError:
        pass  # The reader has gone, as with `| head`, but the status still matters.
    except OSError as error:
        raise CommandError(f"cannot write to standard output: {error.strerror}") from None
