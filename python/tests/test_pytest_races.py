"""pytest --cuda-races, on the scripted driver."""

import json
import os
import re
import sys
import textwrap
from pathlib import Path

import pytest

pytest_plugins = ["scripted_driver"]

PRELUDE = """\
import subprocess, sys
import pytest
from scripted_streams import *

def race():
    buffer = new_buffer()
    fill(buffer, new_stream())
    fill(buffer, new_stream())

def no_race():
    fill(new_buffer(), new_stream())
"""

SUITE = """
@pytest.fixture
def started():
    buffer, stream = new_buffer(), new_stream()
    fill(buffer, stream)
    return buffer, stream

@pytest.fixture(scope="module")
def shared():
    buffer = new_buffer()
    fill(buffer, new_stream())
    return buffer

@pytest.mark.parametrize("races", [False, True, False, True])
def test_parameters(races):
    race() if races else no_race()

def test_fixture(started):
    fill(started[0], new_stream())

def test_fixture_awaited(started):
    wait(stream := new_stream(), started[1])
    fill(started[0], stream)

def test_beside_shared(shared):
    no_race()

def test_shared(shared):
    fill(shared, new_stream())

class TestChildren:
    @pytest.mark.parametrize("function", ["race", "no_race"])
    def test_child(self, function):
        subprocess.run([sys.executable, "-c", f"import test_suite; test_suite.{function}()"], check=True)
"""
RACING = {
    "test_parameters[True0]",
    "test_parameters[True1]",
    "test_fixture",
    "test_shared",
    "TestChildren::test_child[race]",
}


@pytest.fixture
def run(pytester, monkeypatch, scripted_build):
    """Runs a suite in a new process."""
    monkeypatch.setenv("SCRIPTED_BUILD", str(scripted_build))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(scripted_build / "driver"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)

    def run(source, *options):
        pytester.path.joinpath("test_suite.py").write_text(PRELUDE + textwrap.dedent(source))
        return pytester.runpytest_subprocess("-rfE", *options, timeout=120)

    return run


def failed(result, word="FAILED"):
    return set(re.findall(rf"(?m)^{word} test_suite\.py::(\S+)", result.stdout.str()))


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_exactly_the_tests_that_race_fail(run, pytester, workers):
    result = run(SUITE, "--cuda-races", "--cuda-races-json=report.json", *workers)
    assert (result.ret, failed(result)) == (1, RACING)
    result.assert_outcomes(passed=5, failed=5)
    result.stdout.fnmatch_lines(
        [
            "*_ test_fixture _*",
            "race 1: write after write, with no wait between the streams (seen once)",
            "*memset*test_suite.py:16 in started",
            "*| fill(buffer, stream)",
            "*fix: make stream * wait for stream * just before the second write, at test_suite.py:30 in test_fixture*",
            "*add this line to the file of --cuda-races-suppressions:",
        ]
    )
    findings = json.loads(pytester.path.joinpath("report.json").read_text())["findings"]
    assert {test for each in findings for test in each["tests"]} == {f"test_suite.py::{name}" for name in RACING}
    assert len(findings) == 3, "race() is one finding, whichever tests and processes call it"


def test_without_the_option_the_suite_passes(run):
    run(SUITE).assert_outcomes(passed=10)


def test_a_conftest_that_has_started_cuda_is_loaded_once_and_keeps_its_options(run, pytester):
    pytester.makeconftest("""
        import scripted_streams
        BUFFER = scripted_streams.new_buffer()
        scripted_streams.fill(BUFFER, scripted_streams.new_stream())
        open("loads", "a").write("loaded\\n")
        def pytest_addoption(parser):
            parser.addoption("--colour")
    """)
    source = """
        def test_option(request):
            assert request.config.option.colour == "red"
        def test_race():
            fill(sys.modules["conftest"].BUFFER, new_stream())
    """
    assert failed(run(source, "--cuda-races", "--colour", "red")) == {"test_race"}
    assert pytester.path.joinpath("loads").read_text() == "loaded\n"


