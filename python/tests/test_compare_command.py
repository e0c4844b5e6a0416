"""The verdicts and the status of `cuda-events compare`, on files."""

import math
import random

import pytest
from result_files import NOISE, RELEASED, load, measurement, row, runs

from cuda_events._timing import intervals
from cuda_events._timing.cases import Case, Measurement

NOISY = (1.0, 1.03, 0.97, 1.015, 0.985)


@pytest.mark.parametrize(
    ("time", "verdict", "status", "strict"),
    [(52_500, "slower", 1, 1), (47_000, "faster", 0, 0), (50_500, "same", 0, 0), (51_000, "undecided", 0, 3)],
)
def test_each_verdict_has_its_status(compare, time, verdict, status, strict):
    old, new = runs("old"), runs("new", time=time)
    done = compare(old, new)
    assert row(done.stdout, "k").startswith(f"k {verdict} 50.00 us {time / 1000:.2f} us {time / 50_000:.3f} ")
    assert (done.returncode, compare(old, new, "--strict").returncode) == (status, strict)


def test_one_case_gets_students_interval(compare):
    # The logarithms have a standard deviation of 0.0237, and t is 2.306 at 8 degrees of freedom.
    assert "1.200 1.159..1.242" in row(compare(runs("a", noise=NOISY), runs("b", time=60_000, noise=NOISY)).stdout, "k")


def test_the_threshold_is_a_percentage(compare):
    old, new = runs("old"), runs("new", time=52_500)
    assert [compare(old, new, "--threshold", text).returncode for text in ("4", "10%", "0.5%", "0")] == [1, 0, 1, 1]
    for bad in ("0.05", "-1", "nan", "much"):
        done = compare(old, new, f"--threshold={bad}")
        assert done.returncode == 2 and "--threshold" in done.stderr


def test_an_undecided_case_says_what_would_settle_it(compare):
    def remark(time, **others):
        return row(compare(*(runs(side, time=time, noise=NOISY, **others) for side in "ab")).stdout, "k")

    assert remark(50_000).endswith("try about 13 runs a side")
    assert remark(2000).endswith("runs a side or graph_runs")
    assert remark(2000, cold_cache=True).endswith("runs a side")
    assert "another --threshold" in compare(runs("a"), runs("b", time=51_000)).stdout


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (1500, 1990, "undecided"),
        (1500, 2050, "slower"),
        (2050, 1500, "faster"),
        (100_000, 101_900, "undecided"),
        (100_000, 102_600, "slower"),
        (100_000, 100_500, "same"),
    ],
)
def test_one_run_a_side_claims_only_large_changes(compare, old, new, verdict):
    shown = compare([measurement(time=old, run="a")], [measurement(time=new, run="b")]).stdout
    assert row(shown, "k").startswith(f"k {verdict} ")
    assert "one run a side" in shown and "0.5 us and 2%" in shown


def test_a_run_that_is_unsure_of_its_own_median_proves_nothing(compare):
    unsure = {"median_low_ns": 40_000, "median_high_ns": 70_000}
    assert "1 undecided" in compare([measurement(run="a")], [measurement(time=55_000, **unsure)]).stdout
    assert "1 undecided" in compare(runs("a", **unsure), runs("b", time=55_000, **unsure)).stdout


def test_medians_that_agree_by_rounding_are_not_exact(compare):
    assert "1 undecided" in compare(runs("a", time=1024, noise=[1, 1]), runs("b", time=1056, noise=[1, 1])).stdout


def test_new_and_missing_cases_are_listed(compare):
    old, new = runs("a") + runs("a", "gone"), runs("b") + runs("b", "added")
    done = compare(old, new)
    assert (row(done.stdout, "gone"), row(done.stdout, "added")) == ("gone missing 50.00 us", "added new 50.00 us")
    assert done.returncode == 3 and "1 case of the baseline could not be compared" in done.stdout
    assert compare(old, new, "--allow-missing", "--strict").returncode == 0
    assert compare(runs("a"), new, "--strict").returncode == 0


@pytest.mark.parametrize(
    "setting", [{"parameters": {"n": "1"}}, {"cold_cache": True}, {"clocks": "sustained"}, {"graph_runs": 10}]
)
def test_another_setting_is_another_case(compare, setting):
    done = compare(runs("a"), runs("b", **setting), "--allow-missing")
    assert done.returncode == 2 and "1 missing, 1 new" in done.stdout
    assert "no case in common" in done.stderr and "k has become k " in done.stderr


def test_absent_settings_are_the_defaults(compare):
    defaults = {"parameters": {}, "cold_cache": False, "clocks": "boost", "graph_runs": 0}
    assert "1 case: 1 same" in compare(runs("a"), runs("b", **defaults)).stdout


@pytest.mark.parametrize("warning", ["no_work", "failed_launch", "unjoined_work"])
def test_a_case_that_has_become_disqualified_fails_the_gate(compare, warning):
    broken = runs("b", time=10, warnings=[warning])
    done = compare(runs("a"), broken)
    assert (done.returncode, row(done.stdout, "k")) == (1, f"k newly disqualified 50.00 us {warning}")
    done = compare(runs("a", warnings=[warning]), broken)
    assert (done.returncode, row(done.stdout, "k")) == (2, f"k disqualified {warning}, as before")
    assert "disqualified in the baseline, so nothing was compared" in done.stderr
    old, new = runs("a", "sound"), runs("b", "sound")
    assert compare(old + runs("a", warnings=[warning]), new + broken).returncode == 3
    assert compare(old + runs("a", warnings=[warning]), new + broken, "--allow-missing").returncode == 0
    assert compare(old, new + broken).returncode == 0
    done = compare(new + broken, old + runs("a"))
    assert done.returncode == 3 and "it was disqualified before" in row(done.stdout, "k new")


