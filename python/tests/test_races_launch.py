"""The program runs as it would alone, and the status tells what happened."""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path
from subprocess import PIPE

import pytest
from test_races_support import CLEAN, COMMAND, PROCESS, RACY, check, finding, program, races, side, totals

from cuda_events._races import environment
from cuda_events._races.log import FORMAT


@contextlib.contextmanager
def started(*arguments, **options):
    options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "text": True, **options}
    with subprocess.Popen([*COMMAND, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def environment_of(*options, **variables):
    done = races(*options, "--", "env", "-0", variables=variables)
    return dict(entry.split("=", 1) for entry in done.stdout.split("\0") if entry)


def test_arguments_streams_and_status_pass_through():
    arguments = ["--json", "--", "", "a b", "--help"]
    source = "print(sys.argv[1:], input()); print('own', file=sys.stderr); sys.exit(7)"
    done = races("--", *program(then=source), *arguments, input="typed\n")
    assert (done.returncode, done.stdout) == (7, f"{arguments} typed\n")
    assert done.stderr.startswith("own\n") and "never used CUDA" in done.stderr


def test_the_separator_is_optional():
    assert races("echo", "--json", "--", "x").stdout == "--json -- x\n"


def test_the_program_has_the_inherited_descriptors_and_none_of_ours(tmp_path):
    listing = ["ls", "/proc/self/fd"]
    with (tmp_path / "file").open("w") as file:
        alone = subprocess.check_output(listing, pass_fds=[file.fileno()], text=True)
        done = races("--json", "j", "--log", "l", "--", *listing, pass_fds=[file.fileno()], cwd=tmp_path)
    assert done.stdout == alone


def test_the_signal_mask_and_ignored_signals_pass_through():
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    source = "print(signal.pthread_sigmask(0, []), [signal.getsignal(each) for each in range(1, 32)]); sys.exit(3)"
    alone = subprocess.run(program(then=source), preexec_fn=prepare, capture_output=True, text=True, check=False)
    done = races("--", *program(then=source), preexec_fn=prepare)
    assert (done.returncode, done.stdout) == (3, alone.stdout)


def test_the_environment_gains_only_the_checkers_variables():
    stale = {"CUDA_EVENTS_RACES_LOG": "1", "CUDA_EVENTS_RACES_GPU_MEMORY": "16"}
    stale |= {"CUDA_EVENTS_RACES_KEEP_DISPLACED": "1", "CUDA_EVENTS_RACES_ALLOW_UNCHECKED": "1"}
    added = dict(environment_of(**stale).items() - os.environ.items())
    assert Path(added.pop("CUDA_EVENTS_RACES_SANITIZER")).is_file()
    assert not Path(added.pop("CUDA_EVENTS_RACES_DIR")).exists()
    assert Path(added["CUDA_INJECTION64_PATH"]).name == "libcuda_events_races.so"
    assert added.pop("CUDA_INJECTION64_PATH") == added.pop("NVTX_INJECTION64_PATH")
    assert added.pop("LD_PRELOAD").split(":")[0] == str(environment.PRELOAD)
    assert added.pop("ASAN_OPTIONS").endswith("verify_asan_link_order=0")
    assert added == {"CUDA_EVENTS_RACES_HOST_READS": "all"}


@pytest.mark.parametrize("prefix", [[], ["env", "ASAN_OPTIONS=protect_shadow_gap=0"]])
def test_a_program_with_address_sanitizer_runs(tmp_path, prefix):
    build = ["c++", "-fsanitize=address", "-xc++", "-", "-o", tmp_path / "program"]
    if subprocess.run(build, input="int main() { return 3; }", text=True, check=False).returncode != 0:
        pytest.skip("the compiler has no AddressSanitizer")
    assert races("--", *prefix, tmp_path / "program").returncode == 3


def test_options_reach_the_collector(tmp_path):
    options = "--host-reads=pages", "--gpu-memory", "64", "--log", tmp_path / "log", "--allow-unchecked"
    variables = environment_of(*options, "--suppressions", os.devnull, NVTX_INJECTION64_PATH="other.so")
    expected = {"HOST_READS": "pages", "GPU_MEMORY": "64", "LOG": "1", "KEEP_DISPLACED": "1", "ALLOW_UNCHECKED": "1"}
    assert {name: variables[f"CUDA_EVENTS_RACES_{name}"] for name in expected} == expected
    assert variables["NVTX_INJECTION64_PATH"] == "other.so"


def test_our_library_is_preloaded_first_and_once_however_runs_are_nested():
    done = races("--", *COMMAND, "--", "printenv", "LD_PRELOAD", variables={"LD_PRELOAD": "libm.so.6 libdl.so.2"})
    assert done.stdout == f"{environment.PRELOAD}:libm.so.6:libdl.so.2\n"


@pytest.fixture
def installed_in(tmp_path, python):
    """Runs the command as if its preloaded library were in a folder of the given name."""

    def run(folder, *arguments, **variables):
        library = tmp_path / folder / environment.PRELOAD.name
        library.parent.mkdir()
        library.write_bytes(environment.PRELOAD.read_bytes())
        source = f"""
            from cuda_events import _cli
            from cuda_events._races import environment
            environment.PRELOAD = environment.Path({str(library)!r})
            print(_cli.main(["races", *{arguments!r}]))
        """
        return library, python(source, **variables)

    return run


@pytest.mark.parametrize("folder", ["my env", "a:b"])
def test_the_library_is_preloaded_from_a_folder_that_ld_preload_cannot_name(installed_in, folder):
    library, done = installed_in(folder, "--", "cat", "/proc/self/maps")
    assert str(library) in done.stdout and "cannot be preloaded" not in done.stderr


def test_the_remedy_is_named_if_ld_preload_cannot_name_the_temporary_folder_either(tmp_path, installed_in):
    _, done = installed_in("my env", "--", "echo", TMPDIR=str(tmp_path / "my env"))
    assert done.stdout == "70\n" and "Set TMPDIR" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a program"),
        (["--"], "name a program"),
        (["--nonsense", "--", "echo"], "--nonsense"),
        (["--gpu-memory", "15", "--", "echo"], "from 16 to 16384"),
        (["--gpu-memory", "1GiB", "--", "echo"], "from 16 to 16384"),
        (["--host-reads=some", "--", "echo"], "invalid choice"),
        (["--replay", "log", "--", "echo"], "takes no program"),
        (["--replay", "log", "--host-reads=all"], "--host-reads applies to a running program"),
        (["--json", "", "--", "echo"], "name is empty"),
        (["--json", "missing/report", "--", "echo"], "cannot write missing/report"),
        (["--json", "new", "--log", ".", "--", "echo"], "cannot write ."),
        (["--json", "new", "--log", "./new", "--", "echo"], "would overwrite"),
        (["--json", "kept", "--replay", "kept"], "would overwrite"),
        (["--log", "kept", "--", "echo", "kept"], "would overwrite"),
        (["--json", "kept", "--suppressions", "missing", "--", "echo"], "cannot read the suppressions missing"),
    ],
)
def test_bad_usage_runs_nothing_and_changes_no_file(tmp_path, arguments, message):
    (tmp_path / "kept").write_text("before")
    done = races(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept": "before"}


@pytest.mark.parametrize(("name", "status"), [("no-such-program", 127), ("./missing", 127), ("./log", 126), ("/", 126)])
def test_a_program_that_cannot_run_has_a_shells_status_and_changes_no_file(tmp_path, name, status):
    (tmp_path / "log").write_bytes(FORMAT.header)
    log = [] if name == "./log" else ["--log", "log"]
    done = races("--json", "new", *log, "--", name, cwd=tmp_path, variables={"TMPDIR": str(tmp_path)})
    assert done.returncode == status and f"cannot run {name}" in done.stderr
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"log": FORMAT.header}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("COLLECTOR", "'absent'", "does not load"),
        ("PRELOAD", "environment.Path('absent')", "the library absent is missing"),
        ("SANITIZER_PACKAGE", "'absent'", "the package absent is missing"),
    ],
)
def test_a_broken_installation_prevents_attaching(python, name, value, message):
    done = python(f"""
        from cuda_events import _cli
        from cuda_events._races import environment
        environment.{name} = {value}
        print(_cli.main(["races", "--", "echo"]))
    """)
    assert done.stdout == "70\n" and message in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE])