def test_a_marker_expects_or_skips_a_race(run):
    source = """
        @pytest.mark.cuda_races("expect")
        def test_expected(): race()
        @pytest.mark.cuda_races("expect")
        def test_mended(): no_race()
        @pytest.mark.cuda_races("skip")
        @pytest.mark.parametrize("function", [race, no_race])
        def test_skipped(function): function()
        @pytest.mark.cuda_races("maybe")
        def test_misspelt(): pass
    """
    result = run(source, "--cuda-races", "--strict-markers")
    assert (failed(result), failed(result, "ERROR")) == ({"test_mended"}, {"test_misspelt"})
    result.stdout.fnmatch_lines(["*but it has no race.", '*Suppressed 1 finding*the marker cuda_races("expect")'])
    assert run(source, "--cuda-races", "-k", "expected or skipped").ret == 0


def test_no_marker_accepts_the_race_of_a_shared_fixture(run):
    source = """
        @pytest.fixture(scope="session")
        def shared():
            race()
            yield
            race()
        @pytest.mark.cuda_races("skip")
        def test_marked(shared): pass
    """
    result = run(source, "--cuda-races")
    assert failed(result) == failed(result, "ERROR") == {"test_marked"}


def test_an_earlier_test_does_not_hide_a_shared_fixtures_work(run):
    source = """
        @pytest.fixture(scope="module")
        def shared():
            fill(buffer := new_buffer(), stream := new_stream())
            return buffer, stream
        def test_same_stream(shared): fill(*shared)
        def test_other_stream(shared): fill(shared[0], new_stream())
    """
    assert failed(run(source, "--cuda-races")) == {"test_other_stream"}


def test_a_race_fails_a_test_however_that_ends(run):
    source = """
        import unittest
        @pytest.fixture
        def late():
            yield
            race()
        def test_teardown(late): pass
        def test_wrong_result():
            race()
            assert 1 == 2
        def test_skipped_halfway():
            race()
            pytest.skip("no reason")
        @pytest.mark.xfail
        def test_expected_to_fail():
            race()
            assert False
        class Case(unittest.TestCase):
            def test_method(self): race()
    """
    result = run(source, "--cuda-races")
    assert failed(result) == {"test_wrong_result", "test_skipped_halfway", "test_expected_to_fail", "Case::test_method"}
    assert failed(result, "ERROR") == {"test_teardown"}
    result.stdout.fnmatch_lines(["*_ test_wrong_result _*", "race 1: *", "The test also failed*", "*assert 1 == 2"])


def test_no_test_fails_for_what_an_earlier_one_has_left_unfinished(run):
    source = """
        BUFFER = new_buffer()
        def test_first(): fill(BUFFER, new_stream())
        def test_second(): fill(BUFFER, new_stream())
    """
    result = run(source, "--cuda-races")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["possible race 1: *", "*an earlier test left the first access unfinished*"])


def test_a_race_outside_the_tests_fails_the_run(run):
    result = run("race()\ndef test_clean(): no_race()", "--cuda-races")
    assert (result.ret, failed(result)) == (1, set())
    result.stdout.fnmatch_lines(["race 1: write after write*", "The run fails, although no test did*"])


