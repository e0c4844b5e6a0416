"""The real collector on the cases of races/test/scripted/cases.

Each runs on the scripted driver, and on a GPU if there is one, which holds the scripted driver to the real one.
"""

import functools
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import driver
import pytest
from test_races_support import COMMAND

pytest_plugins = ["scripted_driver"]

CASES = Path(__file__).parents[2] / "races" / "test" / "scripted" / "cases"
RACE, FAILURE, SKIPPED = 66, 70, 77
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
    "device_allocator_polls": "read after write",
    "other_block_is_polled": "write after read",
    "pinned_allocator_polls": "read after write",
    "watchdog_polls": "read after write",
    "collective_input_not_awaited": "read after write",
    "collective_awaited_but_once": "read after write",
    "cublas_polls": "read after write",
    "cupy_polls": "read after write",
    "word_read_early": "read after write",
    "written_to_file_early": "read after write",
    "source_read_from_file_early": "write after read",
    "wait_one_step_behind": "read after write",
    "word_never_polled": "read after write",
    "flag_never_read": "read after write",
    "download_before_flag": "read after write",
    "many_rows": "read after write",
    "download_behind_gate": "read after write",
    "memsets_between_kernels": "read after write",
    "peer_copy": "read after write",
    "free_in_other_context": "read after write",
    "managed_read_early": "read after write",
    "pinned_input_changed": "write after read",
    "managed_word_is_a_result": "read after write",
    "host_passes_its_half": "write after write",
    "managed_written_to_file": "read after write",
    "managed_memset": "read after write",
    "read_beyond_polled_flag": "read after write",
    "read_after_many_frees": "read after write",
    "pageable_source_changed": "write after read",
    "pageable_source_freed": "use after free",
    "grid_wait_missing": "read after write",
    "grid_wait_late": "read after write",
    "grid_wait_skipped": "read after write",
    "middle_never_waits": "read after write",
    "programmatic_edge": "read after write",
    "input_overwritten_early": "write after read",
    "constant_table_filled": "read after write",
    "captured_block_freed": "use after free",
    "captured_allocation_freed": "use after free",
    "late_wait": "read after write",
    "late_wait_with_new_sizes": "read after write",
    "late_reader_of_part": "read after write",
    "late_reader_of_whole": "read after write",
    "late_reader_beside_part": "read after write",
    "index_moves_to_partner": "write after write",
    "index_moves_from_partner": "write after write",
    "size_grows_to_partner": "read after write",
    "empty_range_grows": "read after write",
    "reader_begins_to_write": "read after write",
    "late_reader_of_one_layer": "read after write",
    "buffer_shared_late": "write after write",
    "index_collides_late": "write after write",
    "old_index_reused": "write after write",
    "late_wait_before_graph": "read after write",
    "late_read_by_host": "read after write",
    "rare_snapshot": "read after write",
    "optional_input_freed": "use after free",
}

# The same for a missing record_stream, which is only a possible race while nothing reuses the block.
POSSIBLE_RACES = ["block_freed_during_use", "block_of_idle_stream"]

# Correct programs without a racy twin.
CLEAN = [
    "capture_beside_running_kernel",
    "read_by_host_function",
    "program_polls_through_library",
    "neighbour_blocks_signals",
    "neighbour_read_from_pipe",
    "handler_set_during_download",
    "neighbour_is_a_lock",
    "neighbour_is_a_string",
    "neighbour_in_timer",
    "neighbour_of_many_downloads",
    "no_descriptors_for_a_while",
    "kernel_waits_for_host",
    "managed_behind_gate",
    "managed_path_after_wait",
    "text_beside_kernel",
    "lock_beside_kernel",
    "long_chain_without_waits",
    "graph_reuses_its_pool",
    "captured_block_unused",
    "stream_waits_after_free",
    "late_reader_meets_guess",
]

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

# The functions that take a stream, but put nothing into it.
NO_WORK = r"cuStream(Create|Get|Set|Is|Copy|Begin|End|Update)|cuGreenCtxStreamCreate"

# These are deprecated, and the checker does not follow them. A launch is counted, and makes the check incomplete.
WITHOUT_HANDLER = [
    "cuGLMapBufferObjectAsync",
    "cuGLMapBufferObjectAsync_v2",
    "cuGLMapBufferObject_v2",
    "cuGLUnmapBufferObjectAsync",
    "cuLaunchGridAsync",
]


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


def source_at(location):
    file = next(CASES.parent.rglob(Path(location["file"]).name))
    return file.read_text().splitlines()[location["line"] - 1]


@pytest.fixture
def run_case(scripted_build, tmp_path):
    def run(prefix, *words, options=()):
        report = tmp_path / "report.json"
        program = [*prefix, scripted_build / "scripted_cases", *words]
        command = [*COMMAND, "--json", report, *options, "--", *program]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        print(done.stderr)
        if done.returncode == SKIPPED:
            pytest.skip("its kernels are compiled for compute capability 9.0")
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


