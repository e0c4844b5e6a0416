"""Writing and reading logs. The logs of real programs are replayed with the corpus."""

import gzip
import json
import resource

import pytest
from test_races_support import (
    CLOSING,
    END,
    HEADER,
    PROCESS,
    RACY,
    SITES,
    STREAMS,
    finding,
    frame,
    kernel,
    lines,
    log_of,
    named,
    op,
    program,
    races,
    replay,
    site,
    totals,
)


@pytest.fixture
def replay_conclusions(tmp_path, python):
    """Replays a log with a stand-in for the model, to which each operation dictates a record."""

    def run(content):
        (tmp_path / "log").write_bytes(content)
        done = python(f"""
            import json
            from cuda_events import _native
            class Checker(list):
                def __init__(self, keep_displaced): pass
                apply = list.append
                def finish(self): pass
                def take_records(self): return "".join(json.dumps(each["says"]) + "\\n" for each in self).encode()
            _native.RaceChecker = Checker
            from cuda_events._cli import main
            print(main(["races", "--replay", "{tmp_path}/log", "--json", "{tmp_path}/report"]))
        """)
        return int(done.stdout.split()[-1]), done, json.loads((tmp_path / "report").read_text())

    return run


EARLIER_REPORT = '{"format": "cuda-events races", "version": 1}'
CONCLUSIONS = [{"type": "op", "says": each} for each in (finding(), {"type": "count", "finding": 1, "count": 20})]


def test_a_log_holds_each_process_but_no_conclusions(tmp_path):
    (tmp_path / "log").write_bytes(HEADER + b"an older and longer log\n" * 1000)
    operation = {"type": "op", "anything": [1, "é"]}
    records = [*RACY, operation, totals(), END]
    races("--log", tmp_path / "log", "--", *program(records, f"os.wait() if os.fork() else emit(*{records!r})"))
    header, *body, closing = (tmp_path / "log").read_bytes().splitlines(keepends=True)
    assert (header, closing) == (HEADER, CLOSING)
    logged = PROCESS, *SITES, operation, END, {"type": "state", "in_flight": 0, "unwritten": 0}
    expected = [{**record, "process": number} for number in (1, 2) for record in logged]
    assert sorted(map(json.loads, body), key=lambda record: record["process"]) == expected


def test_a_replay_checks_each_process_and_says_where_it_comes_from(replay_conclusions):
    body = b"".join(lines(PROCESS, *SITES, *CONCLUSIONS, END, process=number) for number in (1, 2))
    status, done, report = replay_conclusions(HEADER + body + CLOSING)
    assert (status, done.stderr) == (66, "") and report["replayed"] and report["complete"]
    assert (
        "between the streams (seen 40 times, in 2 processes)" in done.stdout and "replayed from the log" in done.stdout
    )


@pytest.mark.parametrize("tail", [b"", b'{"type":"en'])
def test_a_log_that_is_cut_off_gives_its_findings_and_an_error(replay_conclusions, tail):
    status, done, report = replay_conclusions(HEADER + lines(PROCESS, *SITES, *CONCLUSIONS) + tail)
    assert status == 2 and "pipeline.py:47 in consume" in done.stdout and not report["complete"]
    assert f"log:{7 if tail else 6}: the log is cut off" in done.stderr


