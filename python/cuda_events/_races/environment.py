"""The environment that makes the driver load the collector into a program."""

import ctypes
import importlib.metadata
import os
from pathlib import Path

from .. import _native
from .._command.status import INTERNAL_FAILURE, CommandError
from .options import Options

COLLECTOR = Path(_native.__file__).with_name("libcuda_events_races.so")
SANITIZER_PACKAGE = "nvidia-cuda-sanitizer-api"


def for_program(options: Options, folder: Path) -> dict[str, str]:
    """Raises CommandError if the checker could not attach."""
    variables = _inherited()
    if (tool := variables.get("CUDA_INJECTION64_PATH")) and tool != str(COLLECTOR):
        raise _cannot_attach(f"another tool is attached, since CUDA_INJECTION64_PATH is set to {tool}")
    try:
        ctypes.CDLL(str(COLLECTOR))
    except OSError as error:
        raise _cannot_attach(f"the collector does not load: {error}") from None
    ours = {
        "CUDA_INJECTION64_PATH": COLLECTOR,
        "NVTX_INJECTION64_PATH": variables.get("NVTX_INJECTION64_PATH") or COLLECTOR,
        "CUDA_EVENTS_RACES_DIR": folder,
        "CUDA_EVENTS_RACES_SANITIZER": _sanitizer(),
        "CUDA_EVENTS_RACES_HOST_READS": options.host_reads,
        "CUDA_EVENTS_RACES_GPU_MEMORY": options.gpu_memory,
        "CUDA_EVENTS_RACES_LOG": options.log and 1,
    }
    others = {name: value for name, value in variables.items() if name not in ours}
    return others | {name: str(value) for name, value in ours.items() if value is not None}


def _inherited() -> dict[str, str]:
    """The environment that we were started with. In os.environ, Python has set LC_CTYPE and symbolic RUST_BACKTRACE."""
    entries = (entry.partition("=") for entry in os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0"))
    return {name: value for name, _, value in entries if name}


def _sanitizer() -> Path:
    try:
        files = importlib.metadata.files(SANITIZER_PACKAGE) or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name == "libsanitizer-public.so" and "x86" not in file.parts:
            return Path(file.locate()).absolute()
    raise _cannot_attach(f"the package {SANITIZER_PACKAGE} is missing. Reinstall cuda-events with its dependencies")


def _cannot_attach(reason: str) -> CommandError:
    return CommandError(f"cannot attach the checker: {reason}", INTERNAL_FAILURE)
