"""The tests run on whichever libcuda.so.1 the loader finds: a GPU's, or the simulated one of test/sim."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import driver
import pytest
from result_files import save

from cuda_events import _cli


@pytest.fixture
def stream():
    """A new stream, in a context that has the kernels."""
    driver.start()
    handle = driver.new_stream()
    driver.spin(1, handle)
    driver.synchronize(handle)
    return handle


@pytest.fixture
def quick(stream):
    """Options for exactly twelve samples, however slow the host is."""
    return {"stream": stream, "warmup_time": 0, "max_samples": 12, "max_time": 3600, "gate_timeout": 5}


@pytest.fixture
def python():
    """Runs a program in a new interpreter, which can import `driver`."""

    def run(source, **environment):
        path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
        command = [sys.executable, "-c", textwrap.dedent(source)]
        variables = {**os.environ, "PYTHONPATH": path, **environment}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def simulated():
    if not driver.is_simulated():
        pytest.skip("it needs the simulated driver")


@pytest.fixture
def gpu():
    if driver.is_simulated():
        pytest.skip("it needs a GPU")


@pytest.fixture
def torch(gpu):
    module = pytest.importorskip("torch")
    module.cuda.init()
    return module


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command in this process, which is much faster than starting one that imports SciPy."""
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        try:
            status = _cli.main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run


@pytest.fixture
def compare(cli, tmp_path):
    """Runs `cuda-events compare` on two lists of results."""
    return lambda old, new, *options: cli("compare", save(tmp_path / "a", old), save(tmp_path / "b", new), *options)
