"""--merge and --baseline, which read saved reports."""

import gzip
import json
import os
import time
from pathlib import Path

import pytest
from test_races_support import (
    END,
    PROCESS,
    STREAMS,
    check,
    finding,
    frame,
    kernel,
    lines,
    program,
    races,
    replay,
    side,
    site,
    totals,
)

VERSION_1 = Path(__file__).with_name("races_report_v1.json")
LIBRARY = "/env/site-packages/cache/offload.py"


@pytest.fixture
def run(tmp_path):
    """Reports races between lines of a file with that text. Each is a pair of texts, or of lists of frames."""

    def run(source, pairs, *options, rank=None, more=(), afterwards=(), **fields):
        file = tmp_path / "train.py"
        file.write_text("\n".join(source))
        records = [{**PROCESS, "rank": rank}, *more]
        for number, pair in enumerate(pairs, 1):
            for index, place in enumerate(pair):
                frames = place if isinstance(place, list) else [place]
                frames = [
                    each
                    if isinstance(each, dict)
                    else frame(str(file), each if isinstance(each, int) else source.index(each) + 1, "step")
                    for each in frames
                ]
                records.append(site(2 * number + index, *frames))
            sides = side("write", "fill", 2 * number, 2 * number), side("read", "twice", 1, 2 * number + 1)
            records.append(finding(number, first=sides[0], second=sides[1], **fields))
        return check(tmp_path, [*records, *afterwards, totals(), END], *options)

    return run


@pytest.fixture
def save(tmp_path):
    def save(name, result):
        (tmp_path / name).write_text(json.dumps(result[1], indent=2))
        return tmp_path / name

    return save


SOURCE = ["x.fill_(1)", "y = 2 * x", "z.fill_(1)", "w = 2 * z"]
KNOWN, OTHER = tuple(SOURCE[:2]), tuple(SOURCE[2:])


def test_both_lines_are_shown_with_their_text_which_a_log_keeps(run, tmp_path):
    library = tmp_path / "site-packages" / "cache.py"
    library.parent.mkdir()
    library.write_bytes(b"\xef\xbb\xbfdef move():\r\n\tkeys.copy_(other)  # caf\xe9\r\n")
    done, _ = run(SOURCE, [(KNOWN[0], [frame(str(library), 2, "move"), KNOWN[1]])], "--log", tmp_path / "log")
    shown = "| y = 2 * x\n           inside cache.py:2 in move\n             | keys.copy_(other) # caf\ufffd\n"
    assert "| x.fill_(1)" in done.stderr and shown in done.stderr
    (tmp_path / "train.py").write_text("changed = 1\n" * 9)
    *body, closing = (tmp_path / "log").read_bytes().splitlines(keepends=True)
    assert (
        shown
        in replay(
            tmp_path, b"".join([*body, lines(*STREAMS, kernel(1, "write", site=2), kernel(2, "read", site=3)), closing])
        ).stdout
    )


def test_a_file_that_was_edited_during_the_run_gives_no_text(tmp_path):
    file = tmp_path / "train.py"
    file.write_text("edited = 1\n")
    os.utime(file, (time.time() + 600,) * 2)
    done = races("--", *program([PROCESS, site(1, frame(str(file), 1, "f")), finding()]))
    assert done.returncode == 66 and "edited = 1" not in done.stderr


def test_the_nodes_of_a_job_give_one_finding_with_its_ranks(run, save, tmp_path):
    files = [save(f"node{rank}", run(SOURCE, [KNOWN, OTHER][: 1 + (rank == 7)], rank=rank)) for rank in (0, 1, 2, 7)]
    done = races("--json", tmp_path / "job", "--merge", *files)
    assert done.returncode == 66 and "found 2 races (merged from 4 reports)" in done.stdout
    assert "(seen 4 times, on ranks 0 to 2 and 7)" in done.stdout and "(seen once, on rank 7)" in done.stdout
    assert "| x.fill_(1)" in done.stdout and "Checked 320 kernels" in done.stdout
    assert races("--json", tmp_path / "again", "--merge", tmp_path / "job").returncode == 66
    assert (tmp_path / "again").read_text() == (tmp_path / "job").read_text()
    assert races("--baseline", tmp_path / "job", "--merge", *files).returncode == 0


def test_the_rank_that_pytorch_tells_counts(run):
    assert run(SOURCE, [KNOWN], rank=0, more=[{"type": "rank", "rank": 5}])[1]["findings"][0]["ranks"] == [5]


