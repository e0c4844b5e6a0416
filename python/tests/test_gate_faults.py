"""Regressions that a gate could miss, and comparisons that compare nothing."""

import pytest
from result_files import NOISE, RELEASED, load, measurement, row, runs

from cuda_events._timing import markdown


def others(side, count=59):
    return [line for index in range(count) for line in runs(side, f"other{index}", 20_000 + 5000 * index)]


def looped(side, loop, time=9500, noise=NOISE, **more):
    return [
        measurement("k", time, f"{side}{index}", loop_time_ns=round(loop * factor), host_time_ns=loop, **more)
        for index, factor in enumerate(noise)
    ]


def test_sides_with_no_case_in_common_are_refused(compare):
    done = compare(runs("a"), runs("b", "renamed", 500_000))
    assert done.returncode == 2 and "no case in common" in done.stderr


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (runs("a"), runs("a")),
        (runs("a"), runs("a") + runs("b", time=51_500)),
        (load(RELEASED), load(RELEASED)),
    ],
    ids=["a copy", "appended", "without run ids"],
)
def test_the_same_processes_on_both_sides_are_refused(compare, old, new):
    done = compare(old, new)
    assert done.returncode == 2 and "both sides hold the same results" in done.stderr
    assert "This is no comparison" in done.stdout


def test_one_process_may_measure_both_sides(compare):
    assert compare(runs("a"), runs("a", time=60_000)).returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (NOISE, (2, 2, 2, 10, 10), "slower"),
        (NOISE, (1.12, 1.2, 2, 3, 4), "slower"),
        (NOISE, (1.08, 1.2, 2, 3, 4), "undecided"),
        (NOISE[:2], (2, 10), "slower"),
        (NOISE[:2], (1.2, 10), "undecided"),
    ],
)
def test_runs_that_are_all_slower_are_slower_however_they_spread(compare, old, new, verdict):
    done = compare(runs("a", noise=old) + others("a"), runs("b", noise=new) + others("b"))
    assert row(done.stdout, "k").startswith(f"k {verdict} ") and done.returncode == (verdict == "slower")


def test_slow_runs_are_left_out_only_if_chance_explains_their_side(compare):
    steady, disturbed = NOISE * 4, NOISE * 3 + (10,) * 5
    done = compare(runs("a", noise=steady), runs("b", noise=disturbed))
    assert done.returncode == 1 and "5 new runs are far slower" in row(done.stdout, "k slower")
    assert "left out 10" in row(compare(runs("a", noise=disturbed), runs("b", noise=disturbed)).stdout, "k same")
    among_many = compare(runs("a", noise=steady) + others("a"), runs("b", noise=disturbed) + others("b"))
    assert "5 new runs are far slower" in row(among_many.stdout, "k undecided")


def test_an_old_run_that_is_like_the_new_ones_is_not_left_out(compare):
    done = compare(runs("a", noise=(*NOISE[:4], 1.06)), runs("b", time=53_000))
    assert done.returncode == 0 and "left out" not in row(done.stdout, "k undecided")


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({}, "slower"), ({"host_time_ns": 30_000}, "undecided"), ({"warnings": ["no_gate"]}, "undecided")],
)
def test_one_run_a_side_allows_for_many_launches_and_for_the_host(compare, fields, verdict):
    done = compare(runs("a", time=17_000, noise=[1], **fields), runs("b", time=18_200, noise=[1], **fields))
    assert f"1 case: 1 {verdict}." in done.stdout


@pytest.mark.parametrize(
    ("old", "new"), [((50, 900), (50, 9000)), ((129, 900, 9000), (260, 900, 9000)), ((50, 50.1, 50.2), (50, 50.1, 54))]
)
def test_different_things_under_one_name_are_compared_in_order(compare, old, new):
    done = compare(
        *([x for time in times for x in runs(side, time=1000 * time)] for side, times in (("a", old), ("b", new)))
    )
    assert done.returncode == 1 and "1 slower" in done.stdout and "numbered in their order" in done.stdout


def test_a_failure_of_one_such_repeat_fails_the_gate(compare):
    old = runs("a") + runs("a", time=50_100)
    assert compare(old, runs("b") + runs("b", time=50_100, warnings=["failed_launch"])).returncode == 1


def test_repeats_whose_order_says_nothing_are_refused(compare):
    small, large = runs("b"), runs("b", time=900_000)
    for new in (small, small[:2] + large + small[2:]):
        done = compare(runs("a") + runs("a", time=900_000), new)
        assert done.returncode == 2 and "different names or parameters" in done.stderr