def test_a_new_failure_in_some_runs_fails_the_gate(compare):
    done = compare(runs("a"), [*runs("b"), measurement(time=0, warnings=["failed_launch"])])
    assert done.returncode == 1 and "disqualified in 1 of 6 new runs" in row(done.stdout, "k newly disqualified")


def test_a_case_that_fails_or_is_absent_more_often_says_so(compare):
    failed = [measurement(run=f"failed{index}", warnings=["no_work"]) for index in range(3)]
    once = [measurement(run="once", warnings=["no_work"])]
    assert "1 undecided" in compare(runs("a") + once, runs("b") + failed).stdout
    assert "1 same" in compare(runs("a") + failed, runs("b") + once).stdout
    shown = compare(runs("a") + runs("a", "rare"), runs("b") + runs("b", "rare")[:1]).stdout
    assert "measured in only 1 of 5 new runs" in row(shown, "rare") and "fewer than 4 runs on a side" in shown


@pytest.mark.parametrize("disturbance", [1.02, 1.1, 1.5])
def test_a_disturbed_run_does_not_hide_a_slowdown(compare, disturbance):
    disturbed = (*NOISE[:4], disturbance)
    for old, new in ((NOISE, disturbed), (disturbed, NOISE)):
        shown = compare(runs("a", noise=old), runs("b", time=52_500, noise=new)).stdout
        assert row(shown, "k slower").endswith("left out 1 far slower run")


def test_the_overhead_in_an_uncalibrated_time_is_no_slowdown(compare):
    done = compare(runs("a", excess_ns=2400), runs("b", time=52_400, excess_ns=0, warnings=["uncalibrated"]))
    assert row(done.stdout, "k same").endswith("new: uncalibrated")


def test_different_gpu_models_are_refused_unless_forced(compare):
    old, new = runs("a"), runs("b", time=60_000, gpu="A100")
    for done in (compare(old, new), compare(old, runs("b") + new), compare(old, runs("b", "other", gpu="A100"))):
        assert (done.returncode, done.stdout) == (2, "") and "A100" in done.stderr and "--force" in done.stderr
    forced = compare(old, new, "--force")
    assert forced.returncode == 1 and "different GPU models" in forced.stdout
    assert compare(*(runs(side) + runs(side, "other", gpu="A100") for side in "ab")).returncode == 0


def test_results_of_the_first_release_compare_with_later_ones(compare):
    new = runs("b", "short", 9000) + runs("b", 'long "größe"', 200_000, cold_cache=True)
    shown = compare(load(RELEASED), new).stdout
    assert row(shown, "short").startswith("short slower")
    assert "cold slower" in row(shown, "long")
    flattered = compare(load(RELEASED), runs("b", 'long "größe"', 95_000, cold_cache=True)).stdout
    assert "cold undecided" in row(flattered, "long") and "release 1.0 emptied the cache in another way" in flattered
    assert "The GPU of the old results is unknown" in shown
    assert "cold same" in row(compare(load(RELEASED), load(RELEASED)).stdout, "long")


def test_a_later_cold_case_needs_no_environment(compare):
    assert "1 same" in compare(runs("a", cold_cache=True, environment=None), runs("b", cold_cache=True)).stdout


def evidence(generator, deviations, count, shared=0.0):
    """Unchanged cases of 1 ms. `shared` is the part of their variance that the cases of a process have in common."""
    common = [generator.gauss(0, math.sqrt(shared)) for _ in range(2 * count)]
    made = []
    for deviation in deviations:
        noise = [each + generator.gauss(0, math.sqrt(1 - shared)) for each in common]
        times = [Measurement(Case("k"), None, 1e6 * math.exp(deviation * each), 0) for each in noise]
        made.append(intervals.evidence_of(Case("k"), times[:count], times[count:]))
    return made


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize(
    ("deviations", "shared"),
    [([0.01] * 20, 0), ([0.01] * 20, 0.9), ([0.001] * 19 + [0.05], 0), ([0.001 * 1.3**n for n in range(20)], 0)],
    ids=["alike", "correlated", "one noisy", "all different"],
)
def test_the_intervals_hold_together(count, deviations, shared):
    generator, misses = random.Random(1), 0
    for _ in range(500):
        cases = evidence(generator, deviations, count, shared)
        found = intervals.intervals_of(cases, 0.05)
        misses += any(abs(case.change) > interval.reach for case, interval in zip(cases, found, strict=True))
    assert misses <= 35  # A true rate of 5% stays below this 98 times in 100.


def test_similar_cases_narrow_each_others_intervals():
    cases = evidence(random.Random(1), [0.01] * 20, 3)
    apart = [intervals.intervals_of([case], 0.05 / 20)[0].reach for case in cases]
    assert sum(each.reach for each in intervals.intervals_of(cases, 0.05)) < 0.8 * sum(apart)
