"""The environment that makes the driver load the collector into a program."""

import importlib.metadata
import re
from collections.abc import Mapping
from pathlib import Path

from .. import _native
from .._command.injection import REINSTALL, CannotAttachError, check_collector
from .options import Options

COLLECTOR = Path(_native.__file__).with_name("libcuda_events_races.so")
PRELOAD = COLLECTOR.with_name("libcuda_events_races_preload.so")
SANITIZER_PACKAGE = "nvidia-cuda-sanitizer-api"

_PRELOAD_SEPARATOR = re.compile("[ :]")


def for_program(options: Options, folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, with the checker's. Raises CannotAttachError."""
    check_collector(COLLECTOR, variables)
    ours = {
        "CUDA_INJECTION64_PATH": COLLECTOR,
        "NVTX_INJECTION64_PATH": variables.get("NVTX_INJECTION64_PATH") or COLLECTOR,
        "LD_PRELOAD": _preloads(variables.get("LD_PRELOAD", ""), folder),
        # AddressSanitizer would refuse to run behind a preloaded library.
        "ASAN_OPTIONS": ":".join(filter(None, [variables.get("ASAN_OPTIONS"), "verify_asan_link_order=0"])),
        "CUDA_EVENTS_RACES_DIR": folder,
        "CUDA_EVENTS_RACES_SANITIZER": _sanitizer(),
        **options.variables(),
    }
    others = {name: value for name, value in variables.items() if name not in ours}
    return others | {name: str(value) for name, value in ours.items() if value is not None}


def _preloads(users: str, folder: Path) -> str:
    """Our library, and then the user's. An enclosing run's copy of ours is left out."""
    if not PRELOAD.is_file():
        raise CannotAttachError(f"the library {PRELOAD} is missing. {REINSTALL}")
    ours = PRELOAD
    if _PRELOAD_SEPARATOR.search(str(ours)):
        ours = folder / PRELOAD.name
        if _PRELOAD_SEPARATOR.search(str(ours)):
            raise CannotAttachError(
                f"LD_PRELOAD cannot hold a space or a colon, and both {PRELOAD.parent} and {folder.parent} have one. "
                "Set TMPDIR to a folder that has none"
            )
        ours.symlink_to(PRELOAD)
    others = (entry for entry in _PRELOAD_SEPARATOR.split(users) if entry and Path(entry).name != PRELOAD.name)
    return ":".join([str(ours), *others])


def _sanitizer() -> Path:
    pinned = _pinned_version()
    remedy = f"Run: pip install {SANITIZER_PACKAGE}{f'=={pinned}' if pinned else ''}"
    try:
        package = importlib.metadata.distribution(SANITIZER_PACKAGE)
    except importlib.metadata.PackageNotFoundError:
        raise CannotAttachError(f"the package {SANITIZER_PACKAGE} is missing. {remedy}") from None
    if pinned and package.version != pinned:
        raise CannotAttachError(
            f"{SANITIZER_PACKAGE} has version {package.version}, and the checker was built for {pinned}. {remedy} "
            "(if cuda-toolkit pins another version, install cuda-events[races] into an environment of its own, from "
            "which it can check any program)"
        )
    for file in package.files or []:
        if file.name == "libsanitizer-public.so" and "x86" not in file.parts:
            return Path(file.locate()).absolute()
    raise CannotAttachError(f"the library of {SANITIZER_PACKAGE} is missing. {REINSTALL}")


def _pinned_version() -> str | None:
    """The version that the extra "races" requires. A build that was never installed has no metadata."""
    try:
        requirements = importlib.metadata.requires("cuda-events") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    pin = re.search(rf"^{SANITIZER_PACKAGE}==([\w.]+)", "\n".join(requirements), re.MULTILINE)
    return pin[1] if pin else None