@pytest.mark.parametrize("case", [*RACES, *POSSIBLE_RACES, *CLEAN])
def test_the_correct_program_is_clean(check, case):
    done, report = check(case, "mended")
    assert (done.returncode, report["findings"], report["errors"]) == (0, [], [])
    assert report["checked"]["kernels"] > 0
    assert [each["ended"] for each in report["processes"]] == [True]


@pytest.mark.parametrize(
    "case",
    [
        "many_launches",
        "attribute_raised_late",
        "node_updated_late",
        "copy_due_behind_gate",
        "late_wait",
        "late_reader_of_part",
        "late_reader_of_whole",
        "late_wait_before_graph",
        "late_read_by_host",
        "collective_awaited_but_once",
    ],
)
def test_most_launches_of_a_long_run_are_not_marked(check, case):
    done, report = check(case, "mended")
    kernels, marked = report["checked"]["kernels"], report["checked"]["marked_kernels"]
    assert (done.returncode, report["findings"]) == (0, [])
    assert 0 < marked < kernels / 2
    assert f"Checked {kernels:,} kernels ({marked:,} marked)" in done.stderr


@pytest.mark.parametrize(
    ("case", "options"),
    [("many_launches", ["--mark-all"]), ("many_launches_with_variable", []), ("index_collides_late", [])],
)
def test_the_option_a_variable_or_a_partner_keeps_launches_marked(check, case, options):
    done, report = check(case, "mended", options=options)
    assert (done.returncode, report["checked"]["marked_kernels"]) == (0, report["checked"]["kernels"])


def test_a_launch_with_new_arguments_gives_no_certain_race(check):
    done, report = check("empty_batch")
    assert (done.returncode, [each for each in report["findings"] if not each["possible"]]) == (0, [])


def test_a_race_says_which_side_is_remembered(check):
    done, report = check("late_reader_of_part")
    assert [report["findings"][0][side]["remembered"] for side in ("first", "second")] == [True, False]
    assert "the write is remembered from launches with the same arguments" in done.stderr


def test_a_race_with_a_guess_that_never_recurs_is_possible_and_mark_all_settles_it(check):
    done, report = check("late_reader_meets_guess")
    (finding,) = report["findings"]
    assert (done.returncode, finding["doubt"]) == (0, "guessed_footprint")
    assert reported_lines(finding) == marked_lines("late_reader_meets_guess")
    assert "--mark-all" in done.stderr
    assert check("late_reader_meets_guess", options=["--mark-all"])[0].returncode == RACE


@pytest.mark.parametrize("case", ["late_reader_of_whole", "late_reader_meets_guess", "old_index_reused"])
def test_a_log_with_remembered_footprints_gives_the_same_report(check, tmp_path, case):
    log, replayed = tmp_path / "log", tmp_path / "replayed.json"
    _, report = check(case, options=["--log", log])
    subprocess.run([*COMMAND, "--replay", log, "--json", replayed], check=False)
    again = json.loads(replayed.read_text())
    assert (again["findings"], again["checked"]) == (report["findings"], report["checked"])


def test_launches_stay_marked_if_the_driver_will_not_switch_a_node(check_with_script):
    done, report = check_with_script("fail:cuGraphExecKernelNodeSetParams_v2", "late_wait_before_graph")
    assert (done.returncode, report["checked"]["marked_kernels"]) == (RACE, report["checked"]["kernels"])


def test_every_marked_case_has_a_row():
    marked = {name for file in CASES.glob("*.cpp") for name in re.findall(r"// race: (\w+)", file.read_text())}
    assert marked == {*RACES, *POSSIBLE_RACES, "late_reader_meets_guess"}


@pytest.mark.parametrize("case", POSSIBLE_RACES)
def test_a_block_that_another_stream_may_still_use_is_a_possible_race_at_its_free(check, case):
    done, report = check(case)
    (finding,) = report["findings"]
    assert (done.returncode, finding["doubt"], reported_lines(finding)) == (0, "not_reused", marked_lines(case))
    assert (finding["second"]["kind"], finding["allocation"]["allocator"]) == ("block_free", "PyTorch")
    assert "call Tensor.record_stream on the tensor" in done.stderr


