import math
import pickle
from types import SimpleNamespace

import pytest

import cuda_events
from cuda_events import Stopwatch, compare, do_bench, measure, rank, sync_for


def never():
    pytest.fail("bad input must be refused before the body runs")


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("coldcache", True, TypeError),
        ("cold_cache", "no", TypeError),
        ("cold_cache", None, TypeError),
        ("name", 3, TypeError),
        ("name", "\ud800", ValueError),
        ("parameters", [1], TypeError),
        ("parameters", {1: 2}, TypeError),
        ("setup", 3, TypeError),
        ("progress", "yes", TypeError),
        ("clocks", "fast", ValueError),
        ("graph_runs", 1.5, TypeError),
        ("graph_runs", True, TypeError),
        ("graph_runs", 10**7, ValueError),
        ("bytes", -1, ValueError),
        ("items", 2**64, ValueError),
        ("max_samples", 0, ValueError),
        ("min_samples", 10**6, ValueError),
        ("max_time", "1s", TypeError),
        ("max_time", 0, ValueError),
        ("max_time", 10**400, ValueError),
        ("min_time", math.nan, ValueError),
        ("warmup_time", math.inf, ValueError),
        ("target_noise", 5, ValueError),
        ("stream", "default", TypeError),
        ("stream", True, TypeError),
        ("stream", 1.0, TypeError),
        ("stream", -1, ValueError),
        ("stream", 7, ValueError),
        ("stream", SimpleNamespace(cuda_stream="0"), TypeError),
        ("stream", SimpleNamespace(__cuda_stream__=lambda: 0), TypeError),
        ("stream", SimpleNamespace(ptr=2**40, __cuda_array_interface__={}), TypeError),
        ("stream", type("Event", (), {"ptr": 2**40, "__module__": "cupy.cuda.stream"})(), TypeError),
    ],
)
def test_a_bad_option_is_named(name, value, error):
    for call in (measure, lambda body, **given: compare(body, body, **given), lambda b, **g: rank({"a": b}, **g)):
        with pytest.raises(error, match=name) as caught:
            call(never, **{name: value})
        assert "::" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: measure(3), TypeError, "fn must be a callable"),
        (lambda: measure(never, coldcache=True), TypeError, "did you mean 'cold_cache'"),
        (lambda: measure(never, graph_runs=2, cold_cache=True), ValueError, "graph_runs cannot go with cold_cache"),
        (lambda: measure(never, graph_runs=2, setup=never), ValueError, "graph_runs cannot go with setup"),
        (lambda: compare(never, None), TypeError, "candidate"),
        (lambda: rank(never), TypeError, "variants"),
        (lambda: rank([never]), TypeError, "variants"),
        (lambda: rank({}), ValueError, "variants"),
        (lambda: rank({1: never}), TypeError, "name in variants"),
        (lambda: rank({"a": 1}), TypeError, r"variants\['a'\]"),
        (lambda: rank([("a", never), ("a", never)]), ValueError, "two variants are named 'a'"),
        (lambda: do_bench(None), TypeError, "fn"),
        (lambda: do_bench(never, rep=-1), ValueError, "rep"),
        (lambda: do_bench(never, warmup="25"), TypeError, "warmup"),
        (lambda: do_bench(never, quantiles=0.5), TypeError, "quantiles"),
        (lambda: do_bench(never, quantiles=[50]), ValueError, "quantiles"),
        (lambda: do_bench(never, return_mode="average"), ValueError, "return_mode"),
        (lambda: do_bench(never, grad_to_none=[3]), TypeError, "grad_to_none"),
        (lambda: Stopwatch(max_labels=0), ValueError, "max_labels"),
        (lambda: Stopwatch(max_pending="1"), TypeError, "max_pending"),
        (lambda: Stopwatch().time(3), TypeError, "label"),
        (lambda: Stopwatch().time("a", stream=object()), TypeError, "stream"),
        (lambda: sync_for(None, 1), TypeError, "event"),
        (lambda: sync_for(0, 1), ValueError, "event"),
        (lambda: sync_for(SimpleNamespace(ptr=2**40, __cuda_stream__=None), 1), TypeError, "event"),
        (lambda: sync_for(2**40, "1"), TypeError, "seconds"),
        (lambda: sync_for(2**40, math.nan), ValueError, "seconds"),
    ],
)
def test_a_bad_argument_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_errors_and_warnings_pickle():
    error = pickle.loads(pickle.dumps(cuda_events.Error("text", 35)))
    warning = pickle.loads(pickle.dumps(cuda_events.MeasureWarning("text", "drift")))
    assert (str(error), error.status, str(warning), warning.kind) == ("text", 35, "text", "drift")
