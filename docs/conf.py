"""Sphinx configuration. `ci/test docs` builds the site."""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS / "_extensions"))
sys.path.insert(0, str(DOCS.parent / "python"))

project = "cuda-events"
version_header = (DOCS.parent / "libcudacxx/include/cuda_events/version.h").read_text()
release = ".".join(re.findall(r"#define CUDA_EVENTS_VERSION_\w+ +(\d+)", version_header))

extensions = ["breathe", "sphinx_copybutton", "sphinx.ext.autodoc", "api_pages", "examples"]
primary_domain = "cpp"
highlight_language = "cpp"

nitpicky = True
# Names that the reference mentions but does not define: other people's, our internals, and namespaces.
nitpick_ignore_regex = [
    ("cpp:identifier", r"(::)?(std|cuda::std|Kokkos|stdexec|(cuda_events::)?detail)(::.*)?"),
    ("cpp:identifier", r"(::)?(cuda[A-Z]\w*|CU\w+|cuda::cuda_error)"),
    ("cpp:identifier", r"(::)?(cuda|cuda_events|cuda_events::kokkos)"),
    # Sphinx looks into no base class, and takes `flags::none` for a part of the member function flags().
    ("cpp:identifier", r"value_type|flags::\w+"),
    ("cpp:identifier", r".*>::(value|type)"),  # The result of a trait, which its base class holds.
    ("py:.*", r"(collections\.abc|datetime|typing)\..*|.*\b_[A-Za-z].*"),
]

default_role = "py:obj"
autodoc_mock_imports = ["cuda_events._native"]  # So that the manual needs no build of the package.
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 100

breathe_default_project = project
breathe_default_members = ("members",)
breathe_show_include = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_show_sourcelink = False
copybutton_prompt_text = "$ "
