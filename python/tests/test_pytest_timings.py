"""Timings inside pytest."""

import json
import os
import sys
from pathlib import Path

import pytest

SUITE = """
import pytest, driver, cuda_events

@pytest.fixture
def quick():
    driver.start()
    stream = driver.new_stream()
    return lambda: driver.spin(MICROSECONDS, stream), {"stream": stream, "warmup_time": 0, "max_samples": 12}

@pytest.mark.parametrize("n", [1, 2])
def test_sizes(quick, n):
    assert cuda_events.measure(quick[0], **quick[1]).name == "test_speed.py::test_sizes"

class TestOthers:
    @pytest.mark.parametrize("function", [lambda: 1], ids=["one"])
    def test_twice(self, quick, function):
        cuda_events.measure(quick[0], **quick[1])
        cuda_events.measure(quick[0], **quick[1])
        cuda_events.measure(quick[0], **quick[1], parameters={"k": 3})
        cuda_events.measure(quick[0], **quick[1], name="own")

    def test_variants(self, quick):
        cuda_events.compare(quick[0], quick[0], **quick[1])

def test_do_bench(quick):
    autotuner = {"__name__": "triton.runtime.autotuner", "cuda_events": cuda_events}
    exec("def bench(body): return cuda_events.do_bench(body, rep=1)", autotuner)
    autotuner["bench"](lambda: driver.spin(5, 0))
    cuda_events.do_bench(lambda: driver.spin(MICROSECONDS, 0), rep=1)
"""


@pytest.fixture(autouse=True)
def _path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


def write_suite(folder, microseconds):
    folder.mkdir(exist_ok=True)
    (folder / "pytest.ini").touch()
    (folder / "test_speed.py").write_text(SUITE.replace("MICROSECONDS", str(microseconds)))


@pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_timings_take_their_names_from_the_tests_and_end_in_a_table(pytester, monkeypatch, workers):
    write_suite(pytester.path, 20)
    monkeypatch.setenv("CUDA_EVENTS_RESULTS", str(pytester.path / "results"))
    result = pytester.runpytest_subprocess(*workers)
    result.assert_outcomes(passed=5)
    saved = [json.loads(line) for line in (pytester.path / "results").read_text().splitlines()]
    measurements = [each.get("baseline", each) for each in saved]
    assert [(each["name"].removeprefix("test_speed.py::"), each["parameters"]) for each in measurements] == [
        ("test_sizes", {"n": "1"}),
        ("test_sizes", {"n": "2"}),
        ("TestOthers::test_twice", {"id": "one"}),
        ("TestOthers::test_twice", {"id": "one", "call": "2"}),
        ("TestOthers::test_twice", {"id": "one", "k": "3"}),
        ("own", {}),
        ("TestOthers::test_variants", {}),
        ("test_do_bench", {}),
    ]
    table = result.stdout.str().partition("= CUDA times =")[2]
    assert "9 cases from 1 process" in table and "test_speed.py::test_sizes" in table


def test_two_checkouts_are_compared_with_no_further_code(pytester, cli):
    write_suite(pytester.path / "old", 200)
    write_suite(pytester.path / "new", 2000)
    commands = [f"cd {side} && {sys.executable} -m pytest -q -k sizes" for side in ("old", "new")]
    done = cli("compare", "--runs", "2", "--run", *commands)
    assert done.returncode == 1 and "test_speed.py::test_sizes" in done.stdout and "2 slower" in done.stdout