def test_the_command_dies_as_the_program_did_unless_there_is_a_race(tmp_path, number):
    die = f"os.execlp('sh', 'sh', '-c', 'kill -{number.value} $$')"
    # Python ignores SIGPIPE, and a background job inherits an ignored SIGINT.
    die = "signal.signal(signal.SIGPIPE, signal.SIG_DFL); signal.signal(signal.SIGINT, signal.SIG_DFL); " + die
    done, _ = check(tmp_path, [PROCESS, totals(in_flight=1)], then=die)
    assert done.returncode == -number and "incomplete" in done.stderr and "1 operation still in flight" in done.stderr
    assert check(tmp_path, RACY, then=die)[0].returncode == 66


ECHO_SIGNALS = """
    awaited = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGTERM, signal.SIGRTMIN}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("ready", flush=True)
    while (received := signal.sigwaitinfo(awaited)).si_signo != signal.SIGRTMIN:
        print(received.si_signo, "forwarded" if received.si_pid == os.getppid() else "direct", flush=True)
"""


def test_signals_are_forwarded():
    with started("--", *program(CLEAN, ECHO_SIGNALS)) as process:
        assert process.stdout.readline() == "ready\n"
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGTERM):
            process.send_signal(number)
            assert process.stdout.readline() == f"{number.value} forwarded\n"
        process.send_signal(signal.SIGRTMIN)
        assert process.wait() == 0