def test_repeats_that_agree_count_once(compare):
    done = compare(runs("a") + runs("a", time=50_100), runs("b"))
    assert done.returncode == 0 and "1 case: 1 same" in done.stdout and "only the middle time counts" in done.stdout


@pytest.mark.parametrize(("warning", "cause"), [("no_gate", "include host time"), ("uncalibrated", "a busy GPU")])
def test_an_inflated_baseline_proves_only_a_slowdown(compare, warning, cause):
    old = runs("a", time=80_000, warnings=[warning])
    for time in (75_000, 80_000):
        assert cause in row(compare(old, runs("b", time=time)).stdout, "k undecided")
    assert compare(old, runs("b", time=90_000)).returncode == 1
    assert "1 faster" in compare(old, runs("b", time=75_000, warnings=[warning])).stdout


@pytest.mark.parametrize(
    ("old_mhz", "new_mhz", "time", "verdict"),
    [
        (1410, 1980, 60_000, "undecided"),
        (1410, 1980, 70_000, "undecided"),
        (1410, 1980, 40_000, "faster"),
        (1410, 1980, 80_000, "slower"),
        (1980, 1410, 80_000, "undecided"),
        (1980, 1410, 120_000, "slower"),
        (1965, 1980, 60_000, "faster"),
    ],
)
def test_a_change_that_the_clock_could_explain_is_undecided(compare, old_mhz, new_mhz, time, verdict):
    shown = row(
        compare(runs("a", time=70_000, sm_clock_mhz=old_mhz), runs("b", time=time, sm_clock_mhz=new_mhz)).stdout, "k"
    )
    assert shown.startswith(f"k {verdict} ") and (f"the SM clock was {old_mhz} MHz" in shown) == (
        verdict == "undecided"
    )


def test_a_sustained_clock_is_the_kernels_own_doing(compare):
    old = runs("a", clocks="sustained", sm_clock_mhz=1700)
    assert compare(old, runs("b", time=55_000, clocks="sustained", sm_clock_mhz=1500)).returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "verdict", "status"),
    [(20_000, 40_000, "slower in a loop", 1), (20_000, 21_000, "same", 0), (40_000, 20_000, "faster in a loop", 0)],
)
def test_the_loop_is_judged_with_a_threshold_of_its_own(compare, old, new, verdict, status):
    done = compare(looped("a", old), looped("b", new))
    assert done.returncode == status and f"{0.998 * old / 1000:.2f} us {0.998 * new / 1000:.2f} us" in row(
        done.stdout, f"k {verdict}"
    )
    assert compare(looped("a", old), looped("b", new), "--loop-threshold", 200).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ((1, 1.7, 1.7, 1.7, 1.7), (1.7, 1, 1, 1, 1), "same"),
        ((1, 1.7, 1.7, 1.7, 1.7), (1.7,) * 5, "undecided"),
        ((1, 1.7, 1, 1.7, 1.7), (1.7, 1, 1, 1, 1), "slower in a loop"),
        ((1.7,) * 5, (1.7, 1, 1, 1, 1), "slower in a loop"),
    ],
)
def test_the_hosts_own_speed_neither_makes_nor_hides_a_change(compare, old, new, verdict):
    def on_host(side, loop, paces):
        records = looped(side, loop, noise=paces)
        return [
            {**each, "empty_launch_ns": round(3000 * pace**0.75)} for each, pace in zip(records, paces, strict=True)
        ]

    done = compare(on_host("a", 20_000, old), on_host("b", 40_000 if "slower" in verdict else 20_000, new))
    assert f"1 case: 1 {verdict}." in done.stdout


def test_a_smaller_change_of_the_loop_takes_more_runs(compare):
    def shown(count):
        sides = (("a", 20_000), ("b", 28_000))
        return compare(*(looped(side, loop, noise=NOISE * count, empty_launch_ns=3000) for side, loop in sides)).stdout

    assert row(shown(1), "k undecided").endswith("try more runs for the loop") and "1 slower in a loop" in shown(2)


def test_a_body_that_sleeps_is_not_blamed_for_a_faster_host(compare):
    assert (
        "1 same" in compare(looped("a", 20_000, empty_launch_ns=6000), looped("b", 20_000, empty_launch_ns=3000)).stdout
    )


