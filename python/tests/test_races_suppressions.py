import pytest
from test_races_support import PROCESS, RACY, SITES, check, finding, frame, program, races, side, site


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
        b"\xef\xbb\xbfkernel:other\r\n\r\n# caf\xe9\r\n  kernel: fill  # It polls a flag.\r\n",
    ],
)
def test_a_suppressed_race_is_only_counted(tmp_path, content):
    done, report = check_with(tmp_path, content)
    assert done.returncode == 0 and "Suppressed 1 finding" in done.stderr and "race 1" not in done.stderr
    assert (len(report["findings"]), len(report["suppressed"])) == (0, 1)


def test_a_pattern_must_match_a_whole_name(tmp_path):
    assert check_with(tmp_path, b"kernel:fil\nkernel:produce\nframe:pipeline.py:4\nframe:line.py")[0].returncode == 66


def test_a_suppressed_caller_does_not_hide_another_caller_of_the_same_line(tmp_path):
    known = site(3, frame("pipeline.py", 31, "produce"), frame("known.py", 1, "main"))
    records = [PROCESS, *SITES, known, finding(first=side("write", "_Z4fillPf", 14, 3)), finding(2)]
    _, report = check_with(tmp_path, b"frame:known.py", records)
    assert (len(report["findings"]), len(report["suppressed"])) == (1, 1)


def test_nccl_is_suppressed_by_default(tmp_path):
    done, _ = check(tmp_path, [PROCESS, finding(first=side("write", "_Z21ncclDevKernel_GenericPv", 14, 0))])
    assert done.returncode == 0 and "Suppressed 1 finding" in done.stderr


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
        (b"# one\r\n\r\nfill", ':3: expected kernel:PATTERN or frame:PATTERN, not "fill"'),
        (b"kernel:", ":1: expected"),
        (b"race:fill", ":1: expected"),
        (b"kernel:a\nframe:caf\xe9", ":2: the line is not UTF-8"),
        ("kernel:fill".encode("utf-16"), ":1: the file is UTF-16"),
    ],
)
def test_a_bad_line_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    done = races("--suppressions", "file", "--", *program(then="print('ran')"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and f"file{message}" in done.stderr