def test_a_freed_block_in_a_graph_has_the_lines_of_its_allocation_capture_free_and_launch(check):
    (finding,) = check("captured_block_freed")[1]["findings"]
    places = [finding[key]["location"] for key in ("allocation", "second", "first")]
    places.append(finding["second"]["launch_location"])
    calls = ["allocate_block", "gpu.launch", "free_block", "cuGraphLaunch"]
    assert [call in source_at(place) for call, place in zip(calls, places, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("grid_wait_missing", "missing"),
        ("grid_wait_late", "late"),
        ("grid_wait_skipped", "missing"),
        ("programmatic_edge", "late"),
    ],
)
def test_an_early_access_has_its_line_in_the_kernel_and_says_what_is_wrong_with_the_wait(check, case, fault):
    done, report = check(case)
    (finding,) = report["findings"]
    assert (finding["grid_wait"], source_at(finding["kernel_location"]).endswith("kernel line: load")) == (fault, True)
    assert "cudaGridDependencySynchronize()" in done.stderr
    assert finding["suppression"] == f"pair:{finding['first']['name']} -> {finding['second']['name']}"


def test_a_chain_names_the_kernel_in_between_as_a_cause(check):
    done, report = check("middle_never_waits")
    assert (report["findings"][0]["through_chain"], "each kernel between the two" in done.stderr) == (True, True)
    assert not check("grid_wait_missing")[1]["findings"][0]["through_chain"]


def test_an_unrecognised_pytorch_falls_back_to_the_drivers_allocations(run_case, on_scripted_driver, scripted_build):
    folders = f"{scripted_build / 'unrecognised'}:{scripted_build / 'driver'}:{scripted_build}"
    done, report = run_case([*on_scripted_driver, f"LD_LIBRARY_PATH={folders}"], "captured_block_freed")
    assert (done.returncode, report["unchecked"]) == (0, {"allocator_blocks": 1})
    assert "only the driver's allocations" in done.stderr


@pytest.mark.parametrize(
    ("words", "hazards", "unchecked"),
    [
        (["racy"], ["use after free"] * 2, {}),
        (["mended"], [], {}),
        (["racy", "without_hooks"], [], {"allocator_blocks": 1}),
    ],
)
def test_cupys_blocks_are_followed_through_its_hook(
    on_scripted_driver, scripted_build, tmp_path, words, hazards, unchecked
):
    program = [*on_scripted_driver, sys.executable, CASES.parent / "libraries" / "cupy_pool.py", scripted_build, *words]
    subprocess.run([*COMMAND, "--json", tmp_path / "report.json", "--", *program], timeout=60, check=False)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["checked"]["memsets"], report["errors"], report["unchecked"]) == (2, [], unchecked)
    assert [each["hazard"] for each in report["findings"]] == hazards
    for finding in report["findings"]:
        assert finding["allocation"]["allocator"] == "CuPy"
        assert "= malloc()" in source_at(finding["allocation"]["location"])


def test_a_dependent_launch_of_code_that_cannot_be_located_is_counted(check_with_script):
    done, report = check_with_script("fail:sanitizerGetFunctionPcAndSize", "grid_wait_late")
    assert (done.returncode, report["unchecked"]) == (0, {"programmatic": 1})


def test_a_copy_to_a_part_of_an_indexed_constant_table_is_a_possible_race(check):
    done, report = check("constant_table_filled_in_part")
    assert (done.returncode, [each["doubt"] for each in report["findings"]]) == (0, ["constant_read"])
    assert "at offset 128 of the __constant__ variable second_table, of 256 bytes" in done.stderr


def test_a_page_that_the_host_keeps_busy_beside_a_kernel_is_given_up_and_counted(check):
    done, report = check("busy_beside_kernel")
    assert (done.returncode, report["findings"], report["unchecked"]) == (0, [], {"host_kernels": 1})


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
    done, report = check_with_script(script, "race_beside_victim")
    assert (done.returncode, report["incomplete"] != []) == (RACE if is_found else FAILURE, True)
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


def test_every_stream_ordered_call_of_the_header_has_a_handler(enabled_callbacks, sanitizer_headers):
    structures = re.findall(r"\{([^{}]*)\} (\w+)_params;", (sanitizer_headers / "generated_cuda_meta.h").read_text())
    numbered = re.findall(r"DRIVER_API_(cu\w+) *=", (sanitizer_headers / "sanitizer_driver_cbid.h").read_text())
    with_stream = {name for members, name in structures if "CUstream " in members and name in numbered}
    with_stream |= {name for name in numbered if re.search(r"Async(_v\d)?(_ptsz)?$|_pt[sd][sz]$", name)}
    unhandled = {re.sub(r"_pt[sd][sz]$", "", name) for name in with_stream - enabled_callbacks}
    # cuda.h has not given out the first versions, with 32-bit addresses, since CUDA 3.2.
    obsolete = {name for name in unhandled if name.startswith("cu64") or f"{name}_v2" in enabled_callbacks}
    assert sorted(name for name in unhandled - obsolete if not re.match(NO_WORK, name)) == WITHOUT_HANDLER


