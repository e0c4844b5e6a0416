"""The real collector on the cases of races/test/scripted/cases.

Each runs on the scripted driver, and on a GPU if there is one, which holds the scripted driver to the real one.
"""

import functools
import json
import re
import signal
import subprocess
from pathlib import Path

import driver
import pytest
from test_races_support import COMMAND

pytest_plugins = ["scripted_driver"]

CASES = Path(__file__).parents[2] / "races" / "test" / "scripted" / "cases"
RACE, FAILURE = 66, 70
OWN_FAILURE = "scripted_cases: "  # The program prints this if a call or an expectation fails.

# Each has one race, between the lines marked with its name, and none when it is mended.
RACES = {
    "missing_wait": "read after write",
    "one_common_byte": "write after write",
    "wait_before_record": "write after read",
    "event_recorded_again": "read after write",
    "legacy_stream": "read after write",
    "blocking_streams": "read after write",
    "wrong_stream_synchronized": "read after write",
    "polled_event": "read after write",
    "destroyed_stream": "read after write",
    "upload_not_awaited": "read after write",
    "download_too_soon": "read after write",
    "blocking_copy": "read after write",
    "blocking_upload": "read after write",
    "columns_of_2d_copy": "write after write",
    "blocking_memset": "write after write",
    "use_before_allocation": "use before allocation",
    "free_during_use": "use after free",
    "free_completes_work": "read after write",
    "captured_branches": "read after write",
    "chain_of_kernels": "read after write",
    "graph_on_two_streams": "write after write",
    "missing_edge_to_child": "read after write",
    "event_node": "read after write",
    "updated_node": "read after write",
    "updated_graph": "read after write",
    "value_written_too_soon": "read after write",
    "wait_issued_before_write": "write after read",
    "host_gate": "write after read",
    "polled_word": "read after write",
    "host_function": "read after write",
    "download_read_early": "read after write",
    "source_changed": "write after read",
    "small_source_changed": "write after read",
    "own_fault_handler": "read after write",
    "per_thread_streams": "read after write",
    "worker_waits": "read after write",
    "fork_between_launches": "read after write",
    "context_destroyed": "read after write",
    "context_reset": "read after write",
}

# Correct programs without a racy twin.
CLEAN = ["capture_beside_running_kernel", "read_by_host_function"]

# A script for `race_beside_victim`, the counts that it must give, and whether the race is still found.
LOSSES = {
    "fail:sanitizerPatchModule": ({"unpatched": 4}, False),
    "fail:sanitizerPatchInstructions": ({"unpatched": 4}, False),
    "fail:sanitizerSetLaunchCallbackData": ({"unpatched": 4}, False),
    "fail:cuEventRecord": ({"failed_kernels": 4}, False),
    "full:victim": ({"gpu_memory": 1}, True),
    "fault:victim": ({"failed_kernels": 1}, True),
}

# A function whose failure ends the checking, and what the error says.
ERRORS = {
    "sanitizerSubscribe": "cannot subscribe",
    "sanitizerEnableCallback": "cannot enable a callback",
    "sanitizerAddPatches": "cannot instrument kernels",
    "cuStreamCreateWithPriority": "cannot create the checker's stream",
}


@functools.cache
def has_gpu():
    try:
        return not driver.is_simulated() and driver.library().cuInit(0) == 0
    except OSError:
        return False


def marked_lines(case):
    return {
        (file.name, number)
        for file in CASES.glob("*.cpp")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if line.endswith(f"// race: {case}")
    }


def reported_lines(finding):
    places = filter(None, (finding[side]["location"] for side in ("first", "second")))
    return {(Path(each["file"]).name, each["line"]) for each in places}


@pytest.fixture
def run_case(scripted_build, tmp_path):
    def run(prefix, *words, options=()):
        report = tmp_path / "report.json"
        # A stream behind a gate would otherwise hold up those that share its hardware queue.
        program = ["env", "CUDA_DEVICE_MAX_CONNECTIONS=32", *prefix, scripted_build / "scripted_cases", *words]
        command = [*COMMAND, "--json", report, *options, "--", *program]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        print(done.stderr)
        return done, json.loads(report.read_text())

    return run


