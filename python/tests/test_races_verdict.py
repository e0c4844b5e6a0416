"""Status 0 means that the program was checked."""

import importlib.metadata
import json
import os
from pathlib import Path

import pytest
from test_races_support import (
    CLEAN,
    END,
    PROCESS,
    RACY,
    STREAMS,
    check,
    finding,
    kernel,
    log_of,
    named,
    op,
    program,
    races,
    replay,
    totals,
)

from cuda_events._races import command
from cuda_events._races.environment import SANITIZER_PACKAGE

# A live run reads the totals, and a replay the operations.
WORK = [PROCESS, *STREAMS, kernel(1, "write"), totals()]
ERROR = {"type": "error", "message": "another subscriber exists"}
UNFINISHED = [PROCESS, *STREAMS, op("work", stream=1, object=1), totals(in_flight=1)]


def counting(reason):
    return [*WORK, named(1, reason), op("unchecked", name=1, value=2), totals(**{reason: 2}), END]


def live_and_replayed(folder, records, then, *options):
    """The status and the JSON report of a run, after it is asserted that its log gives the same verdict."""
    live, report = check(folder, records, "--log", folder / "log", *options, then=then)
    replayed = races("--replay", folder / "log", "--json", folder / "replayed.json", *options)
    again = json.loads((folder / "replayed.json").read_text())
    assert (again["verdict"], again["incomplete"]) == (report["verdict"], report["incomplete"])
    assert replayed.returncode == live.returncode
    assert all(cause in text for cause in report["incomplete"] for text in (live.stderr, replayed.stdout))
    return live, report


INCOMPLETE = {
    "no process": ([], "", "pass CUDA_*, NVTX_INJECTION64_PATH and LD_PRELOAD through"),
    "no work": ([PROCESS, END], "", "No GPU work was checked"),
    "a lost reason": (counting("unpatched"), "", "2 launches"),
    "an unknown reason": (counting("novel"), "", '"novel"'),
    "an error": ([*WORK, ERROR, END], "", "The checker failed: another subscriber exists."),
    "a bad record": ([*WORK, {"type": "finding"}, END], "", "cannot be read"),
    "behind nothing": ([*WORK, finding(behind=7), END], "", "there is no finding 7"),
    "ended in flight": ([*WORK, END], "state(3, 0)", "ended with 3 operations still in flight"),
    "died in flight": (WORK, "state(3, 0)", "or is still running, with 3 operations still in flight"),
    "no state": (UNFINISHED, "", "1 operation still in flight"),
    "a short state": (UNFINISHED, "write(bytes(8), 'state')", "1 operation still in flight"),
    "unwritten records": ([*WORK, END], "state(0, 2048)", "could not write 2 KiB of its records"),
    "half a record": (WORK, "write(b'{')", "could not write 1 byte of its records"),
    "an empty file": ([*WORK, END], "os.wait() if os.fork() else write(b'')", "A process could not write"),
    "only a state": ([*WORK, END], "os.wait() if os.fork() else state(0, 0)", "A process could not write"),
    "no folder": ([], "os.rmdir(os.environ['CUDA_EVENTS_RACES_DIR'])", "temporary folder was removed"),
}


@pytest.mark.parametrize(("records", "then", "cause"), INCOMPLETE.values(), ids=INCOMPLETE)
def test_an_incomplete_check_does_not_pass(tmp_path, records, then, cause):
    done, report = live_and_replayed(tmp_path, records, then)
    assert (done.returncode, report["verdict"], len(report["incomplete"])) == (70, "incomplete", 1)
    assert cause in report["incomplete"][0]
    assert done.stderr.startswith("cuda-events races: incomplete") and "no races" not in done.stderr


@pytest.mark.parametrize("case", ["no process", "a lost reason", "an error", "died in flight"])
def test_an_incomplete_check_can_be_accepted(tmp_path, case):
    done, report = live_and_replayed(tmp_path, *INCOMPLETE[case][:2], "--allow-unchecked")
    assert (done.returncode, report["verdict"]) == (0, "incomplete")
    assert "Incomplete (accepted by --allow-unchecked):" in done.stderr


COMPLETE = {
    "a normal end": ([*WORK, END], "state(0, 0)"),
    "a standing limit": (counting("managed"), ""),
    "_exit with nothing in flight": (WORK, "state(0, 0); os._exit(0)"),
    "stale totals": ([*WORK, totals(in_flight=1)], "state(0, 0)"),
    "a killed worker": ([], f"os.wait() if os.fork() else (emit(*{WORK!r}), state(0, 0), os.kill(os.getpid(), 9))"),
    "a process with no work": ([*WORK, END], f"os.wait() if os.fork() else emit({PROCESS!r}, {END!r})"),
}


@pytest.mark.parametrize(("records", "then"), COMPLETE.values(), ids=COMPLETE)
def test_a_complete_check_passes(tmp_path, records, then):
    done, report = live_and_replayed(tmp_path, records, then)
    assert (done.returncode, report["version"], report["verdict"], report["incomplete"]) == (0, 2, "no races", [])
    assert done.stderr.startswith("cuda-events races: found no races\n")


