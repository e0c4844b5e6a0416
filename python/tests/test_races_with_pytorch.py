"""The findings of real PyTorch programs. These need a GPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from test_races_support import races

HERE = Path(__file__).parent
RACES = HERE.parents[1] / "races"
SUBJECTS = [sys.executable, HERE / "races_pytorch_subjects.py"]
OFFLOADED_CACHE = [sys.executable, RACES / "examples" / "offloaded_cache.py"]


@pytest.fixture
def findings(torch, tmp_path):
    def run(*program):
        path = os.pathsep.join([str(RACES / "test"), os.getenv("PYTHONPATH", "")])
        done = races("--json", tmp_path / "report", "--", *program, variables={"PYTHONPATH": path}, timeout=300)
        print(done.stderr)
        assert "Traceback" not in done.stderr
        return json.loads((tmp_path / "report").read_text())["findings"]

    return run


def test_a_hook_without_its_wait_is_one_finding_with_the_node_and_the_parameter(findings):
    (finding,) = findings(*SUBJECTS, "hook")
    assert finding["wait"]["location"]["source"].startswith("copies[parameter].copy_")
    assert finding["first"]["node"] == "AddmmBackward0" and finding["first"]["location"]["source"].startswith("loss =")
    assert re.fullmatch(r"the gradient of the parameter 7\.\w+ of a Linear", finding["allocation"]["name"])


def test_a_wait_for_the_backward_pass_goes_after_the_write(findings):
    (finding,) = findings(*SUBJECTS, "early_optimizer")
    assert (finding["wait"]["position"], finding["allocation"]["tensor_size"]) == ("after", 512 * 512 * 4)


@pytest.mark.parametrize(
    "wait",
    [
        "current_stream().wait_event(all_gather_event)",
        "all_gather_stream.wait_stream(all_gather_copy_in_stream)",
        "reduce_scatter_stream.wait_stream(current_stream)",
        "all_gather_copy_in_stream.wait_event(event)",
    ],
)
def test_a_wait_that_is_removed_from_fsdp_is_one_finding_on_both_ranks(findings, wait):
    (finding,) = findings(sys.executable, RACES / "test" / "corpus_ranks.py", *SUBJECTS, "fsdp", wait)
    assert (finding["ranks"], finding["possible"]) == ([0, 1], False)


def test_the_offloaded_cache_is_mended_by_the_advised_wait(findings):
    if not pytest.importorskip("transformers").__version__.startswith("5.17."):
        pytest.skip("it needs transformers 5.17")
    (finding,) = findings(*OFFLOADED_CACHE)
    wait = finding["wait"]
    assert (wait["position"], wait["location"]["function"]) == ("before", "prefetch")
    assert (wait["awaited_stream_name"], findings(*OFFLOADED_CACHE, "--mended")) == ("legacy default stream", [])


@pytest.mark.parametrize(("option", "failing"), [("--cuda-races", "races"), ("--cuda-side-stream", "races|exposed")])
def test_exactly_the_tests_that_race_fail(torch, option, failing):
    command = [sys.executable, "-m", "pytest", "-v", "-o", "addopts=", "-p", "no:cacheprovider", option]
    done = subprocess.run(
        [*command, HERE / "pytest_suite_with_pytorch.py"], capture_output=True, text=True, check=False
    )
    print(done.stdout)
    outcomes = dict(re.findall(r"(?m)::(\S+) (PASSED|FAILED|ERROR)", done.stdout))
    assert len(outcomes) > 10
    assert outcomes == {name: "FAILED" if re.match(f"test_({failing})", name) else "PASSED" for name in outcomes}
