"""Runs Doxygen and writes the API reference into docs/api: one page for the core, and one for each other header."""

import copy
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sphinx.application import Sphinx

CORE = "core"


def _run_doxygen(docs: Path, output: Path) -> Path:
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    command = [os.environ.get("DOXYGEN", "doxygen"), "Doxyfile"]
    if subprocess.call(command, cwd=docs, env={**os.environ, "DOXYGEN_OUTPUT": str(output)}) != 0:
        raise SystemExit("Doxygen failed: see its warnings above")
    for file in output.glob("xml/*.xml"):  # In a header-only library, saying so of each function is noise.
        file.write_bytes(file.read_bytes().replace(b'inline="yes"', b'inline="no"'))
    return output / "xml"


def _heading(title: str, *headers: str) -> str:
    includes = "".join(f"\n   #include <{header}>" for header in headers)
    return f"{title}\n{'=' * len(title)}\n\n.. code-block:: cpp\n{includes}"


def _definition(xml: Path, reference: Element) -> Element:
    return ElementTree.parse(xml / f"{reference.get('refid')}.xml").getroot()[0]


def _page_of(definition: Element) -> str:
    header = Path(definition.findall("location")[0].attrib["file"])
    return CORE if header.parts[0] == "cuda" else header.stem


def _part_of_namespace(namespace: Element, page: str) -> Element | None:
    """A copy of the namespace with only the functions, enums and variables of `page`, or None if it has none."""
    part = copy.deepcopy(namespace)
    part[:] = [child for child in part if not child.tag.startswith("inner")]
    for section in part.findall("sectiondef"):
        section[:] = [member for member in section if _page_of(member) == page]
    return part if part.findall("sectiondef/memberdef") else None


def _introduction(header: Element) -> str:
    """The header's own comment, as reStructuredText."""
    for code in header.findall("detaileddescription//computeroutput"):
        code.text = f"``{code.text or ''}``"
    paragraphs = ("".join(paragraph.itertext()) for paragraph in header.findall("detaileddescription/para"))
    return "\n\n".join(re.sub(r"\s+", " ", paragraph).strip() for paragraph in paragraphs)


def _class_directive(definition: Element) -> str:
    name = definition.findtext("compoundname")
    if not definition.findall("briefdescription/*") + definition.findall("detaileddescription/*"):
        raise SystemExit(f"{name} is not documented")  # Doxygen lets an empty class pass.
    return f".. doxygen{definition.get('kind')}:: {name}"


def _write_pages(app: Sphinx) -> None:
    xml = _run_doxygen(Path(app.confdir), Path(app.doctreedir).parent / "doxygen")
    app.config.breathe_projects[app.config.project] = str(xml)
    index = ElementTree.parse(xml / "index.xml")
    namespaces = [_definition(xml, entry) for entry in index.findall("compound[@kind='namespace']")]

    blocks: dict[str, list[str]] = defaultdict(list)
    blocks[CORE].append(_heading("The core", "cuda/stream", "cuda/devices"))
    for header in (_definition(xml, entry) for entry in index.findall("compound[@kind='file']")):
        page = _page_of(header)
        if page != CORE and header.findtext("compoundname", "").endswith(".h"):
            blocks[page] += [_heading(f"{page}.h", f"cuda_events/{page}.h"), _introduction(header)]
            macros = header.findall("sectiondef/memberdef[@kind='define']/name")
            blocks[page] += [f".. doxygendefine:: {macro.text}" for macro in macros]

    for namespace in namespaces:
        for owner in (_definition(xml, inner) for inner in namespace.findall("innerclass")):
            blocks[_page_of(owner)].append(_class_directive(owner))

    # Breathe shows a namespace only whole, so each page's part of it is entered in the index as a namespace of its own.
    for page in blocks:
        for namespace in namespaces:
            if (part := _part_of_namespace(namespace, page)) is not None:
                name = f"{namespace.get('id')}_{page}"
                document = Element("doxygen", index.getroot().attrib)
                document.append(part)
                ElementTree.ElementTree(document).write(xml / f"{name}.xml")
                entry = ElementTree.SubElement(index.getroot(), "compound", refid=name, kind="namespace")
                ElementTree.SubElement(entry, "name").text = name
                blocks[page].append(f".. doxygennamespace:: {name}\n   :content-only:\n   :members:")
    index.write(xml / "index.xml")

    folder = Path(app.srcdir) / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for page, texts in blocks.items():
        (folder / f"{page}.rst").write_text("\n\n".join(texts) + "\n")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", _write_pages)
