import time
import traceback
import warnings
from datetime import timedelta

import driver
import pytest
from driver import spin, spinning
from expected import spin_us

import cuda_events
from cuda_events import MeasureWarning, compare, measure, rank


def test_a_kernel_is_timed_without_the_host_time(quick):
    def slow_to_launch():
        time.sleep(0.002)
        spin(20)

    result = measure(slow_to_launch, **quick)
    assert result.median_us == spin_us(20)
    assert result.host_time_us >= 2000
    assert not result.disqualified
    assert "launch-bound" in str(result)


def test_the_defaults_converge(stream):
    result = measure(spinning(20), max_time=3600)
    assert result.median_us == spin_us(20)
    assert (result.stopped_by, result.clocks, result.cold_cache) == ("converged", "boost", False)


def test_options_reach_the_result(quick):
    given = {"name": "spin", "cold_cache": True, "clocks": "current"}
    result = measure(spinning(20), bytes=10**6, items=1000, parameters={"n": 4096}, **given, **quick)
    assert {name: getattr(result, name) for name in given} == given
    assert result.parameters == {"n": "4096"}
    assert result.bytes_per_second == pytest.approx(1e15 / result.median_ns)
    assert result.items_per_second == pytest.approx(1e12 / result.median_ns)
    assert (len(result.samples_ns), result.stopped_by) == (12, "max_samples")


@pytest.mark.parametrize(
    ("options", "stopped_by", "least"),
    [
        ({"min_samples": 70, "min_time": 0, "target_noise": 0.9}, "converged", 70),
        ({"min_samples": 1, "min_time": 0, "target_noise": 0, "resolution": timedelta(seconds=1)}, "converged", 1),
        ({"min_samples": 10**5, "max_time": timedelta(milliseconds=30)}, "max_time", 1),
    ],
)
@pytest.mark.filterwarnings("ignore::cuda_events.MeasureWarning")
def test_the_limits_stop_the_sampling(stream, options, stopped_by, least):
    result = measure(spinning(20), **{"max_time": 60, **options})
    assert result.stopped_by == stopped_by
    assert len(result.samples_ns) >= least


def test_setup_runs_untimed_before_every_run(quick):
    calls = []

    def setup():
        calls.append("setup")
        spin(100)

    def body():
        calls.append("body")
        spin(10)

    assert measure(body, setup=setup, warmup_runs=30, **quick).median_us == spin_us(10)
    assert calls.count("body") >= 30 + 12
    assert all(calls[index - 1] == "setup" for index, call in enumerate(calls) if call == "body")


def test_a_graph_is_captured_from_the_current_stream(quick):
    seen = set()

    def body():
        seen.add(cuda_events.current_stream())
        spin(5)

    result = measure(body, graph_runs=10, **quick)
    assert result.median_us == spin_us(5)
    assert (result.graph_runs, result.disqualified) == (10, False)
    assert len(seen) == 1 and quick["stream"] not in seen


def test_a_body_that_cannot_be_captured_is_the_cause_of_the_error(quick):
    def waits():
        spin(5)
        driver.synchronize()

    with pytest.raises(
        cuda_events.Error, match=r"for graph_runs: it raised OSError .*cuStreamSynchronize.*\.item\(\)"
    ) as caught:
        measure(waits, graph_runs=10, check_unjoined=False, **quick)
    assert isinstance(caught.value.__cause__, OSError)
    assert measure(spinning(5), graph_runs=10, **quick).median_us == spin_us(5)


def test_compare_gives_a_verdict(quick):
    result = compare(spinning(200), spinning(100), **quick)
    assert result.verdict == "faster"
    assert result.speedup_interval.low <= result.speedup <= result.speedup_interval.high
    assert result.speedup == pytest.approx(2, rel=0.03)
    assert (result.baseline.median_us, result.candidate.median_us) == (spin_us(200), spin_us(100))


def test_rank_orders_the_variants_and_puts_a_failed_launch_last(quick):
    variants = {"wide": driver.launch_too_wide, "slow": spinning(60), "fast": spinning(20)}
    with pytest.warns(MeasureWarning, match="failed_launch: wide: "):
        result = rank(variants, **quick)
    assert [(each.name, each.index) for each in result.entries] == [("fast", 2), ("slow", 1), ("wide", 0)]
    best, slow, wide = result.entries
    assert result.best == best and best.tied_with_best and best.slowdown == 1
    assert slow.slowdown == pytest.approx(2.9, rel=0.05) and not slow.tied_with_best
    assert (wide.slowdown, wide.slowdown_interval, wide.result.disqualified) == (None, None, True)
    assert wide.result.launch_error == 1 and "INVALID" in wide.result.launch_error_name.upper()


