"""The library that records through CUPTI, and the copy of CUPTI that it loads into a process which has none."""

import importlib.metadata
from pathlib import Path

from . import _native
from ._command.injection import CannotAttachError

COLLECTOR = Path(_native.__file__).with_name("libcuda_events_stalls.so")
PACKAGE = "nvidia-cuda-cupti"

# By their numbers in stalls/model/records.h.
WORK_KINDS = (
    "kernel",
    "graph",
    "memset",
    "device copy",
    "upload",
    "download",
    "pageable upload",
    "pageable download",
    "host copy",
)


def library() -> Path:
    """Raises CannotAttachError."""
    try:
        files = importlib.metadata.files(PACKAGE) or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name == "libcupti.so.13":
            return Path(file.locate()).absolute()
    raise CannotAttachError(f"CUPTI 13 is missing. Run: pip install '{PACKAGE}>=13,<14'")
