import math
import random
import statistics
from types import SimpleNamespace

import driver
import pytest
from driver import spinning
from expected import spin_us

import cuda_events
from cuda_events import do_bench

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.parametrize("mode", ["min", "median"])
def test_a_statistic_is_a_float_of_milliseconds(mode):
    time_ms = do_bench(spinning(50), return_mode=mode)
    assert isinstance(time_ms, float) and 1e3 * time_ms == spin_us(50)


@pytest.fixture
def results(monkeypatch):
    """The JSON behind each of do_bench's answers."""
    found, run = [], cuda_events._do_bench.run

    def spy(*given, **named):
        stored = run(*given, **named)
        found.append(stored.data)
        return stored

    monkeypatch.setattr(cuda_events._do_bench, "run", spy)
    return found


@pytest.mark.filterwarnings("ignore::cuda_events.MeasureWarning")
def test_each_form_gives_its_own_statistic(results):
    lengths = random.Random(1)

    def uneven():
        driver.spin(10 + 500 * lengths.random() ** 3)

    assert do_bench(uneven) == pytest.approx(results[-1]["mean_ns"] / 1e6)
    for mode in ("min", "max", "median"):
        assert do_bench(uneven, return_mode=mode) == pytest.approx(results[-1][f"{mode}_ns"] / 1e6)
    times = do_bench(uneven, quantiles=(0.5, 0.1, 0.9), return_mode="all")
    assert times == pytest.approx([results[-1][f"{name}_ns"] / 1e6 for name in ("median", "p10", "p90")])
    assert do_bench(uneven, quantiles=[0.9]) == pytest.approx(results[-1]["p90_ns"] / 1e6)


def test_all_gives_a_list_of_every_time():
    times = do_bench(spinning(50), 25, 5000, None, None, "all")
    assert isinstance(times, list) and len(times) >= 20 and 1e3 * statistics.median(times) == spin_us(50)


@pytest.mark.filterwarnings("ignore::cuda_events.MeasureWarning")
def test_warmup_and_rep_are_upper_limits():
    assert len(do_bench(spinning(50), warmup=0, rep=0, return_mode="all")) == 1
    assert 1e3 * do_bench(spinning(50), warmup=1e9, rep=1e9, return_mode="median") == spin_us(50)


def test_the_cache_is_cold_and_the_clock_is_that_of_a_rested_gpu(results):
    do_bench(spinning(5))
    assert (results[0]["cold_cache"], results[0]["clocks"]) == (True, "boost")


def test_gradients_are_cleared_before_every_run():
    tensor = SimpleNamespace(grad="old")

    def backward():
        assert tensor.grad is None
        tensor.grad = "new"
        driver.spin(5)

    assert do_bench(backward, grad_to_none=iter([tensor])) < 1


@pytest.mark.parametrize("broken", [driver.launch_too_wide, lambda: None])
def test_what_cannot_launch_takes_forever(broken):
    with pytest.warns(cuda_events.MeasureWarning):
        assert do_bench(broken, quantiles=(0.5, 0.2, 0.8)) == [math.inf] * 3
        assert do_bench(broken) == math.inf


def test_an_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        do_bench(lambda: 1 / 0)