def test_a_baseline_and_suppressions_let_known_races_pass(run, pytester):
    known = "def test_known(): race()\n"
    new = "def test_new():\n    fill(buffer := new_buffer(), new_stream())\n    fill(buffer, new_stream())\n"
    offered = re.search(r"pair:.*", run(known, "--cuda-races", "--cuda-races-json=known.json").stdout.str())[0]
    pytester.path.joinpath("suppressions").write_text(offered)
    for option in ("--cuda-races-baseline=known.json", "--cuda-races-suppressions=suppressions"):
        assert failed(run(known + new, "--cuda-races", option)) == {"test_new"}
        assert run(known, "--cuda-races", option).ret == 0


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ([], {"CUDA_INJECTION64_PATH": "/nsight.so"}, "cannot attach, because another tool is attached"),
        (["--cuda-races-baseline=test_suite.py"], {}, "the baseline test_suite.py is not a report"),
        (["--cuda-races-gpu-memory=1"], {}, "--cuda-races-gpu-memory: expected a whole number of MiB"),
    ],
)
def test_a_run_that_cannot_be_checked_is_an_error_and_runs_nothing(run, monkeypatch, options, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = run("def test_clean(): no_race()", "--cuda-races", *options)
    assert (result.ret, result.outlines) == (pytest.ExitCode.USAGE_ERROR, [])
    assert message in result.stderr.str()


def test_an_option_without_the_first_is_an_error_unless_it_is_in_addopts(run):
    source = "def test_race(): race()"
    assert run(source, "--cuda-races-json=report").ret == pytest.ExitCode.USAGE_ERROR
    assert run(source, "-o", "addopts=--cuda-races-json=report").ret == 0


def test_a_run_in_which_nothing_was_checked_is_an_error(run):
    source = "def test_no_cuda(): pass"
    result = run(source, "--cuda-races")
    assert result.ret == pytest.ExitCode.INTERNAL_ERROR
    result.stdout.fnmatch_lines(["*--cuda-races-allow-unchecked accepts this*", "*No process was checked*"])
    assert run(source, "--cuda-races", "--cuda-races-allow-unchecked").ret == 0
    assert run(source, "--cuda-races", "--collect-only").ret == 0


def test_a_script_that_calls_pytest_gets_its_status_and_runs_once(run, pytester):
    run("def test_race(): race()", "--collect-only")
    result = pytester.run(sys.executable, "-c", "import pytest; print('status', int(pytest.main(['--cuda-races'])))")
    assert [line for line in result.outlines if line.startswith("status")] == ["status 1"]


CUPY = """
import threading, types
import scripted_streams as scripted

current = threading.local()

class Stream:
    def __init__(self, ptr): self.ptr, self.handle = ptr, scripted.c_void_p(ptr)
    def __enter__(self): self.outer, current.stream = get_current_stream(), self
    def __exit__(self, *_): current.stream = self.outer

def get_current_stream(): return getattr(current, "stream", Stream.null)
scripted.synchronize()
Stream.null = Stream(ptr=0)
cuda = types.SimpleNamespace(
    Stream=Stream,
    ExternalStream=lambda handle, device: Stream(ptr=handle),
    Device=lambda device: __import__("contextlib").nullcontext(),
    get_current_stream=get_current_stream,
    runtime=types.SimpleNamespace(CUDARuntimeError=OSError, getDevice=lambda: 0),
)
"""


def test_a_side_stream_exposes_work_on_the_default_stream_and_nothing_else(run, pytester):
    pytester.makepyfile(
        cupy=CUPY, torch="import types; cuda = types.SimpleNamespace(is_available=bool, is_initialized=bool)"
    )
    source = """
        import threading
        def write(buffer): fill(buffer, __import__("cupy").get_current_stream().handle)
        write(AT_IMPORT := new_buffer())
        def test_extension():
            write(buffer := new_buffer())
            fill(buffer, None)
        def test_thread():
            (thread := threading.Thread(target=write, args=[AT_IMPORT])).start()
            thread.join()
            write(AT_IMPORT)
        @pytest.mark.cuda_default_stream
        def test_marked():
            write(AT_IMPORT)
            fill(AT_IMPORT, None)
        def test_after_it(): write(AT_IMPORT)
    """
    assert run(source, "--cuda-races").ret == 0
    result = run(source, "--cuda-side-stream", "-n", "1")
    assert failed(result) == {"test_extension"} and "last waited" not in result.stdout.str()
    result.stdout.fnmatch_lines(
        ["  fix: this test ran on a side stream*", "*cuda_default_stream*", "cuda-events races: found 1 race"]
    )


def test_a_suite_that_uses_none_of_it_does_not_import_the_package(pytester):
    pytester.makepyfile("""
        import sys
        def test_modules():
            assert [name for name in sys.modules if "cuda_events" in name] == ["pytest_cuda_events"]
    """)
    result = pytester.runpytest_subprocess("-W", "error")
    result.assert_outcomes(passed=1)
    assert "CUDA" not in result.stdout.str()
