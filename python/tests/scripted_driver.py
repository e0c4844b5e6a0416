"""Fixtures for the scripted driver of races/test/scripted. A test module names this one in `pytest_plugins`."""

import importlib.metadata
import os
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "races" / "test" / "scripted"


@pytest.fixture(scope="session")
def sanitizer_headers():
    """The folder of sanitizer.h, in the wheel that cuda-events depends on."""
    files = importlib.metadata.files("nvidia-cuda-sanitizer-api")
    return next(Path(file.locate()).parent for file in files if file.name == "sanitizer.h")


@pytest.fixture(scope="session")
def scripted_build(tmp_path_factory, sanitizer_headers):
    """The folder that holds `scripted_cases` and `driver/libcuda.so.1`."""
    if prebuilt := os.getenv("CUDA_EVENTS_SCRIPTED_BUILD"):
        return Path(prebuilt).absolute()
    folder = tmp_path_factory.mktemp("scripted")
    subprocess.run(
        ["cmake", "-S", SOURCES, "-B", folder, f"-DNVIDIA_WHEELS={sanitizer_headers.parents[1]}"], check=True
    )
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True)
    return folder


@pytest.fixture(scope="session")
def on_scripted_driver(scripted_build):
    """The words to put before a program. The command sets the sanitizer's path itself, so `env` must come after it."""
    library = scripted_build / "driver" / "libcuda.so.1"
    folders = os.pathsep.join(filter(None, [str(library.parent), os.getenv("LD_LIBRARY_PATH")]))
    return ["env", f"LD_LIBRARY_PATH={folders}", f"CUDA_EVENTS_RACES_SANITIZER={library}"]
