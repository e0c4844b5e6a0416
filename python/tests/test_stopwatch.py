import math
import pickle
import threading
from datetime import timedelta
from types import SimpleNamespace

import driver
import pytest

from cuda_events import Stopwatch, sync_for


def test_regions_nest_and_are_timed_without_waiting(stream):
    watch = Stopwatch()
    with driver.stalled(stream):
        for length in range(100, 1100, 100):
            with watch.time("step", stream), watch.time("<inner>", stream=stream) as region:
                assert region
                driver.spin(length, stream)
        assert (watch.report().pending, watch.report().regions) == (20, [])
    watch.sync()
    report = watch.reset()
    step, inner = report.regions
    assert (step.label, step.count, report.find("<inner>").count, report.find("other")) == ("step", 10, 10, None)
    assert inner.total_us == pytest.approx(5500, rel=0.02) and inner.mean_us == pytest.approx(550, rel=0.02)
    quantiles = [inner.quantile_us(share) for share in (0, 0.3, 0.31, 0.5, 0.9, 1)]
    assert quantiles == pytest.approx([100, 300, 400, 500, 900, 1000], rel=0.08)
    assert [quantiles[index] for index in (0, 3, 5)] == [inner.min_us, inner.median_us, inner.max_us]
    assert report.to_rows()[1]["p90_us"] == quantiles[4] and report.to_dict()["version"] == 1
    assert "<inner>" in str(report) and pickle.loads(pickle.dumps(report)) == report
    assert watch.report().regions == []


def test_a_region_ends_once_however_it_ends(stream):
    watch = Stopwatch()
    with pytest.raises(KeyError), watch.time("a", stream):
        raise KeyError
    with watch.time("a", stream) as region:
        region.stop()
        assert not region
    watch.time("a", stream)  # It is dropped at once.
    watch.sync()
    assert watch.report().find("a").count == 3


@pytest.mark.parametrize("limit", ["max_labels", "max_pending", "max_pending_per_stream"])
def test_regions_beyond_a_limit_are_counted(stream, limit):
    watch = Stopwatch(**{limit: 2})
    with driver.stalled(stream):
        for label in "abcde":
            watch.time(label, stream).stop()
    watch.sync()
    report = watch.report()
    assert (len(report.regions), getattr(report, f"over_{limit}"), report.failed, report.captured) == (2, 3, 0, 0)


def test_threads_share_a_stopwatch(stream):
    watch = Stopwatch()

    def serve():
        driver.start()
        own = driver.new_stream()
        for _ in range(200):
            watch.time("request", own).stop()

    threads = [threading.Thread(target=serve) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    watch.sync()
    assert watch.report().find("request").count == 800


class Handle:
    """As cuda.bindings wraps one."""

    def __init__(self, value):
        self.value = value

    def __int__(self):
        return self.value


@pytest.mark.parametrize(
    "wrap",
    [
        int,
        lambda handle: SimpleNamespace(cuda_event=handle),
        lambda handle: SimpleNamespace(ptr=handle),
        lambda handle: SimpleNamespace(handle=Handle(handle)),
    ],
)
def test_sync_for_tells_whether_the_event_finished(stream, wrap):
    with driver.stalled(stream):
        event = wrap(driver.record(stream))
        assert [sync_for(event, seconds) for seconds in (-1, 0, 0.12, timedelta(milliseconds=1))] == [False] * 4
    assert sync_for(event, seconds=0) is True and sync_for(event, math.inf)


def test_an_event_of_pytorch_that_was_never_recorded_has_finished():
    assert sync_for(SimpleNamespace(cuda_event=0), 0)
