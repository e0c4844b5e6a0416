import pytest
from test_races_support import (
    PROCESS,
    RACY,
    SITES,
    STREAMS,
    check,
    exponential_name,
    finding,
    frame,
    kernel,
    log_of,
    named,
    program,
    races,
    replay,
    side,
    site,
)


def check_with(folder, content, records=RACY):
    (folder / "suppressions").write_bytes(content)
    return check(folder, records, "--suppressions", folder / "suppressions")


@pytest.mark.parametrize(
    "content",
    [
        b"kernel:fill",
        b"kernel:tw*",
        b"kernel:_Z4fillPf",
        b"kernel:twice(float*, float const*)",
        b"frame:produce",
        b"frame:*.py",
        b"frame:pipeline.py:47",
        b"\xef\xbb\xbfkernel:other\r\n\r\n# caf\xc3\xa9\r\n  kernel: fill  # It polls a flag.\r\n",
    ],
)
def test_a_suppressed_race_is_only_counted(tmp_path, content):
    done, report = check_with(tmp_path, content)
    assert done.returncode == 0 and "Suppressed 1 finding" in done.stderr and "race 1" not in done.stderr
    assert (len(report["findings"]), len(report["suppressed"])) == (0, 1)


def test_a_pair_hides_only_that_pair_beneath_a_call(tmp_path):
    caller = frame("chat.py", 9, "main")
    sites = [site(line, frame("/site-packages/cache.py", line, "move"), caller) for line in (1, 2, 3)]
    known, other = finding(), finding(2, first=side("write", "k", 16, 3), second=side("read", "k", 17, 1))
    line = check(tmp_path, [PROCESS, *sites, known])[1]["findings"][0]["suppression"]
    assert line == "pair:cache.py:1 & chat.py:9 -> cache.py:2 & chat.py:9"
    for content in (line, "pair: cache.py:1  ->  cache.py:*"):
        _, report = check_with(tmp_path, content.encode(), [PROCESS, *sites, known, other])
        assert [each["first"]["library_location"]["line"] for each in report["findings"]] == [3]


def test_a_suppression_that_matches_nothing_is_reported(tmp_path):
    done, report = check_with(tmp_path, b"kernel:fill\nkernel:twice\npair:pipeline.py:47 -> pipeline.py:31")
    assert (done.returncode, report["unused_suppressions"]) == (0, ["pair:pipeline.py:47 -> pipeline.py:31"])
    assert "This suppression matched nothing: pair:pipeline.py:47 -> pipeline.py:31" in done.stderr


def test_a_pattern_must_match_a_whole_name(tmp_path):
    assert check_with(tmp_path, b"kernel:fil\nkernel:produce\nframe:pipeline.py:4\nframe:line.py")[0].returncode == 66


def test_a_suppressed_caller_does_not_hide_another_caller_of_the_same_line(tmp_path):
    known = site(3, frame("pipeline.py", 31, "produce"), frame("known.py", 1, "main"))
    records = [PROCESS, *SITES, known, finding(first=side("write", "_Z4fillPf", 14, 3)), finding(2)]
    _, report = check_with(tmp_path, b"frame:known.py", records)
    assert (len(report["findings"]), len(report["suppressed"])) == (1, 1)


def test_a_race_with_a_collective_is_reported(tmp_path):
    done, _ = check(tmp_path, [PROCESS, finding(first=side("write", "_Z21ncclDevKernel_GenericPv", 14, 0))])
    assert done.returncode == 66 and "Suppressed" not in done.stderr


def test_a_name_that_expands_exponentially_is_matched_as_it_is(tmp_path):
    records = [PROCESS, finding(first=side("write", exponential_name(36), 14, 0))]
    assert (
        check_with(tmp_path, b"kernel:*P<*\nkernel:_Z1f1P*", records)[1]["suppressed"][0]["suppression"]
        == "kernel:_Z1f1P*"
    )


# On one stream "oldest", "middle" and "latest" wrote in turn, and each displaced the one before it.
DISPLACED = [
    PROCESS,
    finding(1, first=side("write", "latest", 14, 0)),
    finding(2, first=side("write", "middle", 14, 0), behind=1),
    finding(3, first=side("write", "oldest", 14, 0), behind=2),
    *({"type": "count", "finding": number, "count": 10 * number} for number in (1, 2, 3)),
]


@pytest.mark.parametrize(
    ("content", "reported", "suppressed"),
    [
        (b"", {"latest": 10}, {}),
        (b"kernel:middle", {"latest": 10}, {}),
        (b"kernel:latest", {"middle": 20}, {"latest": 10}),
        (b"kernel:latest\nkernel:middle", {"oldest": 30}, {"latest": 10, "middle": 20}),
    ],
)
def test_a_displaced_access_counts_only_behind_a_suppressed_one(tmp_path, content, reported, suppressed):
    done, report = check_with(tmp_path, content, DISPLACED)
    counts = [{each["first"]["name"]: each["count"] for each in report[key]} for key in ("findings", "suppressed")]
    assert (done.returncode, counts, report["errors"]) == (66, [reported, suppressed], [])


def test_a_displaced_access_merges_with_the_same_race_seen_directly(tmp_path):
    _, report = check_with(tmp_path, b"kernel:latest", [*DISPLACED, finding(4, first=side("write", "middle", 14, 0))])
    assert [each["count"] for each in report["findings"]] == [21]


def test_a_suppressed_kernel_does_not_hide_the_producer_before_it(tmp_path):
    (tmp_path / "suppressions").write_text("kernel:tolerated")
    names = [named(number, name) for number, name in enumerate(("producer", "tolerated", "consumer"), 1)]
    content = log_of(*STREAMS, *names, kernel(1, "write", 1), kernel(1, "write", 2), kernel(2, "read", 3))
    done = replay(tmp_path, content, "--suppressions", "suppressions")
    assert done.returncode == 66 and "producer, then consumer" in done.stdout and "Suppressed 1 finding" in done.stdout


@pytest.mark.parametrize(
    ("frames", "name"),
    [
        ([frame("/a/ run [1]* #2?\t.py", 3, "f")], "k"),
        ([], "_ZZ4mainENKUlvE_clEv"),
        ([], "k[0] #1 "),
        ([{"module": "/deleted/program", "offset": 99}], ""),
    ],
)
def test_the_suggested_line_suppresses_its_finding(tmp_path, frames, name):
    records = [PROCESS, site(2, *frames), finding(first=side("write", "", 14, 0), second=side("read", name, 15, 2))]
    line = check(tmp_path, records)[0].stderr.split("--suppressions:\n")[1].split("\n")[0]
    assert check_with(tmp_path, line.encode(), records)[0].returncode == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"# one\r\n\r\nfill",
            ':3: expected pair:PATTERN -> PATTERN, kernel:PATTERN, frame:PATTERN or stall:PATTERN, not "fill"',
        ),
        (b"kernel:", ":1: expected"),
        (b"pair:a.py:1", ":1: expected"),
        (b"race:fill", ":1: expected"),
        (b"kernel:a\nframe:caf\xe9", ":2: this is not UTF-8 text"),
        ("kernel:fill".encode("utf-16"), ":1: this is not UTF-8 text"),
    ],
)
def test_a_bad_line_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    done = races("--suppressions", "file", "--", *program(then="print('ran')"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and f"file{message}" in done.stderr
