"""Replays logs that were recorded on a GPU from races/test/corpus. They also pin each version of the log's format."""

import json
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


def test_the_manual_shows_the_examples_report():
    done = races("--replay", "races/examples/missing_wait.jsonl", cwd=RACES.parent)
    finding = done.stdout.split("\n\n")[0].splitlines()
    manual = (RACES.parent / "docs" / "races.rst").read_text()
    assert finding[0].startswith("race 1: read after write")
    assert [line for line in finding if line not in manual] == []