def test_a_node_that_was_not_checked_makes_the_job_incomplete(run, save):
    clean = run(SOURCE, [])
    files = save("clean", clean), save("killed", (None, {**clean[1], "complete": False}))
    assert races("--merge", files[0]).returncode == 0
    done = races("--merge", *files)
    assert done.returncode == 70 and "killed: The rest of the run was not checked" in done.stdout
    assert races("--allow-unchecked", "--merge", *files).returncode == 0
    assert "the same report twice" in races("--merge", files[0], files[0]).stderr


def test_a_baseline_survives_lines_that_move_and_fails_a_new_race(run, save):
    option = "--baseline", save("baseline", run(SOURCE, [KNOWN]))
    moved = ["import torch", "if True:", *SOURCE[::-1]]
    done, report = run([f"  {line}" for line in moved], [(6, 5)], *option)
    assert (done.returncode, report["verdict"], len(report["known"])) == (0, "no races", 1)
    assert "found no new races" in done.stderr and "fix:" not in done.stderr
    done, report = run(moved, [KNOWN, OTHER], *option)
    assert (done.returncode, [each["first"]["location"]["source"] for each in report["findings"]]) == (66, [OTHER[0]])
    assert run(moved, [KNOWN, OTHER], "--baseline", save("later", (done, report)))[0].returncode == 0
    assert "did not have 1 finding of the baseline" in run(SOURCE, [], *option)[0].stderr


def test_a_copy_of_a_known_race_is_new(run, save):
    option = "--baseline", save("baseline", run(SOURCE, [KNOWN]))
    done, report = run([*KNOWN, *KNOWN], [(3, 4), (1, 2)], *option)
    assert (done.returncode, [each["first"]["location"]["line"] for each in report["findings"]]) == (66, [3])


def test_a_mended_race_does_not_excuse_one_between_equal_lines(run, save):
    option = "--baseline", save("baseline", run([*KNOWN, *KNOWN], [(1, 2)]))
    moved = ["import torch", *KNOWN, *KNOWN]
    assert [run(moved, [lines], *option)[0].returncode for lines in ((2, 3), (4, 5))] == [0, 66]


def test_an_edited_line_does_not_hand_its_excuse_to_the_next_equal_one(run, save):
    option = "--baseline", save("baseline", run([*KNOWN, "wait()", KNOWN[1]], [(1, 2)]))
    assert run([KNOWN[0], "y = 2 * earlier", KNOWN[1]], [(1, 3)], *option)[0].returncode == 66


def test_a_method_of_a_new_class_is_not_taken_for_the_known_one(run, save):
    def module(name):
        return [f"class {name}:", "  def step(self):", *(f"    {line}" for line in KNOWN)]

    option = "--baseline", save("baseline", run(module("Old"), [(3, 4)]))
    done, report = run([*module("New"), *module("Old")], [(3, 4), (7, 8)], *option)
    assert (done.returncode, [each["first"]["location"]["line"] for each in report["findings"]]) == (66, [3])


def test_a_checkout_may_move_but_a_copy_in_another_of_its_folders_is_new(run, save, tmp_path):
    def run_in(checkout, folder, *options):
        file = tmp_path / checkout / folder / "model.py"
        file.parent.mkdir(parents=True)
        file.write_text("\n".join(KNOWN))
        (tmp_path / checkout / ".git").touch()
        return run([], [[frame(str(file), line, "step") for line in (1, 2)]], *options)

    option = "--baseline", save("baseline", run_in("old", "encoder"))
    assert [run_in("new", folder, *option)[0].returncode for folder in ("encoder", "decoder")] == [0, 66]


def test_a_new_pair_is_known_only_on_reused_memory_and_with_a_known_wait_and_access(run, save):
    option = "--baseline", save("baseline", run(SOURCE, [KNOWN]))
    ordered = [{"type": "shared_wait", "finding": 2, "owner": 1, "place": "before"}]
    sharing = [KNOWN, (KNOWN[0], OTHER[1])]
    assert run(SOURCE, sharing, *option, afterwards=ordered, reused=1)[0].returncode == 0
    assert run(SOURCE, sharing, *option, afterwards=ordered)[0].returncode == 66
    assert run(SOURCE, sharing, *option, reused=1)[0].returncode == 66
    assert run(SOURCE, [KNOWN, OTHER], *option, afterwards=ordered, reused=1)[0].returncode == 66


def test_the_callers_count_up_to_where_the_two_sides_part(run, save):
    source = [*KNOWN, "produce(a)", "consume(a)", "produce(b)", "consume(b)", "train()", "evaluate()"]
    option = "--baseline", save("baseline", run(source, [([1, 3, 7], [2, 4, 7])]))
    assert run(source, [([1, 3, 8], [2, 4, 8])], *option)[0].returncode == 0
    assert run(source, [([1, 5, 7], [2, 6, 7])], *option)[0].returncode == 66