def test_an_editors_changes_make_no_difference(tmp_path):
    content = log_of(*STREAMS, kernel(1, "write"))
    plain = replay(tmp_path, content)
    edited = replay(tmp_path, b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n\r\n").rstrip())
    assert (plain.returncode, edited.returncode, edited.stdout) == (0, 0, plain.stdout)


def test_a_failure_of_the_checker_is_replayed(tmp_path):
    done = replay(tmp_path, HEADER + lines(PROCESS, {"type": "error", "message": "it broke"}) + CLOSING)
    assert done.returncode == 70 and "The checker failed: it broke." in done.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "log:1: the log is empty"),
        (b"\x7fELF" + bytes(9000), "log:1: this is not a log"),
        (b'{"format":"cuda-events races","version":1}\n', "log:1: this is not a log"),
        (log_of(version=6), "log:1: the log has version 6"),
        (HEADER.decode().encode("utf-16"), "log:1: this is not UTF-8 text"),
        (gzip.compress(HEADER), "log:1: this is not UTF-8 text. If the file is compressed with gzip"),
        (HEADER + b"\n{oops\n" + CLOSING, "log:3: the log is damaged at this line: it is not valid JSON"),
        (HEADER + b"[]\n" + CLOSING, "log:2: the log is damaged"),
        (HEADER + b'{"type":"end"}\n' + CLOSING, '"process" must be a whole number'),
        (HEADER + lines({"type": "site", "id": 1, "frames": [{"line": "x"}]}) + CLOSING, '"line" must be'),
        (HEADER + lines({"type": "op"}) + CLOSING, "log:2: the log is damaged"),
        (log_of(op("work", accesses=[[1, "x", 4]])), 'the field "accesses" has an invalid value'),
        (log_of(op("graph_node", after=1)), 'the field "after" has an invalid value'),
        (log_of(named(1, 2)), 'the field "text" has an invalid value'),
        (log_of({"type": "state", "in_flight": 0}), '"unwritten" must be a whole number'),
        (HEADER + lines(finding()) + CLOSING, 'the type "finding" is unknown'),
        ((HEADER + CLOSING) * 2, "log:3: the log is damaged at this line: it follows the closing record"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_log_is_named_with_its_line_and_leaves_the_json_alone(tmp_path, content, message):
    (tmp_path / "report").write_text(EARLIER_REPORT)
    done = replay(tmp_path, content, "--json", "report")
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert (tmp_path / "report").read_text() == EARLIER_REPORT


@pytest.mark.parametrize(
    ("option", "content"), [("--log", EARLIER_REPORT), ("--json", HEADER.decode()), ("--log", "int main() {}")]
)
def test_a_file_of_another_kind_is_never_replaced(tmp_path, option, content):
    (tmp_path / "kept").write_text(content)
    done = races(option, "kept", "--", "touch", "ran", cwd=tmp_path)
    assert done.returncode == 2 and "kept exists and is not a" in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept": content}


def test_an_earlier_log_outlives_a_full_disk(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))

    (tmp_path / "log").write_bytes(HEADER + CLOSING)
    unlimited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))"
    writer = program([PROCESS], f"{unlimited}; emit(*[dict(type='op', text='x' * 1000)] * 200)")
    done = races("--log", "log", "--", *writer, cwd=tmp_path, preexec_fn=limit_files)
    assert done.returncode == 70 and "cannot write log" in done.stderr and "kept the earlier log" in done.stderr
    assert (tmp_path / "log").read_bytes() == HEADER + CLOSING


def test_a_missing_log_is_an_error(tmp_path):
    done = races("--replay", "missing", cwd=tmp_path)
    assert done.returncode == 2 and "cannot read the log missing" in done.stderr


@pytest.mark.parametrize(("reason", "status"), [("unpatched", 70), ("managed", 0)])
def test_a_log_of_version_1_gets_todays_verdict(tmp_path, reason, status):
    content = log_of(*STREAMS, kernel(1, "write"), named(1, reason), op("unchecked", name=1, value=2), version=1)
    done = replay(tmp_path, content)
    assert (done.returncode, "incomplete" in done.stdout) == (status, status == 70)


NCCL = [
    named(1, "_Z21ncclDevKernel_GenericPv"),
    site(1, {"module": "/lib/libnccl.so.2", "offset": 5}),
    site(2, frame("/site-packages/torch/distributed/distributed_c10d.py", 9, "all_reduce")),
    site(3, frame("train.py", 9, "step")),
]


@pytest.mark.parametrize(
    ("version", "other", "certain"),
    [
        (1, {"name": 1}, False),
        (1, {"site": 1}, False),
        (1, {"site": 2}, False),
        (1, {"site": 3}, True),
        (2, {"name": 1}, True),
    ],
)
def test_in_version_1_a_race_within_nccl_is_only_possible(tmp_path, version, other, certain):
    content = log_of(*STREAMS, *NCCL, kernel(1, "write", **other), kernel(2, "read", name=1), version=version)
    done = replay(tmp_path, content)
    assert (done.returncode, "which memory is NCCL's own" in done.stdout) == (66 if certain else 0, not certain)


@pytest.mark.parametrize("mebibytes", [60, 130, 180])
def test_a_replay_that_runs_out_of_memory_fails_with_a_message(tmp_path, mebibytes):
    """The limit decides whether memory runs out in Python or in C++."""
    accesses = [[1, 4096 * number, 4] for number in range(1, 600_000)]
    content = log_of(*STREAMS, *(op("work", stream=stream, accesses=accesses) for stream in (1, 2)))
    limit = mebibytes << 20
    done = replay(tmp_path, content, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert (done.returncode, done.stderr) == (
        70,
        "cuda-events races: error: out of memory, so the check is incomplete\n",
    )
