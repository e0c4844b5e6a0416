"""`cuda-events bench` and `compare --run`, which run programs."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import driver
import pytest
from result_files import COMMAND, command, load, measurement, row

from cuda_events._timing.compare import looks

EARLIER = json.dumps(measurement(run="earlier")) + "\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(side, times, then=":", **others):
    """A shell command whose nth run, with $n set, logs its side, stores the nth time, and does something more."""
    for index, each in enumerate(times, 1):
        Path(f"{side}{index}").write_text(json.dumps(measurement(time=each, run=f"{side}{index}", **others)) + "\n")
    return f'echo {side} >> log; n=$(grep -c {side} log); cat {side}$n >> "$CUDA_EVENTS_RESULTS"; {then}'


def bench(cli, text, *options):
    return cli("bench", "-o", "out", *options, "--", "sh", "-c", text)


def stored(name="out"):
    return [each["run_id"] for each in load(Path(name))]


def test_bench_collects_every_run_and_shows_progress(cli):
    Path("out").write_text(EARLIER)
    done = bench(cli, script("a", [1000] * 5, "echo hello; cd /"))
    assert (done.returncode, done.stdout, stored()) == (0, "hello\n" * 5, ["a1", "a2", "a3", "a4", "a5"])
    assert "run 2 of 5 of the program: 1 case in" in done.stderr and "saved 5 runs in out" in done.stderr


def test_bench_writes_to_a_pipe():
    done = command("bench", "--runs", 2, "-o", "/dev/stdout", "--", "sh", "-c", script("a", [1000] * 2))
    assert [json.loads(line)["run_id"] for line in done.stdout.splitlines()] == ["a1", "a2"]


@pytest.mark.parametrize(("failure", "status", "cause"), [("exit 7", 7, "status 7"), ("kill -9 $$", 137, "signal 9")])
def test_a_failure_keeps_the_finished_runs(cli, failure, status, cause):
    done = bench(cli, script("a", [1000] * 5, f"[ $n != 3 ] || {failure}"))
    assert (done.returncode, stored()) == (status, ["a1", "a2"]) and cause in done.stderr


@pytest.mark.parametrize(
    ("program", "status", "cause"),
    [
        (["true"], 2, "measured nothing with a name"),
        (["false"], 1, "run 1 of 5 of the program failed"),
        (["./absent"], 127, "cannot run ./absent"),
        (["sh", "-c", 'echo "{" > "$CUDA_EVENTS_RESULTS"'], 2, "run 1 of 5 of the program, line 1"),
    ],
)
def test_without_a_finished_run_the_file_stays_as_it_was(cli, program, status, cause):
    done = cli("bench", "-o", "out", "--", *program)
    assert done.returncode == status and cause in done.stderr and not list(Path().iterdir())
    Path("out").write_text(EARLIER)
    cli("bench", "-o", "out", "--", *program)
    assert Path("out").read_text() == EARLIER


@pytest.mark.parametrize("output", ["absent/out", ".", "program.sh"])
def test_a_bad_output_is_refused_before_the_program_runs(cli, output):
    Path("program.sh").write_text("touch ran")
    done = cli("bench", "-o", output, "--", "sh", "program.sh")
    assert done.returncode == 2 and output in done.stderr and not Path("ran").exists()


def test_an_earlier_file_stays_until_every_run_has_finished(cli):
    Path("out").write_text(EARLIER)
    done = bench(cli, script("a", [1000] * 5, "[ $n != 2 ]"))
    (partial,) = Path().glob("out.*.partial")
    assert (done.returncode, stored(), stored(partial)) == (1, ["earlier"], ["a1"])
    assert f"saved 1 run in {partial.resolve()}" in done.stderr and "kept the earlier out" in done.stderr
    done = cli("compare", "--run", script("b", [1000] * 5), script("c", [1000] * 5, "[ $n != 2 ]"), "--save-old", "out")
    assert (done.returncode, stored()) == (2, ["earlier"])


def test_a_whole_series_replaces_the_file_and_leaves_nothing_else(cli):
    Path("real").write_text("\ufeff" + json.dumps([measurement()], indent=2, sort_keys=True))
    Path("real").chmod(0o640)
    Path("out").symlink_to("real")
    assert bench(cli, script("a", [1000] * 2), "--runs", 2).returncode == 0
    assert (stored("real"), Path("real").stat().st_mode & 0o777) == (["a1", "a2"], 0o640)
    assert Path("out").is_symlink() and not list(Path().glob("*.partial"))


@pytest.mark.parametrize(
    "text",
    [
        "import torch\n",
        f"RESULT = {EARLIER}",
        f'{{"notes": "", "latest": {EARLIER}}}',
        '{"format": "cuda-events races"}',
    ],
)
def test_a_file_of_another_kind_is_never_replaced(cli, text):
    Path("out").write_text(text)
    for done in (bench(cli, "touch ran"), cli("compare", "--run", "touch ran", "true", "--save-new", "out")):
        assert done.returncode == 2 and "out exists and is not a result file" in done.stderr
    assert Path("out").read_text() == text and [each.name for each in Path().iterdir()] == ["out"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_the_finished_runs_and_ends_the_program(number):
    text = script("a", [1000] * 5, "[ $n != 3 ] || { sleep 600 & echo $! > part; mv part child; wait; }")
    Path("temporary").mkdir()
    process = subprocess.Popen(
        [*COMMAND, "bench", "-o", "out", "--", "sh", "-c", text],
        env={**os.environ, "TMPDIR": "temporary"},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # noqa: PLW1509
    )
    wait_until(Path("child").exists)
    process.send_signal(number)
    assert process.wait(60) == -number
    assert stored() == ["a1", "a2"] and not list(Path("temporary").iterdir())
    wait_until(lambda: not is_running(int(Path("child").read_text())))


def test_two_commands_take_turns_until_all_is_decided(cli):
    old, new = script("a", [50_000] * 20, "echo chatter"), script("b", [55_000] * 20)
    done = cli("compare", "--run", old, new, "--save-old", "old", "--save-new", "new")
    assert done.returncode == 1 and Path("log").read_text().split() == ["a", "b"] * 5
    assert "chatter" in done.stderr and "chatter" not in done.stdout
    assert row(cli("compare", "old", "new").stdout, "k").startswith("k slower 50.00 us 55.00 us")


@pytest.mark.parametrize(("spread", "count", "status"), [(500, 10, 0), (5000, 12, 3)])
def test_runs_are_added_while_a_case_is_undecided_up_to_the_limit(cli, spread, count, status):
    times = [50_000 - spread, 50_000 + spread] * 10
    done = cli("compare", "--run", script("a", times), script("b", times), "--max-runs", 12, "--strict")
    assert done.returncode == status and f"From {count} old and {count} new runs" in done.stdout


def test_the_looks_share_the_error_rate():
    assert looks(5, 5) == [(5, 0.05)]
    assert looks(3, 20) == [(3, 0.0125), (6, 0.0125), (12, 0.0125), (20, 0.0125)]


def test_a_failing_command_is_not_taken_for_a_verdict(cli):
    new = script("b", [1000] * 5, "[ $n != 2 ]")
    done = cli("compare", "--run", script("a", [1000] * 5), new, "--save-new", "new")
    assert (done.returncode, stored("new")) == (2, ["b1"]) and "of the new command failed" in done.stderr


@pytest.mark.parametrize(("time", "status"), [(90_000, 1), (50_000, 2)])
def test_a_late_failure_keeps_the_verdicts_so_far(cli, time, status):
    noisy = [script(side, [1000, 1200] * 5, name="noisy") for side in "cd"]
    old, new = script("a", [50_000] * 10, noisy[0]), script("b", [time] * 10, f"[ $n != 7 ] || exit; {noisy[1]}")
    done = cli("compare", "--run", old, new)
    assert done.returncode == status and "From 5 old and 5 new runs" in done.stdout
    assert "run 7 of 10 of the new command failed" in done.stdout


def test_different_gpus_are_refused_after_the_first_turn(cli):
    done = cli("compare", "--run", script("a", [1000] * 5), script("b", [1000] * 5, gpu="A100"))
    assert done.returncode == 2 and Path("log").read_text().split() == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench -o out", "name a program"),
        ("bench --runs 0 -o out -- true", "--runs"),
        ("compare 'python a.py' 'python b.py'", "add --run"),
        ("compare a b --runs 3", "applies to --run"),
        ("compare --run a b --runs 9 --max-runs 3", "must not be less"),
        ("compare --run a b --runs 1", "no known error rate"),
        ("compare --run a b --save-old f --save-new f", "would overwrite"),
    ],
)
def test_bad_usage_is_refused(cli, arguments, cause):
    done = cli(*shlex.split(arguments))
    assert done.returncode == 2 and cause in done.stderr


PROGRAM = """
import sys
sys.path.insert(0, sys.argv[1])
import cuda_events, driver
driver.start()
for name, time in (("steady", 200), ("changed", int(sys.argv[2]))):
    cuda_events.measure(driver.spinning(time), stream=driver.new_stream(), name=name, max_samples=20, gate_timeout=5)
    cuda_events.measure(driver.spinning(time), stream=driver.new_stream(), max_samples=1, gate_timeout=5)
"""


def test_a_program_that_measures_is_gated(cli):
    old, new = ([sys.executable, "-c", PROGRAM, str(Path(__file__).parent), time] for time in ("100", "150"))
    done = cli(
        "compare",
        "--run",
        shlex.join(old),
        shlex.join(new),
        "--max-runs",
        3,
        "--threshold",
        10,
        "--loop-threshold",
        1e6,
    )
    assert done.returncode == 1 and "2 cases: 1 slower, 1 same" in done.stdout, done.stderr
    assert row(done.stdout, "changed").startswith("changed slower")
    assert "2 measurements in a run of the new command had no name" in done.stdout
    assert (
        "2 measurements in a run of the program had no name"
        in cli("bench", "--runs", 1, "-o", "out", "--", *old).stderr
    )


def test_the_pytest_example_is_collected(cli, torch):
    example = driver.ROOT / "python/examples/test_speed.py"
    done = cli("bench", "--runs", 1, "-o", "out", "--", sys.executable, "-m", "pytest", "-pno:cacheprovider", example)
    assert done.returncode == 0, done.stdout
    assert [each["name"] for each in load(Path("out"))] == ["softmax"] * 3 + ["add"]
