"""Reads the text of the lines that a report shows."""

import dataclasses
import functools
import re
import time
from pathlib import Path

from .frames import Frame
from .statements import Statements

_LARGEST_FILE = 1 << 26
_LONGEST_LINE = 200
_KEPT_FILES = 64
_LONGEST_FUNCTION = 300
_STREAM = re.compile(r"(?<![a-z])stream(?!ing)|Stream|<<<")
_COMMENT = re.compile(r"(^|\s)(#|//).*")


class Sources:
    """Those of one process, which has just begun to use CUDA."""

    def __init__(self) -> None:
        self._started = time.time()

    def __call__(self, frame: Frame) -> Frame:
        """With its text, unless the file has changed since the code was built or loaded."""
        try:
            file, module = Path(frame.file), Path(frame.module)
            status = file.stat()
            built = module.stat().st_mtime if module.is_absolute() else self._started
            if (
                not file.is_absolute()
                or not file.is_file()
                or status.st_size > _LARGEST_FILE
                or status.st_mtime > built
            ):
                return frame
            lines, statements = _read(file, status.st_mtime, is_python=frame.is_python)
            folder = _folder(file)
        except (OSError, ValueError):
            return frame
        if not 0 < frame.line <= len(lines):
            return frame
        text = " ".join(lines[frame.line - 1].split())
        text = text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 3] + "..."
        names_streams = _names_streams(lines[max(frame.line - _LONGEST_FUNCTION, 0) : frame.line], frame)
        fingerprint, copies = statements.identify(frame.line)
        return dataclasses.replace(
            frame, source=text, folder=folder, fingerprint=fingerprint, copies=copies, names_streams=names_streams
        )


def _folder(file: Path) -> str:
    for root in file.parents:
        if root.name in ("site-packages", "dist-packages") or (root / ".git").exists():
            return str(file.parent.relative_to(root))
    return ""


def _names_streams(lines: list[str], frame: Frame) -> bool:
    """Looks back from the last line to the start of its function."""
    in_python = r"\blambda\b" if frame.function == "<lambda>" else rf"\bdef {re.escape(frame.function)}\b"
    start = re.compile(in_python if frame.is_python else r"^\w.*\(")
    for line in reversed(lines):
        if _STREAM.search(_COMMENT.sub("", line)):
            return True
        if start.search(line):
            break
    return False


@functools.lru_cache(_KEPT_FILES)
def _read(file: Path, _version: float, *, is_python: bool) -> tuple[list[str], Statements]:
    lines = file.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return lines, Statements(lines, is_python=is_python)
