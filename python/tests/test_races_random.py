"""The quick form of races/test/random/run_random.py, on the scripted driver."""

import re
import subprocess
import sys
from pathlib import Path

pytest_plugins = ["scripted_driver"]

RUNNER = Path(__file__).parents[2] / "races" / "test" / "random" / "run_random.py"


def test_random_programs_get_the_oracles_verdict(scripted_build):
    command = [sys.executable, RUNNER, "--programs", "300", "--jobs", "2", "--scripted", scripted_build]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    programs, racy = map(int, re.match(r"(\d+) programs, (\d+) racy", done.stdout).groups())
    assert programs == 300
    assert 120 < racy < 180


def test_a_wait_that_is_missing_in_one_late_step_is_found(scripted_build):
    command = [sys.executable, RUNNER, "--programs", "40", "--steps", "30", "--jobs", "2", "--scripted", scripted_build]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    tallies = {name: int(count) for count, name in re.findall(r"(\d+) ([\w -]+)", done.stdout)}
    assert tallies["programs"] == 40
    assert tallies["late"] >= 10
    assert tallies["marked"] < 0.8 * tallies["kernels"]