def test_a_call_that_is_newer_than_the_driver_is_checked(check_with_script):
    done, report = check_with_script("", "copy_with_attributes")
    assert (done.returncode, report["findings"][0]["second"]["name"]) == (RACE, "copy on the device")
    assert check_with_script("", "copy_with_attributes", "mended")[0].returncode == 0


def test_a_flag_that_the_host_has_read_gives_a_possible_race(check):
    done, report = check("flag_is_read")
    assert (done.returncode, [each["doubt"] for each in report["findings"]]) == (0, ["unseen_order"])


def test_a_collective_whose_buffers_were_not_seen_is_counted(check):
    done, report = check("collective_without_buffers")
    assert (done.returncode, report["unchecked"]) == (0, {"collectives": 2})


def test_a_suppressed_kernel_displaces_nothing(check, tmp_path):
    (tmp_path / "known.supp").write_text("kernel:known\n")
    done, report = check("displaced_by_known_race", options=["--suppressions", tmp_path / "known.supp"])
    names = [[each["first"]["name"] for each in report[group]] for group in ("findings", "suppressed")]
    assert (done.returncode, names) == (RACE, [["touch"], ["known"]])


def test_registered_and_wide_strings_name_ranges(check):
    _, report = check("registered_and_wide_ranges")
    assert [report["findings"][0][side]["range"] for side in ("first", "second")] == ["forward", "backward"]


def test_a_page_that_is_given_up_makes_the_check_incomplete(check):
    done, report = check("busy_neighbour")
    assert (done.returncode, report["unchecked"]) == (FAILURE, {"busy_pages": 1})


def test_watches_leave_the_program_enough_mappings(check):
    done, report = check("rows_on_separate_pages")
    assert (done.returncode, list(report["unchecked"])) == (FAILURE, ["watch_limit"])
    assert "ended by signal" not in done.stderr


def test_a_page_that_a_blocked_call_keeps_open_is_counted(check):
    assert check("neighbour_read_from_pipe")[1]["unchecked"] == {"shared_pages": 1}


def test_work_in_a_static_destructor_is_checked(check):
    assert [check("work_in_destructor", *words)[0].returncode for words in ([], ["mended"])] == [RACE, 0]


def test_no_work_can_follow_the_checkers_exit_handler(check):
    done, _ = check("work_after_the_checkers_end")
    assert (done.returncode, done.stdout) == (0, "status 4\n")  # CUDA_ERROR_DEINITIALIZED


def test_the_host_is_kept_from_overflowing_the_table(check):
    done, report = check("host_runs_ahead", options=["--gpu-memory", "16"])
    assert (done.returncode, report["checked"]["kernels"], report["unchecked"]) == (0, 201, {})


def test_without_the_preloaded_library_no_shared_page_is_protected(run_case, on_scripted_driver):
    done, report = run_case([*on_scripted_driver, "env", "-u", "LD_PRELOAD"], "neighbour_blocks_signals")
    assert (done.returncode, report["unchecked"]) == (0, {"shared_pages": 1})


@pytest.mark.parametrize("case", ["no_descriptors_for_a_while", "ends_without_handlers"])
def test_no_race_is_lost(check, case):
    done, report = check(case)
    assert (done.returncode, len(report["findings"]), report["incomplete"]) == (RACE, 1, [])


@pytest.mark.parametrize("case", ["no_descriptors_to_the_end", "files_cannot_grow"])
def test_a_process_that_can_never_write_does_not_pass_and_prints_its_race(check, case):
    done, report = check(case)
    assert (done.returncode, "could not write" in report["incomplete"][0]) == (FAILURE, True)
    assert re.search(r"race: touch at scripted_cases\+0x.*, then touch at", done.stderr)


def test_a_rank_on_another_node_prints_its_own_race(run_case, on_scripted_driver, tmp_path):
    elsewhere = [*on_scripted_driver, f"CUDA_EVENTS_RACES_DIR={tmp_path / 'missing'}"]
    done, _ = run_case(elsewhere, "missing_wait", options=["--allow-unchecked"])
    assert (done.returncode, "race: touch at" in done.stderr) == (RACE, True)
    done, _ = run_case(elsewhere, "missing_wait", "mended", options=["--allow-unchecked"])
    assert (done.returncode, "reports by itself" in done.stderr) == (0, False)


def test_the_program_ends_although_its_kernel_does_not(check):
    done, report = check("kernel_spins_at_exit")
    assert (done.returncode, done.stdout) == (FAILURE, "leaving main\n")
    assert [(each["ended"], each["in_flight"]) for each in report["processes"]] == [(True, 1)]


def test_a_kill_with_work_in_flight_is_incomplete(check):
    _, report = check("killed_with_work_in_flight")
    assert (report["verdict"], report["processes"][0]["in_flight"]) == ("incomplete", 1)
