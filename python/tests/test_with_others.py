"""With CuPy, cuda.core and JAX."""

import driver
import pytest
from expected import spin_us

from cuda_events import MeasureWarning, compare, measure, sync_for


@pytest.mark.parametrize("graph_runs", [0, 10])
def test_cupy_alone_is_timed_on_its_own_stream(cupy, python, graph_runs):
    python(f"""
        import sys, warnings, cuda_events, cupy
        warnings.simplefilter("error", DeprecationWarning)
        x, side = cupy.ones(2**24, "f"), cupy.cuda.Stream(non_blocking=True)
        def time(**options):
            result = cuda_events.measure(lambda: x * 2 + 1, graph_runs={graph_runs}, **options)
            assert not result.disqualified, str(result)
            return result.median_us
        times = [time(), time(stream=side), time(stream=side.ptr)]
        with side:
            times += [time(), time(stream=cupy.cuda.Stream.null)]
            assert cuda_events.current_stream() == side.ptr
        assert 20 < min(times) and max(times) < 1.1 * min(times), times
        assert "torch" not in sys.modules
    """)


@pytest.mark.parametrize("graph_runs", [0, 10])
def test_cupy_and_pytorch_share_a_comparison(torch, cupy, graph_runs):
    tensor, array = torch.ones(2**24, device="cuda"), cupy.ones(2**24, "f")
    with cupy.cuda.Stream(non_blocking=True):
        result = compare(lambda: tensor + 1, lambda: array + 1, graph_runs=graph_runs)
    assert not result.baseline.disqualified and not result.candidate.disqualified
    assert 0.3 < result.speedup < 3


def test_a_download_in_a_body_is_named(cupy):
    array = cupy.ones(1024)
    with pytest.warns(MeasureWarning, match=r"no_gate: .*\.get\(\)"):
        measure(lambda: array.sum().get(), max_time=0.1)


def test_only_cupys_events_and_streams_pass_for_those(cupy):
    stream, event = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Event()
    with driver.stalled(stream.ptr):
        event.record(stream)
        assert not sync_for(event, 0.01)
    assert sync_for(event, 5)
    for wrong in (event, cupy.ones(4), cupy.ones(4).data):
        with pytest.raises(TypeError, match="stream"):
            measure(print, stream=wrong)
    for wrong in (stream, cupy.ones(4).data):
        with pytest.raises(TypeError, match="event"):
            sync_for(wrong, 1)


def test_cuda_core_gives_streams_and_events(gpu, stream):
    device = pytest.importorskip("cuda.core").Device()
    device.set_current()
    own = device.create_stream()
    assert measure(lambda: driver.spin(20, int(own.handle)), stream=own).median_us == spin_us(20)
    with driver.stalled(int(own.handle)):
        event = own.record()
        assert not sync_for(event, 0.01)
    assert sync_for(event, 5)
    with pytest.raises(TypeError, match="event"):
        sync_for(own, 1)


def test_jax_is_named_whether_its_work_is_short_long_or_awaited(gpu, python):
    done = python(
        """
        import importlib.util, sys, warnings, cuda_events
        if not importlib.util.find_spec("jax"):
            sys.exit(print("missing"))
        import jax
        product = jax.jit(lambda x: x @ x)
        for size in (16, 4096):
            x = jax.numpy.ones((size, size))
            for body in (lambda: product(x), lambda: product(x).block_until_ready(), lambda: [product(x)].clear()):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    result = cuda_events.measure(body, max_time=0.2)
                assert result.disqualified and any("JAX" in str(each.message) for each in caught), str(result)
        """,
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    if done.stdout == "missing\n":
        pytest.skip("it needs JAX")