@pytest.mark.parametrize(
    ("records", "status", "headline"),
    [
        (CLEAN, 5, "found no races"),
        ([], 5, "incomplete, so races may have been missed"),
        ([PROCESS, finding(doubt="kernel_flags")], 5, "found no races and 1 possible race"),
        (
            [PROCESS, finding(doubt="kernel_flags"), ERROR],
            5,
            "incomplete, so races may have been missed; found 1 possible race",
        ),
        (RACY, 66, "found 1 race"),
        ([*RACY, ERROR], 66, "found 1 race, and the check was incomplete"),
    ],
)
def test_a_race_outranks_the_programs_failure_which_outranks_incompleteness(tmp_path, records, status, headline):
    done, report = check(tmp_path, records, then="sys.exit(5)")
    assert (done.returncode, report["verdict"] == "races") == (status, status == 66)
    assert f"cuda-events races: {headline}" in done.stderr.splitlines()


def test_a_log_that_is_cut_off_is_incomplete_and_cannot_be_accepted(tmp_path):
    done = replay(tmp_path, log_of(*STREAMS, kernel(1, "write"))[:-5], "--allow-unchecked")
    assert done.returncode == 2 and done.stdout.startswith("cuda-events races: incomplete")


def pinning(folder, version):
    """The variables under which our package's metadata requires that version of the sanitizer's library."""
    metadata = folder / "cuda_events-1.dist-info" / "METADATA"
    metadata.parent.mkdir()
    requirements = SANITIZER_PACKAGE, "rich>=13", f'{SANITIZER_PACKAGE}=={version}; extra == "races"'
    metadata.write_text("Name: cuda-events\n" + "".join(f"Requires-Dist: {each}\n" for each in requirements))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def test_the_pinned_version_of_the_sanitizer_attaches(tmp_path):
    variables = pinning(tmp_path, importlib.metadata.version(SANITIZER_PACKAGE))
    assert races("--", *program(CLEAN), variables=variables).returncode == 0


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize(
    "cause", [f"was built for 1.2.3. Run: pip install {SANITIZER_PACKAGE}==1.2.3", "another tool is attached"]
)
def test_without_the_checker_the_program_runs_only_if_that_is_allowed(tmp_path, cause, allowed):
    variables = pinning(tmp_path, "1.2.3") if "built" in cause else {"CUDA_INJECTION64_PATH": "/opt/profiler.so"}
    options = ["--allow-unchecked"] * allowed
    done = races(*options, "--json", "report", "--log", "log", "--", "env", variables=variables, cwd=tmp_path)
    assert (done.returncode, bool(done.stdout)) == (0 if allowed else 70, allowed)
    assert "CUDA_EVENTS_RACES_DIR" not in done.stdout and "libcuda_events_races" not in done.stdout
    (sentence,) = json.loads((tmp_path / "report").read_text())["incomplete"]
    assert cause in sentence and sentence.endswith("ran unchecked." if allowed else "was not run.")
    assert done.stderr.startswith("cuda-events races: incomplete") and sentence in done.stderr
    replayed = races("--replay", "log", cwd=tmp_path)
    assert replayed.returncode == 70 and sentence in replayed.stdout


@pytest.fixture
def full():
    with Path("/dev/full").open("w") as device:
        yield device


CLEAN_LOG = log_of(*STREAMS, kernel(1, "write"))
RACY_LOG = log_of(*STREAMS, kernel(1, "write"), kernel(2, "read"))


@pytest.mark.parametrize("content", [CLEAN_LOG, RACY_LOG], ids=["clean", "racy"])
def test_a_replay_that_cannot_write_its_report_fails(tmp_path, full, content):
    done = replay(tmp_path, content, "--allow-unchecked", "--json", "report", stdout=full)
    assert done.returncode == 70 and "cannot write to standard output: No space" in done.stderr
    assert json.loads((tmp_path / "report").read_text())["complete"]
    assert replay(tmp_path, content, stdout=full, stderr=full).returncode == 70
    done = replay(tmp_path, content, "--json", full.name)
    assert done.returncode == 70 and "cannot write /dev/full" in done.stderr


@pytest.mark.parametrize("records", [CLEAN, RACY], ids=["clean", "racy"])
def test_a_run_that_cannot_write_its_report_fails_once_the_program_has_finished(full, records):
    arguments = "--allow-unchecked", "--", *program(records, "print('finished'); sys.exit(5)")
    for done in (races(*arguments, stderr=full), races("--json", full.name, *arguments)):
        assert (done.returncode, done.stdout) == (70, "finished\n")


@pytest.mark.parametrize(("content", "status"), [(CLEAN_LOG, 0), (RACY_LOG, 66)], ids=["clean", "racy"])
def test_a_closed_pipe_changes_no_status(tmp_path, content, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        done = replay(tmp_path, content, stdout=pipe)
    assert (done.returncode, done.stderr) == (status, "")


def test_an_unexpected_exception_is_a_failure_of_the_command(tmp_path, cli, monkeypatch):
    (tmp_path / "log").write_bytes(CLEAN_LOG)
    monkeypatch.setattr(command, "summarise", lambda *_: 1 / 0)
    done = cli("races", "--allow-unchecked", "--replay", tmp_path / "log")
    assert done.returncode == 70 and "error: unexpected ZeroDivisionError" in done.stderr
