"""What the report, the summary and the JSON say."""

import pytest
from test_races_support import END, PROCESS, RACY, SITES, check, exponential_name, finding, frame, side, site, totals

from cuda_events import _native
from cuda_events._stacks import names


def test_a_race_is_told_in_full(tmp_path):
    sites = [
        site(1, frame("pipeline.py", 31, "produce"), frame("pipeline.py", 60, "main")),
        site(2, frame("pipeline.py", 47, "consume")),
        *(site(line, frame("pipeline.py", line, "main")) for line in (12, 29, 45)),
    ]
    race = finding(
        second=side("read", "_Z5twicePfPKf", 15, 2, stream_name="compute", range="step"),
        allocation={"address": 4096, "size": 4 << 20, "site": 12, "memory": "device"},
        last_wait={"site": 45, "record_site": 29},
    )
    count = {"type": "count", "finding": 1, "count": 40}
    done, report = check(tmp_path, [PROCESS, *sites, race, count, totals(managed=2), END])
    assert done.stderr.splitlines() == [
        "race 1: read after write, with no wait between the streams",
        "  write  fill(float*)                 stream 14             pipeline.py:31 in produce",
        "           called from pipeline.py:60 in main",
        '  read   twice(float*, float const*)  stream 15 "compute"   pipeline.py:47 in consume',
        '           in the NVTX range "step"',
        "  on 1 MiB at offset 0 of an allocation of 4 MiB, made at pipeline.py:12",
        '  stream 15 "compute" last waited for stream 14 at pipeline.py:45, on an event recorded before the write, '
        "at pipeline.py:29",
        '  fix: make stream 15 "compute" wait for stream 14 just before the read, at pipeline.py:47 in consume, '
        "as with Stream.wait_stream",
        "  to suppress it, add this line to the file of --suppressions:",
        "    pair:pipeline.py:31 & pipeline.py:60 -> pipeline.py:47",
        "",
        "cuda-events races: found 1 race",
        "  race 1: read after write: fill at pipeline.py:31, then twice at pipeline.py:47 (seen 40 times)",
        "  Checked 80 kernels (12 marked) and 1 copy on 2 streams, in 1 process.",
        "  Not checked (limits that do not change the status):",
        "    Host accesses to 2 managed allocations were not checked.",
    ]
    assert (report["format"], report["version"], report["unchecked"]) == ("cuda-events races", 2, {"managed": 2})
    (found,) = report["findings"]
    assert (found["hazard"], found["possible"], found["count"]) == ("read after write", False, 40)
    assert found["first"]["location"] == frame("pipeline.py", 31, "produce")
    assert found["first"]["stack"] == sites[0]["frames"]
    assert found["last_wait"]["record_location"]["line"] == 29


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"last_wait": {"site": 2, "record_site": 0}}, "an event that had not been recorded yet"),
        ({"second": side("read", "", 0, 2, "host")}, "synchronise stream 14 just before the read, at pipeline.py:47"),
        ({"second": side("write", "", 0, 2, "host_change")}, "at some time before pipeline.py:47"),
        ({"first": side("write", "", 14, 1, "allocation")}, "or:  allocate on stream 15"),
        ({"first": side("write", "", 14, 1, "free")}, "issue the read before the free"),
        ({"second": side("write", "", 15, 2, "free")}, "or:  free on stream 14"),
        ({"first": side("inferred_write", "gemm", 14, 1)}, "write (inferred)  gemm"),
        ({"first": side("write", "k", 14, 0)}, "at an unknown place"),
        ({"hazard": "write after read"}, "Tensor.record_stream"),
        ({"doubt": "kernel_flags"}, "possible race 1"),
        ({"second": side("read", "a", 15, 2, graph_launch=1)}, "for stream 14 just before the graph's launch"),
        (
            {"first": side("write", "a", 14, 1, graph_launch=1), "second": side("read", "b", 14, 2, graph_launch=1)},
            "add an edge from the node of the write to the node of the read",
        ),
    ],
)
def test_each_kind_of_race_has_its_own_words(tmp_path, fields, text):
    assert text in check(tmp_path, [PROCESS, *SITES, finding(**fields)])[0].stderr


def test_a_change_that_was_noticed_later_has_no_location(tmp_path):
    _, report = check(tmp_path, [PROCESS, *SITES, finding(second=side("write", "", 0, 2, "host_change"))])
    assert report["findings"][0]["second"]["location"] is None


def test_findings_merge_over_sites_and_processes(tmp_path):
    other_caller = site(3, frame("pipeline.py", 31, "produce"), frame("other.py", 1, "main"))
    counts = [{"type": "count", "finding": 2, "count": count} for count in (3, 10)]
    records = [*RACY, other_caller, finding(2, first=side("write", "_Z4fillPf", 16, 3)), *counts, totals(), totals()]
    done, report = check(tmp_path, records, then=f"os.wait() if os.fork() else emit(*{records!r})")
    assert [each["count"] for each in report["findings"]] == [22] and done.stderr.count("fix:") == 1
    assert report["checked"]["kernels"] == 160 and len(report["processes"]) == 2


def test_a_possible_race_does_not_hide_a_certain_one_at_the_same_lines(tmp_path):
    done, _ = check(tmp_path, [PROCESS, *SITES, finding(doubt="unseen_order"), finding(2)])
    assert done.returncode == 66 and "found 1 race\n" in done.stderr and "1 other pair" in done.stderr


