"""Holds the race collector's includes to the order of its folders in docs/architecture.rst."""

import graphlib
import re
import sys
from pathlib import Path


def problems(root: Path) -> list[str]:
    """What is wrong with the checkout at `root`."""
    collect = root.resolve() / "races" / "collect"
    table = (root / "docs" / "architecture.rst").read_text().partition("   :name: collector-layers\n")[2]
    folders = re.findall(r"(?m)^   \* - ``(\w+)/``", re.split(r"\n\n(?=\S)", table)[0])
    found = [
        f"the table does not name {each.name}/"
        for each in collect.glob("*/")
        if each.is_dir() and each.name not in folders
    ]

    def rank(file: Path) -> int:
        """The files beside the folders come last, and what lies outside the collector comes first."""
        if not file.is_relative_to(collect):
            return -1
        folder = file.relative_to(collect).parts[0]
        return folders.index(folder) if folder in folders else len(folders)

    includes = {
        file: [(file.parent / name).resolve() for name in re.findall(r'(?m)^#\s*include "(.+)"', file.read_text())]
        for file in collect.rglob("*")
        if file.suffix in (".h", ".cpp", ".cu", ".cuh")
    }
    found += [
        f"{file.relative_to(collect)} may not include {included.relative_to(collect)}"
        for file in includes
        for included in includes[file]
        if rank(included) > rank(file)
    ]
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        found.append("these include each other: " + ", ".join(file.name for file in error.args[1][1:]))
    return sorted(found)


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