def test_a_ranking_of_nothing_but_empty_bodies_has_no_best(quick):
    with pytest.warns(MeasureWarning, match="no_work"):
        assert rank([("a", lambda: None), ("b", lambda: None)], **quick).best is None


@pytest.mark.parametrize("hold_gil", [False, True])
def test_a_body_that_waits_is_named_and_the_watchdog_needs_no_gil(quick, hold_gil):
    def waits():
        spin(20)
        driver.synchronize(hold_gil=hold_gil)

    with pytest.warns(MeasureWarning) as caught:
        result = measure(waits, **{**quick, "gate_timeout": 0.05})
    (warning,) = (each for each in caught if each.message.kind == "no_gate")
    assert ".item()" in str(warning.message) and ".item()" in str(result)
    assert warning.filename == __file__
    assert result.has("no_gate")


def test_work_left_on_another_stream_is_looked_for_by_default(quick):
    side = driver.new_stream()

    def forks():
        spin(5)
        spin(2000, side)

    with pytest.warns(MeasureWarning, match="wait_stream"):
        assert measure(forks, **quick).has("unjoined_work")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert not measure(forks, check_unjoined=False, **quick).has("unjoined_work")
    driver.synchronize(side)


def test_work_on_a_stream_that_was_not_forked_never_wins(quick):
    side = driver.new_stream()

    def hides_its_work():
        spin(40, side)
        time.sleep(0.001)
        spin(5)

    with pytest.warns(MeasureWarning, match=r"unjoined_work: hidden: .*other\.wait_stream\(current\)"):
        assert rank({"hidden": hides_its_work, "plain": spinning(40)}, **quick).best.name == "plain"


def test_a_slow_first_call_is_not_timed(quick):
    delays = [0.5]

    def compiles_once():
        time.sleep(delays.pop() if delays else 0)
        spin(20)

    result = measure(compiles_once, **{**quick, "gate_timeout": 0.2})
    assert result.median_us == spin_us(20)
    assert not result.has("no_gate") and result.host_time_us < 100_000


@pytest.mark.parametrize("failing_call", [1, 3, 12])
@pytest.mark.parametrize("graph_runs", [0, 20])
def test_an_exception_passes_through_with_its_traceback(quick, failing_call, graph_runs):
    error, calls = KeyError("mine"), iter(range(1, 1000))

    def failing_body():
        if next(calls) == failing_call:
            raise error
        spin(5)

    with pytest.raises(KeyError) as caught:
        measure(failing_body, graph_runs=graph_runs, **quick)
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "failing_body"
    driver.synchronize(quick["stream"])  # It would hang behind a gate that had stayed closed.
    assert cuda_events.current_stream() != quick["stream"]


def test_progress_is_reported_and_may_end_the_run(quick):
    reports = []
    result = measure(spinning(20), progress=reports.append, **quick)
    assert [each.done for each in reports] == [False] * (len(reports) - 1) + [True]
    assert (reports[-1].samples, reports[-1].median_us) == (12, pytest.approx(result.median_us, abs=0.01))
    with pytest.raises(ZeroDivisionError):
        measure(spinning(20), progress=lambda _: 1 / 0, **quick)


def test_a_body_may_measure_in_its_first_call(quick):
    """An autotuner does."""
    inner = []

    def tunes_itself():
        if not inner:
            inner.append(cuda_events.do_bench(spinning(30), return_mode="median"))
        spin(10)

    assert measure(tunes_itself, **quick).median_us == spin_us(10)
    assert 1e3 * inner[0] == spin_us(30)


@pytest.mark.filterwarnings("ignore::cuda_events.MeasureWarning")
def test_a_comparison_answers_for_the_gpu_and_for_a_loop(stream):
    def slow_to_launch():
        driver.spin(250)
        time.sleep(0.008)

    bodies = {"plain": spinning(1000), "compiled": slow_to_launch}
    result = compare(*bodies.values(), stream=stream, flops=1e9)
    assert (result.verdict, result.loop_verdict) == ("faster", "slower") and result.loop_speedup < 0.2
    assert result.candidate.loop_time_us > 7000 and result.baseline.flops_per_second == pytest.approx(1e12, rel=0.01)
    assert [each["loop_verdict"] for each in result.to_rows()] == [None, "slower"]
    ranking = rank(bodies, stream=stream)
    assert (ranking.best.name, ranking.best_in_loop.name) == ("compiled", "plain")