def test_pythons_location_skips_packages_and_generated_code(tmp_path):
    files = [
        "/env/lib/python3.12/site-packages/torch/nn/modules/linear.py",
        "/tmp/torchinductor_me/ab/generated.py",
        "/usr/lib/python3.12/contextlib.py",
        "<frozen runpy>",
    ]
    libraries = [frame(file, 1, "f") for file in files]
    sites = site(1, *libraries, frame("/home/me/cuda/train.py", 9, "step")), site(2, *libraries)
    (found,) = check(tmp_path, [PROCESS, *sites, finding()])[1]["findings"]
    assert [found[each]["location"]["file"] for each in ("first", "second")] == ["/home/me/cuda/train.py", files[0]]


def test_every_blind_spot_is_in_the_summary(tmp_path):
    kinds = {key: kind for key, kind, *_ in _native.race_reasons()} | {"novel": "lost"}
    counts = {key: number for number, key in enumerate(kinds, 501)}
    done, _ = check(tmp_path, [PROCESS, totals(in_flight=3, **counts), END])
    lost, standing = done.stderr.split("  Incomplete")[1].split("  Not checked")
    assert {key for key, number in counts.items() if str(number) in lost} == {
        key for key in kinds if kinds[key] == "lost"
    }
    assert {key for key, number in counts.items() if str(number) in standing} == {
        key for key in kinds if kinds[key] == "standing"
    }
    assert all(text in lost for text in ("--gpu-memory", '"novel"', "3 operations"))


def test_names_cannot_command_the_terminal_or_forge_a_line(tmp_path):
    text = "a\x1b[2J\n\x9b\u202eé"
    race = finding(first=side("write", text, 14, 1, stream_name=text, range=text))
    invalid = """write(b'{"type":"error","message":"not \\xff UTF-8"}\\n')"""
    done, report = check(tmp_path, [PROCESS, site(1, frame(text, 1, text)), race], then=invalid)
    assert all(line.isprintable() for line in done.stderr.split("\n")) and r"a\x1b[2J\n\x9b\u202eé" in done.stderr
    assert report["findings"][0]["first"]["name"] == text and report["errors"] == ["not \ufffd UTF-8"]


def test_a_long_name_is_short_in_the_text_and_whole_in_json(tmp_path):
    name = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_"
    done, report = check(tmp_path, [PROCESS, finding(first=side("write", name, 14, 0))])
    assert "  vectorized_elementwise_kernel<4, FillFunctor<float>, array<char*, 1ul>>  " in done.stderr
    assert report["findings"][0]["first"]["name"].startswith("void at::native::vectorized_elementwise_kernel<4, at::")


@pytest.mark.parametrize("levels", [12, 16, 36])
def test_a_name_that_expands_exponentially_stays_mangled_and_spares_the_next(tmp_path, levels):
    name = exponential_name(levels)
    done, report = check(tmp_path, [PROCESS, *SITES, finding(first=side("write", name, 14, 1))])
    assert f"  {name[:69]}...  " in done.stderr and "twice(float*, float const*)" in done.stderr
    assert report["findings"][0]["first"]["name"] == name


def test_a_name_of_many_kilobytes_is_demangled():
    name = names.demangle(exponential_name(9))
    assert name.startswith("f(P<int, int>, P<P<int, int>, P<int, int> >, ") and len(name) > 16_000


@pytest.mark.parametrize(
    ("name", "qualified"),
    [
        ("f", "f"),
        ("_Zbroken", "_Zbroken"),
        ("copy to host", "copy to host"),
        ("_ZN2nsL5twiceIfEEvPT_", "ns::twice"),
        ("_ZN12_GLOBAL__N_14anonEPf", "anon"),
        ("_Z4fillPf.cold", "fill"),
        ("_ZZ4mainENKUlvE_clEv", "main::{...}::operator()"),
        ("_Z1f\n_Z1gv", "_Z1f\n_Z1gv"),
        ("_ZN3LoglsEi", "Log::operator<<"),
    ],
)
def test_a_name_loses_its_return_type_and_arguments(name, qualified):
    assert names.qualified(names.demangle(name)) == qualified


def test_a_node_is_shown_with_its_graphs_launch(tmp_path):
    node = side("write", "_Z4fillPf", 14, 1, graph_launch=1, launch_site=3)
    records = [PROCESS, *SITES, site(3, frame("pipeline.py", 60, "replay")), finding(first=node)]
    done, report = check(tmp_path, records)
    assert "in a graph launched from pipeline.py:60 in replay" in done.stderr
    assert report["findings"][0]["first"]["launch_location"]["line"] == 60


def test_a_race_inside_one_call_of_a_package_shows_the_packages_lines(tmp_path):
    caller = frame("chat.py", 9, "main")
    sites = [site(number, frame("/site-packages/cache.py", 70 + number, "move"), caller) for number in (1, 2)]
    done, _ = check(tmp_path, [PROCESS, *sites, finding()])
    assert "inside cache.py:71 in move" in done.stderr
    assert "inside cache.py:72 in move" in done.stderr
    assert "just before the read, at cache.py:72 in move" in done.stderr


@pytest.mark.parametrize("status", [0, 1])
def test_a_program_that_fails_while_pages_are_protected_gets_a_hint(tmp_path, status):
    watched = {"type": "totals", "checked": {"copies": 1, "host_transfers": 1}, "unchecked": {}}
    done, _ = check(tmp_path, [PROCESS, watched], then=f"sys.exit({status})")
    assert (done.returncode, "--host-reads=off" in done.stderr) == (status, status != 0)
