"""The compiler's command lines that CMake has written down for a build."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from system import exclusively


@dataclass(frozen=True)
class CompileCommand:
    file: Path
    words: list[str]
    directory: Path


def read(folder: Path) -> list[CompileCommand]:
    with exclusively(folder):
        entries = json.loads((folder / "compile_commands.json").read_text())
    return [
        CompileCommand(Path(each["file"]), shlex.split(each["command"]), Path(each["directory"])) for each in entries
    ]