def test_a_cold_case_is_not_judged_by_its_rough_write_back(compare):
    def cold(side, loops, host_time=4000):
        fields = {"cold_cache": True, "host_time_ns": host_time, "empty_launch_ns": 3000}
        return [measurement("k", 5000, f"{side}{i}", loop_time_ns=loop, **fields) for i, loop in enumerate(loops)]

    old = cold("a", (5000, 9000, 9000, 9000, 9000))
    assert "1 same" in compare(old, cold("b", (9000,) * 5)).stdout
    assert "1 slower in a loop" in compare(old, cold("b", (20_000,) * 5, host_time=20_000)).stdout


def test_a_faster_kernel_does_not_excuse_a_slower_loop(compare):
    assert "1 slower in a loop" in compare(looped("a", 41_000, time=40_000), looped("b", 200_000)).stdout


def test_results_without_a_timed_loop_are_judged_by_their_host_time(compare):
    old = runs("a", time=9500, host_time_ns=9000)
    assert "1 slower in a loop" in compare(old, runs("b", time=9500, host_time_ns=311_000)).stdout
    assert "1 slower in a loop" in compare(old, looped("b", 311_000)).stdout
    # The gap between short kernels is in a timed loop only.
    assert "1 same" in compare(old, runs("b", time=9500, host_time_ns=9000, loop_time_ns=13_000)).stdout


@pytest.mark.parametrize(
    "told",
    [
        {"p90_ns": 130_000},
        {"samples_ns": [50_000] * 21 + [130_000] * 3},
        {"warnings": ["uneven_calls"], "loop_time_ns": 60_000},
    ],
)
def test_long_calls_count_though_the_median_stays(compare, told):
    old = runs("a", mean_ns=50_000)
    assert "50.00 us 60.00 us" in row(compare(old, runs("b", mean_ns=60_000, **told)).stdout, "k slower")


def test_one_disturbed_sample_does_not_inflate_an_old_baseline(compare):
    old = runs("a", mean_ns=64_000, samples_ns=[50_000] * 19 + [330_000])
    assert "50.00 us 62.50 us" in row(compare(old, runs("b", time=62_500, mean_ns=62_500)).stdout, "k slower")


def test_long_calls_that_few_new_runs_met_leave_the_case_undecided(compare):
    old, new = (runs(side, mean_ns=50_000, loop_time_ns=50_000) for side in "ab")
    new[0] |= {"warnings": ["uneven_calls"], "mean_ns": 75_000, "loop_time_ns": 75_000}
    assert "raise min_samples" in row(compare(old, new).stdout, "k undecided")


@pytest.mark.parametrize(("factor", "verdict"), [(2, "undecided"), (4, "slower in a loop")])
def test_a_change_that_slows_every_launch_does_not_excuse_itself(compare, factor, verdict):
    old, new = (looped(side, 20_000 * by, empty_launch_ns=3000 * by) for side, by in (("a", 1), ("b", factor)))
    assert f"1 case: 1 {verdict}." in compare(old, new).stdout


def test_one_fast_run_does_not_hide_far_slower_loops(compare):
    assert "1 slower in a loop" in compare(looped("a", 20_000), looped("b", 20_000, noise=(1, 10, 10, 10, 10))).stdout


def test_a_repeat_that_is_lost_or_added_is_not_hidden_by_the_middle_one(compare):
    old = runs("a") + runs("a", time=60_000)
    assert compare(old, runs("b")).returncode == 3
    assert compare(old, runs("b") + runs("b", time=62_000) + runs("b", time=55_000)).returncode == 1


def test_a_case_that_had_no_time_in_the_baseline_was_not_compared(compare):
    sides = runs("a", warnings=["no_work"]) + others("a", 1), runs("b") + others("b", 1)
    assert compare(*sides).returncode == 3 and compare(*sides, "--allow-missing").returncode == 0


def test_graph_runs_is_not_advised_where_it_would_be_refused(compare):
    for options in ({"has_setup": True}, {"warnings": ["no_gate"]}):
        shown = compare(*(runs(side, time=2000, noise=(1, 1.03, 0.97, 1.02), **options) for side in "ab")).stdout
        assert "1 undecided" in shown and "graph_runs" not in shown


def test_markdown_fits_a_comment_and_keeps_what_matters(compare):
    old, new = others("a", 1500) + runs("a"), others("b", 1500) + runs("b", time=60_000)
    shown = compare(old, new, "--format", "markdown").stdout
    assert len(shown) <= markdown.MOST_CHARACTERS and "| `k` | slower |" in shown and "</details>" in shown
    assert f"leaves out the last {1500 - shown.count('| same |'):,} rows" in shown
