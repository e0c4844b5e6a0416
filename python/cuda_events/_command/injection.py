"""Whether the driver can be made to load a collector."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

REINSTALL = "Reinstall cuda-events with its dependencies"


class CannotAttachError(Exception):
    """Its text is the cause."""


def check_collector(collector: Path, variables: Mapping[str, str]) -> None:
    """Raises CannotAttachError."""
    if (tool := variables.get("CUDA_INJECTION64_PATH")) and tool != str(collector):
        raise CannotAttachError(f"another tool is attached: CUDA_INJECTION64_PATH is set to {tool}")
    try:
        ctypes.CDLL(str(collector))
    except OSError as error:
        raise CannotAttachError(f"the collector does not load: {error}") from None
