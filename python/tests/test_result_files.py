"""Reading result files, and writing them through CUDA_EVENTS_RESULTS."""

import gzip
import json
import os

import driver
import pytest
from result_files import RELEASED, command, lines, load, measurement, row, save

import cuda_events
from cuda_events._timing import result_file

TEXT = RELEASED.read_text()
RECORDS = load(RELEASED)


def test_a_file_of_the_first_release_opens_whole(cli):
    shown = cli("report", RELEASED).stdout
    assert row(shown, "short") == "short 5.855 us 1"
    assert row(shown, "cold") == 'cold long "größe" 101.9 us 40.20 MB/s 1'
    assert row(shown, "baseline") == "baseline 10.93 us 1.866x 374.9 MB/s 1"
    assert row(shown, "candidate") == "candidate 5.855 us best 699.6 MB/s 1"


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps(each, indent=2) for each in RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps(RECORDS[:1]) + "[]" + json.dumps(RECORDS[1:]),
        TEXT.replace("\n", ""),
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT.replace("\n", "\n\ufeff"),
        "\n \n" + TEXT.replace("\n", "\n\n\t\n"),
        json.dumps([json.loads(line, parse_int=float) for line in TEXT.splitlines()]),
        lines({**each, "later": [1]} for each in RECORDS),
    ],
    ids=["pretty", "array", "arrays", "no newlines", "CRLF", "BOMs", "blank lines", "floats", "more fields"],
)
def test_the_layout_of_a_file_does_not_matter(cli, tmp_path, text):
    (tmp_path / "saved").write_bytes(text.encode())
    assert cli("report", tmp_path / "saved").stdout == cli("report", RELEASED).stdout != ""


def test_a_file_can_come_through_a_pipe(cli):
    assert command("report", "/dev/stdin", input=TEXT).stdout == cli("report", RELEASED).stdout != ""


def without(key):
    return json.dumps({name: value for name, value in measurement().items() if name != key})


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        (json.dumps(measurement())[:-30], "cut off"),
        (json.dumps(measurement())[:-30] + "\n" + json.dumps(measurement()), "cut off"),
        ("[" + json.dumps(measurement()), "array is cut off"),
        *((without(key), f'"{key}" is missing') for key in ("format", "version", "name", "median_ns", "warnings")),
        (json.dumps({**RECORDS[2], "candidate": {**measurement(), "version": 2}}), "has version 2"),
        (json.dumps({**RECORDS[2], "candidate": RECORDS[2]}), "something other than measurements"),
        (json.dumps(measurement(version=2)), "has version 2"),
        (json.dumps(measurement(format="cuda_events.races")), "'cuda_events.races' is not"),
        *((json.dumps(measurement(median_ns=bad)), '"median_ns" must') for bad in ("5", -1, float("nan"), True, 9**99)),
        (json.dumps(measurement(parameters={"n": [1]})), '"parameters" must'),
        (json.dumps(measurement(cold_cache="no")), '"cold_cache" must'),
        (json.dumps(measurement(warnings=[{}])), '"warnings" must'),
        ("17", "expected an object"),
        ("[" * 200_000, "nested too deeply"),
        ("\udcff", "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_result_is_named_with_its_file_and_line(cli, tmp_path, third_line, cause):
    path = tmp_path / "bad.jsonl"
    path.write_text(lines([measurement()]) + "\n" + third_line, errors="surrogateescape")
    for done in (cli("report", path), cli("compare", RELEASED, path)):
        assert (done.returncode, done.stdout) == (2, "")
        assert f"{path}, line 3: " in done.stderr and cause in done.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"context": {}, "benchmarks": []}', "a file of Google Benchmark"),
        (b'{"meta": {}, "devices": [], "benchmarks": []}', "a file of nvbench"),
        (b'{"machine_info": {}, "benchmarks": [], "version": "5.1.0"}', "a file of pytest-benchmark"),
        (gzip.compress(TEXT.encode()), "compressed with gzip"),
    ],
    ids=["google", "nvbench", "pytest", "gzip"],
)
def test_a_file_of_another_tool_is_named(cli, tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    for done in (cli("report", tmp_path / "f"), cli("compare", RELEASED, tmp_path / "f")):
        assert done.returncode == 2 and cause in done.stderr


def test_a_file_that_is_absent_empty_or_too_large_is_refused(cli, tmp_path):
    empty, large = save(tmp_path / "empty", []), save(tmp_path / "large", [])
    os.truncate(large, result_file.SIZE_LIMIT + 1)
    causes = {tmp_path / "absent": "No such file", tmp_path: "Is a directory", empty: "no result", large: "1 GiB"}
    for path, cause in causes.items():
        done = cli("report", path)
        assert done.returncode == 2 and str(path) in done.stderr and cause in done.stderr


def test_an_endless_file_is_refused(cli, monkeypatch):
    monkeypatch.setattr(result_file, "SIZE_LIMIT", 1024)
    assert "larger than the limit of 1 KiB" in cli("report", "/dev/zero").stderr


def test_a_process_counts_once_and_a_line_without_one_is_its_own(cli, tmp_path):
    repeated = [measurement("repeated", time) for time in (1900, 2100, 2000)] + [
        measurement("sizes", time) for time in (1000, 9000)
    ]
    doubled = [measurement("doubled")] * 2
    shown = cli("report", save(tmp_path / "f", repeated + doubled + RECORDS[:1] * 3)).stdout
    assert row(shown, "repeated") == "repeated 2.000 us 1"
    assert (row(shown, "#1"), row(shown, "#2")) == ("#1 sizes 1.000 us 1", "#2 sizes 9.000 us 1")
    assert row(shown, "doubled") == "doubled 50.00 us 1"
    assert row(shown, "short") == "short 5.855 us 3"
    assert "measured 1 case more than once, such as repeated" in shown


def test_named_results_are_appended(quick, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_EVENTS_RESULTS", str(tmp_path / "f"))
    body = driver.spinning(20)
    cuda_events.measure(body, **quick)
    made = [
        cuda_events.measure(body, name="one", parameters={"n": 4}, **quick),
        cuda_events.compare(body, body, name="two", **quick),
        cuda_events.rank({"a": body, "b": body}, name="many", **quick),
    ]
    assert load(tmp_path / "f") == [json.loads(each.to_json()) for each in made]
    labels = {case.label() for case in result_file.load(str(tmp_path / "f")).cases}
    assert labels == {"one n=4", "two baseline", "two candidate", "many a", "many b"}


def test_a_result_file_that_cannot_be_written_is_an_error(quick, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_EVENTS_RESULTS", str(tmp_path))
    with pytest.raises(cuda_events.Error, match=r"Is a directory.*CUDA_EVENTS_RESULTS"):
        cuda_events.measure(driver.spinning(20), name="k", **quick)
