"""Compares the checker's status and report with what a case expects."""

import json
from pathlib import Path

RACE_FOUND = 66


def read_findings(report):
    """Raises ValueError if the file is not a report that this runner understands."""
    try:
        content = json.loads(report.read_text())
        if (content["format"], content["version"]) != ("cuda-events races", 1):
            raise ValueError("unknown format or version")
        return content["findings"]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"no usable report: {error}") from error


def _lines(finding):
    locations = (finding[side].get("location") for side in ("first", "second"))
    return [(Path(location["file"]).name, location["line"]) if location else None for location in locations]


def _describe(hazard, lines):
    return f"{hazard} at " + " and ".join(f"{line[0]}:{line[1]}" if line else "an unknown line" for line in lines)


def problems(race, status, findings):
    """What is wrong with a run that should report the race, or nothing if that is None."""
    expected_status = RACE_FOUND if race else 0
    found = [] if status == expected_status else [f"status {status}, not {expected_status}"]
    is_reported = False
    for finding in findings:
        if finding["possible"]:
            continue
        if race and set(race.lines) <= set(_lines(finding)):
            is_reported |= finding["hazard"] == race.hazard
        else:
            found.append(f"unexpected {_describe(finding['hazard'], _lines(finding))}")
    if race and not is_reported:
        hazards = ", ".join(f"{'possible ' * finding['possible']}{finding['hazard']}" for finding in findings)
        found.append(f"missed {_describe(race.hazard, race.lines)} (reported: {hazards or 'nothing'})")
    return found
