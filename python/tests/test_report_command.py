"""The tables, conversions and plots of `cuda-events report`."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from result_files import COMMAND, measurement, row, runs, save

NAMES = [
    "[bold red]x[/] :smile: [/y]",
    "a|b \\| `c` **d** _e_ <img src=x> &amp; [f](g) @h #1",
    "`",
    "_$x^{$",
    "größe",
]


def sweep(key="variant"):
    records = []
    for n, variant, time in [(1024, "a", 8000), (1024, "b", 4000), (256, "a", 2000), (256, "b", 3000)]:
        name, parameters = ("copy", {"n": str(n), key: variant}) if key else (variant, {"n": str(n)})
        rates = {"bytes_per_second": 1e15 / time, "fraction_of_peak_bandwidth": 1000 / time}
        records += runs("r", name, time, parameters=parameters, **rates)
    return records


@pytest.fixture
def report(cli, tmp_path):
    return lambda records, *options: cli("report", save(tmp_path / "results", records), *options)


@pytest.mark.parametrize(("key", "options"), [("variant", []), ("tile", ["--variant", "tile"]), (None, [])])
def test_the_table_is_ordered_by_parameters_and_marks_the_best(report, key, options):
    rows = [" ".join(line.split()) for line in report(sweep(key), *options).stdout.splitlines()]
    assert [each for each in rows if each[:3] in ("256", "102")] == [
        "256 a 2.000 us best 500.0 GB/s 50.0% 5",
        "256 b 3.000 us 1.500x 333.3 GB/s 33.3% 5",
        "1024 a 8.000 us 2.000x 125.0 GB/s 12.5% 5",
        "1024 b 4.000 us best 250.0 GB/s 25.0% 5",
    ]


def test_names_with_different_sweeps_compete_only_on_request(report):
    records = [*sweep(None), measurement("a", parameters={"n": "4096"})]
    shown = report(records).stdout
    assert "a by n" in shown and "b by n" in shown and "best" not in shown
    assert "best" in row(report(records, "--variant", "name").stdout, "1024 b")


def test_a_narrow_terminal_gets_footnotes_and_whole_numbers(tmp_path):
    records = runs("r", "a_kernel with_a_long name_in_words " * 2, 2000, noise=(1, 1.1, 0.9), warnings=["high_noise"])
    path = save(tmp_path / "f", records)
    ours, theirs = pty.openpty()
    variables = {**os.environ, "COLUMNS": "80", "TERM": "xterm"}
    later = save(tmp_path / "g", [{**each, "run_id": f"later {each['run_id']}"} for each in records])
    subprocess.run([*COMMAND, "compare", path, later], stdout=theirs, env=variables, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    plain = re.sub("\x1b.*?m", "", shown.decode())
    assert max(len(line.rstrip()) for line in plain.splitlines()) <= 80
    assert re.search(r"undecided +1.993 us +1.993 us +1.000 +0.\d+..1.\d+ +\[1]", plain) and "\n[1] try " in plain


def test_a_disqualified_variant_is_never_the_best(report):
    entries = [
        {"name": "real", "measurement": measurement(time=9000, warnings=["drift"])},
        {"name": "broken", "measurement": measurement(time=10, warnings=["failed_launch"])},
    ]
    shown = report([{"format": "cuda_events.ranking", "version": 1, "entries": entries}]).stdout
    assert row(shown, "real") == "real 9.000 us best 1 drift"
    assert row(shown, "broken") == "broken disqualified 1 failed_launch"


def test_a_warning_of_some_runs_is_counted_and_gpus_stay_apart(report):
    shown = report([*runs("a"), measurement(warnings=["drift"]), *runs("b", time=90_000, gpu="A100")]).stdout
    assert (row(shown, "H100"), row(shown, "A100")) == ("H100 k 50.00 us 6 drift (1/6)", "A100 k 90.00 us 5")


def test_a_filter_selects_cases(report):
    assert "1 case from 5 processes on H100" in report(sweep(), "--filter", "n=256", "--filter", "variant=b").stdout
    assert report(sweep(), "--filter", "absent").returncode == report(sweep(), "--variant", "absent").returncode == 2


def named(name, side="r"):
    return runs(side, name, parameters={name: name, "variant": name}, gpu=name, warnings=[name], clocks=name)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(cli, tmp_path, name):
    path = save(tmp_path / "results", named(name))
    for arguments, count in (
        (["report", path], 8),
        (["compare", path, save(tmp_path / "later", named(name, "later"))], 7),
    ):
        assert cli(*arguments).stdout.count(name) == count
        tokens = MarkdownIt().enable("table").parse(cli(*arguments, "--format", "markdown").stdout)
        inline = [token.children for token in tokens if token.type == "inline"]
        assert {child.type for children in inline for child in children} <= {"text", "code_inline"}
        assert "\n".join("".join(child.content for child in children) for children in inline).count(name) == count


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "google-benchmark"])
def test_no_control_character_gets_out(report, form):
    shown = report(named("a\x1b[2J\nb\x9b\u202e\ud800"), "--format", form).stdout
    assert shown.replace("\n", "").isprintable() and "2J" in shown and "\nb" not in shown


def test_google_benchmarks_format_has_a_repetition_for_each_process(report):
    records = runs("r", parameters={"n": "4"}, cold_cache=True, bytes_per_second=5e9)
    records += [measurement("broken", warnings=["no_work"])]
    written = json.loads(report(records, "--format", "google-benchmark").stdout)
    assert written["context"]["json_schema_version"] == 1
    *timed, broken = written["benchmarks"]
    assert [each["name"].removeprefix("k/n=4/cold") for each in timed] == [""] * 5 + ["_mean", "_median", "_stddev"]
    assert [each["real_time"] for each in timed[:7]] == [50_000, 50_050, 49_950, 50_100, 49_900, 50_000, 50_000]
    assert (timed[0]["run_type"], timed[0]["time_unit"], timed[0]["bytes_per_second"]) == ("iteration", "ns", 5e9)
    assert (broken["error_occurred"], broken["error_message"]) == (True, "disqualified: no_work")
    assert not {"real_time", "cpu_time"} & broken.keys()


def test_the_table_shows_the_loop_the_cache_and_the_compute(report):
    records = [
        measurement("plain", loop_time_ns=51_000, flops_per_second=7e14),
        measurement("launch_bound", loop_time_ns=200_000),
        measurement("earlier", host_time_ns=200_000),
        measurement("uneven", mean_ns=150_000, loop_time_ns=151_000, warnings=["uneven_calls"]),
        measurement("cached", bytes_per_second=1e12, from_cache=True),
        measurement("cached_earlier", bytes_per_second=1e12, fraction_of_peak_bandwidth=1.09),
        measurement("writes", write_back_ns=5000),
    ]
    shown = report(records).stdout
    assert [row(shown, each["name"]).partition(" ")[2] for each in records] == [
        "50.00 us 700.0 TFLOP/s 1",
        "50.00 us 200.0 us 1",
        "50.00 us 200.0 us 1",
        "150.0 us 1 uneven_calls",
        "50.00 us 1.000 TB/s from the cache 1",
        "50.00 us 1.000 TB/s from the cache 1",
        "50.00 us 5.000 us 1",
    ]


def test_several_files_are_shown_together_and_never_mixed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, records in {"old": runs("a"), "new": runs("b", time=60_000), "more": runs("c", "other")}.items():
        save(tmp_path / name, records)
    shown = cli("report", "old", "new").stdout
    assert (row(shown, "old"), row(shown, "new")) == ("old k 50.00 us 5", "new k 60.00 us 5")
    shown = cli("report", "old", "more", "old").stdout
    assert (row(shown, "k"), row(shown, "other")) == ("k 50.00 us 5", "other 50.00 us 5")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+A1", "-2+3", "@SUM(A1)", " =1")),
        *((text, text) for text in ("-1.5", 'a,"b"', "größe")),
        ("\t=1\n", "\\t=1\\n"),
    ],
)
def test_csv_has_a_row_for_each_case_and_no_formula(report, text, written):
    records = [*runs("r", text, parameters={"=n": text}, gpu=text, loop_time_ns=70_000)]
    records.append(measurement("broken", gpu=text, warnings=["no_work"]))
    timed, broken = csv.DictReader(io.StringIO(report(records, "--format", "csv").stdout))
    assert (timed["name"], timed["parameters.=n"], timed["gpu"]) == (written,) * 3
    assert (timed["time_ns"], timed["loop_time_ns"], timed["runs"]) == ("50000", "70000", "5")
    assert (broken["time_ns"], broken["disqualified"], broken["warnings"]) == ("", "true", "no_work")


def texts(image):
    return ["".join(each.itertext()) for each in ElementTree.parse(image).iterfind(".//{*}text")]


def test_a_plot_has_a_line_for_each_variant(report, tmp_path):
    done = report([*sweep(), measurement()], "--plot", tmp_path / "p.svg", "-y", "bandwidth")
    assert (done.returncode, done.stdout) == (0, "") and "leaves out 1 case" in done.stderr
    assert {"n", "256", "1024", "500 GB/s", "copy", "variant=a", "variant=b"} <= set(texts(tmp_path / "p.svg"))
    assert report(sweep(), "--plot", tmp_path / "p.png", "-x", "variant").returncode == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_gives_its_conditions_once_and_draws_the_peak_and_the_loop(report, tmp_path):
    shared = {"cold_cache": True, "loop_time_ns": 6000, "environment": {"gpu": "H200", "peak_bytes_per_second": 4.8e12}}
    records = [{**each, **shared, "parameters": {**each["parameters"], "dtype": "f16"}} for each in sweep()]
    for quantity, lines in (("bandwidth", {"the memory's peak"}), ("time", {"variant=a, in a loop"})):
        assert report(records, "--plot", tmp_path / "p.svg", "-y", quantity).returncode == 0
        assert {"copy dtype=f16", "H200, cold cache", "variant=a", *lines} <= set(texts(tmp_path / "p.svg"))


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_plot(report, tmp_path, suffix):
    image = tmp_path / f"p.{suffix}"
    assert [report(sweep(), "--plot", image).returncode for _ in range(2)] == [0, 0]
    image.write_text("a Matplotlib logo")
    assert "is not a plot" in report(sweep(), "--plot", image).stderr and image.read_text() == "a Matplotlib logo"


def test_names_stay_text_in_a_plot(report, tmp_path):
    records = [measurement(name + "\x1b", parameters={"$n$": name}) for name in NAMES]
    assert report(records, "--plot", tmp_path / "p.svg").returncode == 0
    assert {"$n$", *NAMES, *(name + "\\x1b" for name in NAMES)} <= set(texts(tmp_path / "p.svg"))


@pytest.mark.parametrize(
    ("records", "options", "cause"),
    [
        (sweep(), ["-x", "m"], "give -x one of 'n', 'variant'"),
        (sweep(), ["-y", "items"], "the option `items`"),
        ([measurement()], [], "no case has parameters"),
        ([measurement(str(index), parameters={"n": "1"}) for index in range(41)], [], "--filter"),
    ],
)
def test_a_plot_that_cannot_be_drawn_leaves_the_old_one(report, tmp_path, records, options, cause):
    earlier = "Software\0Matplotlib v"  # A file of another kind would be kept in any case.
    (tmp_path / "p.png").write_text(earlier)
    done = report(records, "--plot", tmp_path / "p.png", *options)
    assert done.returncode == 2 and cause in done.stderr and (tmp_path / "p.png").read_text() == earlier


@pytest.mark.parametrize(("form", "loaded"), [("markdown", []), ("table", ["rich"])])
def test_a_library_is_loaded_only_when_needed(tmp_path, form, loaded):
    program = "import sys; from cuda_events._cli import main; main(); print(*sys.modules, file=sys.stderr)"
    arguments = [sys.executable, "-c", program, "report", save(tmp_path / "f", sweep()), "--format", form]
    modules = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr.split()
    assert [name for name in ("rich", "scipy", "matplotlib") if name in modules] == loaded


def test_output_that_cannot_be_written_is_an_error(tmp_path):
    arguments = ["sh", "-c", '"$@" > /dev/full', "sh", *COMMAND, "report", save(tmp_path / "f", sweep())]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "No space left" in done.stderr
