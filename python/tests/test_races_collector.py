"""The collector in real processes. Which races it finds is tested by races/test/run_corpus.py."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import driver
import pytest
from test_races_support import COMMAND, races


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    if driver.is_simulated():
        pytest.skip("it needs a GPU")
    if not shutil.which("nvcc"):
        pytest.skip("it needs nvcc")
    program = tmp_path_factory.mktemp("races") / "subject"
    source = Path(__file__).with_name("races_subject.cu")
    subprocess.run(["nvcc", "-g", "-arch=native", "-rdc=true", source, "-o", program, "-lcuda"], check=True)
    return program


@pytest.fixture
def check(subject, tmp_path):
    def run(case, *options):
        done = races("--json", tmp_path / "report.json", *options, "--", subject, case)
        return done, json.loads((tmp_path / "report.json").read_text())

    return run


def test_a_driver_that_cannot_be_attached_to_is_an_error(simulated):
    attach = "import ctypes, os; ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection()"
    done = races("--", sys.executable, "-c", attach)
    assert done.returncode == 70
    assert "the checker needs a driver for CUDA 13.0" in done.stderr
    assert "crashed" not in done.stderr


def test_findings_carry_nvtx_names(check):
    done, report = check("with_names")
    (finding,) = report["findings"]
    assert (finding["first"]["stream_name"], finding["second"]["range"]) == ("loader", "step")
    assert "loader" in done.stderr


def test_a_race_in_a_loop_is_one_finding(check):
    _, report = check("repeated")
    assert [each["count"] for each in report["findings"]] == [40]


def test_a_kill_loses_no_finding(check):
    done, report = check("killed")
    assert done.returncode == 66
    assert len(report["findings"]) == 1


def test_a_finding_appears_although_the_program_never_waits(subject):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "--", subject, "never_waits"], text=True, **pipes) as running:
        assert running.stderr.readline().startswith("race 1: write after write")
        running.communicate()
    assert running.returncode == 66


def test_a_kernel_that_faults_is_the_programs_error_and_is_not_checked(check):
    done, report = check("faulting_kernel")
    assert (done.returncode, done.stdout) == (70, "cudaErrorIllegalAddress\n")
    assert report["unchecked"]["failed_kernels"] == 1


def test_large_interleaved_writes_are_exact(check):
    _, report = check("interleaved")
    (finding,) = report["findings"]
    assert (finding["bytes"], finding["address"] - finding["allocation"]["address"]) == (4, 128 << 20)
    assert "gpu_memory" not in report["unchecked"]


def test_a_full_table_is_disclosed_and_checking_goes_on(check):
    done, report = check("full_table", "--gpu-memory", "16")
    assert report["unchecked"]["gpu_memory"] == 1
    assert "--gpu-memory" in done.stderr
    assert len(report["findings"]) == 1


def test_a_member_that_a_wide_load_does_not_use_is_no_access(check):
    done, report = check("unused_member")
    assert (done.returncode, report["checked"]["kernels"], report["findings"]) == (0, 2, [])


def test_launches_from_the_device_run_and_are_disclosed(check):
    done, report = check("device_launch")
    assert (done.returncode, done.stdout) == (0, "1\n")
    assert report["unchecked"]["device_launches"] >= 1


def test_a_first_launch_behind_a_gate_does_not_hang(check):
    done, _ = check("first_launch_behind_gate")
    assert (done.returncode, done.stdout) == (0, "cudaSuccess\n")


def test_the_programs_own_crash_still_ends_it(check):
    done, _ = check("crash_during_download")
    assert done.returncode == -signal.SIGSEGV
