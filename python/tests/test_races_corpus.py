"""Replays logs that were recorded on a GPU from races/test/corpus. They also pin each version of the log's format."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from test_races_support import races

RACES = Path(__file__).parents[2] / "races"
LOGS = RACES / "test" / "logs"
# The lines are those of the sources when the logs were recorded.
EXPECTED = json.loads((LOGS / "expected.json").read_text())


def replay(log, folder):
    done = races("--replay", log, "--json", folder / "report.json")
    return done, json.loads((folder / "report.json").read_text())


def mend(*logs):
    command = [sys.executable, RACES / "test" / "mend_logs.py", *logs]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


@pytest.mark.parametrize("name", EXPECTED)
def test_the_race_is_found_at_its_lines_and_its_twin_is_clean(name, tmp_path):
    done, report = replay(LOGS / f"{name}.racy.jsonl", tmp_path)
    (finding,) = report["findings"]
    places = filter(None, (finding[side]["location"] for side in ("first", "second")))
    status = 0 if EXPECTED[name].get("possible") else 66
    assert (done.returncode, finding["hazard"]) == (status, EXPECTED[name]["hazard"])
    assert {(Path(each["file"]).name, each["line"]) for each in places} == set(map(tuple, EXPECTED[name]["lines"]))

    done, report = replay(LOGS / f"{name}.mended.jsonl", tmp_path)
    assert (done.returncode, report["findings"]) == (0, [])
    assert report["checked"]["kernels"] + report["checked"]["copies"] > 0


def test_the_advised_change_leaves_no_race_in_any_log():
    logs = sorted(LOGS.glob("*.racy.jsonl"))
    assert mend(*logs) == f"The advice of {len(logs)} findings was followed, and 0 remain.\n"


@pytest.mark.parametrize(
    ("name", "line", "ranks"),
    [("hook", "copies[parameter].copy_(", []), ("fsdp", "torch.split_with_sizes_copy(", [0, 1])],
)
def test_one_missing_wait_in_a_training_step_is_one_finding_and_its_advice_holds(name, line, ranks, tmp_path):
    (log := tmp_path / "log").write_bytes(gzip.decompress((LOGS / f"{name}.jsonl.gz").read_bytes()))
    (finding,) = replay(log, tmp_path)[1]["findings"]
    assert finding["wait"]["location"]["source"].startswith(line)
    assert len(finding["pairs"]) > 1 and finding["ranks"] == ranks
    assert mend(log) == "The advice of 1 findings was followed, and 0 remain.\n"


def test_the_manual_shows_the_examples_report():
    done = races("--replay", "races/examples/missing_wait.jsonl", cwd=RACES.parent)
    finding = done.stdout.split("\n\n")[0].splitlines()
    manual = (RACES.parent / "docs" / "races.rst").read_text()
    assert finding[0].startswith("race 1: read after write")
    assert [line for line in finding if line not in manual] == []
