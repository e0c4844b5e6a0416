"""Holds the headers' includes to the table of layers in docs/architecture.rst."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layer:
    name: str
    headers: list[str]
    may_include: list[str]


def _headers_in(cell: str) -> list[str]:
    """A literal that ends in a slash is the folder of those after it. Paths are under cuda_events/ unless they say."""
    folder, headers = "", []
    for literal in re.findall(r"``([^`]+)``", cell):
        if literal.endswith("/"):
            folder = literal
        else:
            headers.append(("" if folder.startswith("cuda/") else "cuda_events/") + folder + literal)
    return headers


def _read_table(page: Path) -> list[Layer]:
    table = re.split(r"\n\n(?=\S)", page.read_text().partition("   :name: layers\n")[2])[0]
    _, _, *rows = table.split("\n   * - ")
    cells = (row.split("\n     - ") for row in rows)
    return [Layer(name, _headers_in(headers), re.findall(r"\*([^*]+)\*", uses)) for name, _, headers, uses in cells]


def problems(root: Path) -> list[str]:
    """What is wrong with the checkout at `root`."""
    found: list[str] = []
    layer_of: dict[str, str] = {}
    allowed: dict[str, set[str]] = {}
    for layer in _read_table(root / "docs" / "architecture.rst"):
        found += [
            f"{layer.name} may include {name}, which is no earlier row"
            for name in layer.may_include
            if name not in allowed
        ]
        allowed[layer.name] = {layer.name}.union(*(allowed.get(name, ()) for name in layer.may_include))
        found += [f"the table names {header} twice" for header in layer.headers if header in layer_of]
        layer_of |= dict.fromkeys(layer.headers, layer.name)

    include = root / "libcudacxx" / "include"
    texts = {str(file.relative_to(include)): file.read_text() for file in include.rglob("*") if file.is_file()}
    found += [f"the table does not name {header}" for header in texts.keys() - layer_of.keys()]
    found += [f"the table names {header}, which does not exist" for header in layer_of.keys() - texts.keys()]
    for header in texts.keys() & layer_of.keys():
        layer_name = layer_of[header]
        for bracket, included in re.findall(r'(?m)^\s*#\s*include\s*([<"])([^>"]+)', texts[header]):
            if bracket == '"':
                found.append(f'{header} includes "{included}": give its whole path, in angle brackets')
            elif layer_of.get(included, layer_name) not in allowed[layer_name]:
                found.append(f"{header} ({layer_name}) may not include {included} ({layer_of[included]})")
    return sorted(found)


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