@pytest.fixture
def terminal():
    keyboard, device = os.openpty()
    yield keyboard, device
    os.close(keyboard)
    os.close(device)


def test_an_interrupt_from_the_terminal_arrives_once(terminal):
    keyboard, device = terminal
    options = {"stdin": device, "start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with started("--", *program(CLEAN, ECHO_SIGNALS), **options) as process:
        assert process.stdout.readline() == "ready\n"
        # While the command is stopped, a second interrupt cannot merge with the first.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "2 direct\n"
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGRTMIN)
        assert (process.stdout.read(), process.wait()) == ("", 0)


@pytest.mark.parametrize(("no_color", "start"), [("", b"\x1b[1;31mrace 1"), ("1", b"race 1")])
def test_a_terminal_gets_colour_unless_it_is_declined(terminal, no_color, start):
    screen, device = terminal
    variables = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    with started("--", *program(RACY), stderr=device, env=variables) as process:
        assert os.read(screen, 4096).startswith(start)
        assert process.wait() == 66


def test_a_finding_appears_at_once_and_survives_a_kill(tmp_path):
    arguments = "--json", tmp_path / "report", "--", *program(RACY, "signal.pause()")
    with started(*arguments, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        assert process.stderr.readline().startswith("race 1: read after write")
        process.kill()
        assert process.stdout.read() == ""  # The pipe closes only if the program has ended too.
    report = json.loads((tmp_path / "report").read_text())
    assert len(report["findings"]) == 1 and not report["complete"]
    assert report["verdict"] == "races" and "it had not ended" in report["incomplete"][0]


def test_a_record_may_arrive_in_pieces_or_never_be_finished():
    first, second = (
        json.dumps(each).encode() + b"\n"
        for each in (
            finding(),
            finding(2, hazard="write after write", first=side("write", "a", 16, 2), second=side("write", "b", 17, 1)),
        )
    )
    source = f"write({first + second[:50]!r}); sys.stdin.read(); write({second[50:] + first[:9]!r})"
    with started("--", *program(RACY[:-1], source)) as process:
        assert process.stderr.readline().startswith("race 1")
        process.stdin.close()
        rest = process.stderr.read()
    assert "race 2: write after write" in rest and "cannot be read" not in rest


def test_the_status_and_the_json_survive_a_closed_standard_error(tmp_path):
    with started("--json", tmp_path / "report", "--", *program(RACY)) as process:
        process.stderr.close()
        assert process.wait() == 66
    assert json.loads((tmp_path / "report").read_text())["complete"]


def test_a_report_waits_for_a_full_pipe_that_the_program_has_made_non_blocking():
    message = "x" * (1 << 20)
    source = "os.set_blocking(2, False); emit({'type': 'error', 'message': 'x' * (1 << 20)})"
    with started("--", *program(CLEAN, source)) as process:
        select.select([process.stderr], [], [])
        assert message in process.stderr.read()


def test_json_can_go_to_a_pipe_or_through_a_link(tmp_path):
    assert json.loads(races("--json", "/dev/stdout", "--", *program(RACY)).stdout)["complete"]
    (tmp_path / "link").symlink_to("target")
    races("--json", tmp_path / "link", "--", *program(RACY))
    assert (tmp_path / "link").is_symlink() and json.loads((tmp_path / "target").read_text())["complete"]


def test_a_full_disk_is_an_error_that_lets_the_program_finish():
    done = races("--allow-unchecked", "--log", "/dev/full", "--", "echo", "finished")
    assert (done.returncode, done.stdout) == (70, "finished\n") and "cannot write /dev/full" in done.stderr


def test_help_loads_nothing_of_the_checker():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--replay FILE" in done.stdout and "symbolic" not in done.stderr and "_races.command" not in done.stderr