@pytest.fixture(params=["scripted", "gpu"])
def check(request, run_case, on_scripted_driver):
    """Runs a case under the command, and returns the finished process and the report."""
    if request.param == "gpu" and not has_gpu():
        pytest.skip("it needs a GPU")
    return functools.partial(run_case, on_scripted_driver if request.param == "scripted" else [])


@pytest.fixture
def check_with_script(run_case, on_scripted_driver):
    """The same with a script, whose words races/test/scripted/driver/api.h lists."""
    return lambda script, *words: run_case([*on_scripted_driver, f"CUDA_EVENTS_SCRIPT={script}"], *words)


@pytest.fixture
def enabled_callbacks(check_with_script, sanitizer_headers):
    """The names of the driver functions whose calls the collector asks for."""
    header = (sanitizer_headers / "sanitizer_driver_cbid.h").read_text()
    names = {number: name for name, number in re.findall(r"SANITIZER_CBID_DRIVER_API_(\w+) *= *(\d+)", header)}
    done, _ = check_with_script("list:callbacks", "missing_wait", "mended")
    return {names[number] for number in done.stdout.split()}


@pytest.mark.parametrize("case", RACES)
def test_the_race_is_found_at_its_lines(check, case):
    done, report = check(case)
    found = [(each["hazard"], each["possible"], reported_lines(each)) for each in report["findings"]]
    assert found == [(RACES[case], False, marked_lines(case))]
    assert (done.returncode, report["errors"]) == (RACE, [])
    assert OWN_FAILURE not in done.stderr, "the program's own checks must hold, although the race hides its status"


@pytest.mark.parametrize("case", [*RACES, *CLEAN])
def test_the_correct_program_is_clean(check, case):
    done, report = check(case, "mended")
    assert (done.returncode, report["findings"], report["errors"]) == (0, [], [])
    assert report["checked"]["kernels"] > 0
    assert [each["ended"] for each in report["processes"]] == [True]


def test_every_marked_case_has_a_row():
    marked = {name for file in CASES.glob("*.cpp") for name in re.findall(r"// race: (\w+)", file.read_text())}
    assert marked == set(RACES)


def test_kernels_that_share_a_volatile_word_give_a_possible_race(check):
    done, report = check("kernel_flag")
    assert (done.returncode, [each["doubt"] for each in report["findings"]]) == (0, ["kernel_flags"])


def test_the_programs_own_crash_still_ends_it(check):
    done, _ = check("crash_during_download")
    assert f"ended by signal {signal.SIGSEGV:d}" in done.stderr


def test_a_kernel_that_faults_is_counted(check):
    done, report = check("illegal_address")
    assert (report["unchecked"]["failed_kernels"], report["errors"]) == (1, [])
    assert OWN_FAILURE not in done.stderr


@pytest.mark.parametrize("script", LOSSES)
def test_lost_coverage_is_counted(check_with_script, script):
    counts, is_found = LOSSES[script]
    _, report = check_with_script(script, "race_beside_victim")
    assert (report["unchecked"], report["errors"], len(report["findings"])) == (counts, [], is_found)


@pytest.mark.parametrize("function", ERRORS)
def test_a_failure_of_the_collector_is_an_error_and_the_program_goes_on(check_with_script, function):
    done, report = check_with_script(f"fail:{function}", "race_beside_victim")
    (error,) = report["errors"]
    assert ERRORS[function] in error
    assert done.returncode == FAILURE
    assert OWN_FAILURE not in done.stderr


def test_the_collector_asks_for_the_per_thread_variants_too(enabled_callbacks):
    assert {"cuLaunchKernel", "cuLaunchKernel_ptsz", "cuMemcpy", "cuMemcpy_ptds"} <= enabled_callbacks