def test_a_line_whose_text_is_gone_is_known_only_where_it_was(run, save):
    option = "--baseline", save("baseline", run(SOURCE, [KNOWN]))
    assert [run([], [lines], *option)[0].returncode for lines in ((1, 2), (3, 4))] == [0, 66]


def test_a_function_that_names_a_stream_is_told_from_one_that_does_not(run):
    source = [
        "side = Stream()",
        "def step():",
        "    x * 2  # downstream of a stream",
        "    with stream(side):",
        "        x * 3",
    ]
    (found,) = run(source, [(3, 5)])[1]["findings"]
    assert [found[each]["location"].get("names_streams") for each in ("first", "second")] == [None, True]


def test_a_possible_race_in_the_baseline_does_not_excuse_a_certain_one(run, save):
    option = "--baseline", save("baseline", run(SOURCE, [KNOWN], doubt="unseen_order"))
    assert run(SOURCE, [KNOWN], *option)[0].returncode == 66


def test_a_librarys_known_race_is_known_from_any_caller_but_its_next_one_is_not(run, save):
    orders = [site(9, frame(LIBRARY, 1, "update")), {"type": "ordering_site", "site": 9}]

    def run_library(caller, first, second, *options):
        pair = tuple([frame(LIBRARY, 10 * len(name), name), caller] for name in (first, second))
        return run(SOURCE, [pair], *options, more=orders)

    option = "--baseline", save("baseline", run_library(SOURCE[0], "offload", "prefetch"))
    assert run_library(SOURCE[3], "offload", "prefetch", *option)[0].returncode == 0
    assert run_library(SOURCE[0], "crop", "reset", *option)[0].returncode == 66


def test_a_report_of_version_1_is_a_baseline_and_can_be_merged(tmp_path):
    def records(function, *lines):
        sites = [
            site(number, frame("/moved/pipeline.py", line, name))
            for number, (line, name) in enumerate(zip(lines, ("produce", function), strict=True), 1)
        ]
        return [PROCESS, *sites, finding(), totals(), END]

    assert check(tmp_path, records("consume", 131, 147), "--baseline", VERSION_1)[0].returncode == 0
    assert check(tmp_path, records("other", 31, 47), "--baseline", VERSION_1)[0].returncode == 66
    done = races("--merge", VERSION_1)
    assert (
        done.returncode == 66 and "pipeline.py:31 in produce" in done.stdout and "2 managed allocations" in done.stdout
    )


def test_a_merged_report_keeps_the_counts_that_are_zero(tmp_path):
    races("--merge", VERSION_1, "--json", tmp_path / "merged")
    merged, saved = (json.loads(file.read_text())["checked"] for file in (tmp_path / "merged", VERSION_1))
    assert 0 in saved.values()
    assert merged.items() >= saved.items()


def test_an_editors_changes_make_no_difference(tmp_path):
    (tmp_path / "edited").write_bytes(b"\xef\xbb\xbf\r\n" + VERSION_1.read_bytes().replace(b"\n", b"\r\n"))
    assert races("--merge", tmp_path / "edited").stdout == races("--merge", VERSION_1).stdout


REPORT = VERSION_1.read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the baseline file"),
        (b"", "the baseline file is empty"),
        (b'{"format": "cuda-events races log", "version": 1}\n{}', "is not a report that"),
        (REPORT[:500], "the baseline is damaged or cut off here"),
        (REPORT.decode().encode("utf-16"), "file:1: this is not UTF-8 text"),
        (gzip.compress(REPORT), "compressed with gzip"),
        (REPORT.replace(b'"version": 1', b'"version": 3'), "has version 3"),
        (REPORT.replace(b'"version": 1', b'"version": 2'), 'a finding has no "pairs"'),
        (REPORT.replace(b'"line": 31', b'"line": "31"'), '"line" must be a whole number'),
        (REPORT.replace(b'"findings"', b'"other"'), '"findings" must be a list'),
        (b'["cuda-events races", ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_a_clear_error_and_nothing_runs(tmp_path, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    done = races("--baseline", "file", "--", "echo", "ran", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_damaged_report_is_not_merged_and_no_input_is_overwritten(tmp_path):
    (tmp_path / "cut").write_bytes(REPORT[:500])
    (tmp_path / "whole").write_bytes(REPORT)
    done = races("--merge", "whole", "cut", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and "the report is damaged or cut off" in done.stderr
    for words in (["--merge", "whole"], ["--baseline", "whole", "--", "true"]):
        assert "would overwrite whole" in races("--json", "whole", *words, cwd=tmp_path).stderr
