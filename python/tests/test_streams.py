"""The choice of a stream, with stand-ins for the frameworks. The files test_with_*.py use the real ones."""

import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import driver
import pytest
from expected import spin_us

import cuda_events
from cuda_events import current_stream, measure


class Framework:
    """A current stream, behind the names that PyTorch and CuPy give it."""

    def __init__(self, handle, started=True):
        self.handle = handle
        self.events = []
        as_torch = {
            "is_initialized": lambda: started,
            "is_available": lambda: True,
            "current_device": lambda: 0,
            "current_stream": lambda: SimpleNamespace(cuda_stream=self.handle),
            "default_stream": lambda device: 0,
            "ExternalStream": lambda handle, device: handle,
            "stream": self.using,
            "empty_cache": lambda: self.events.append("empty_cache"),
            "is_current_stream_capturing": lambda: False,
            "CUDAGraph": lambda: SimpleNamespace(pool=int, capture_begin=self.begin, capture_end=self.end),
        }
        as_cupy = {
            "get_current_stream": lambda: SimpleNamespace(ptr=self.handle),
            "runtime": SimpleNamespace(getDevice=lambda: 0, CUDARuntimeError=OSError),
            "Device": nullcontext,
            "Stream": type("Stream", (), {"from_external": lambda other: self.using(other.__cuda_stream__()[1])}),
        }
        self.cuda = SimpleNamespace(**as_torch, **as_cupy)

    @contextmanager
    def using(self, handle):
        before, self.handle = self.handle, handle
        yield
        self.handle = before

    def begin(self, **_):
        driver.call("cuStreamBeginCapture", driver.c_void_p(self.handle), 1)
        self.events.append("begin")

    def end(self):
        graph = driver.c_void_p()
        driver.call("cuStreamEndCapture", driver.c_void_p(self.handle), driver.byref(graph))
        driver.call("cuGraphDestroy", graph)
        self.events.append("end")

    def spin(self):
        driver.spin(20, self.handle)


@pytest.fixture
def install(monkeypatch, stream):
    for name in ("torch", "cupy", "jax"):
        monkeypatch.delitem(sys.modules, name, raising=False)

    def install(name, **settings):
        monkeypatch.setitem(sys.modules, name, Framework(driver.new_stream(), **settings))
        return sys.modules[name]

    return install


@pytest.mark.parametrize(
    "wrap",
    [
        int,
        lambda handle: SimpleNamespace(__cuda_stream__=lambda: (0, handle)),
        lambda handle: SimpleNamespace(cuda_stream=handle),
        lambda handle: SimpleNamespace(ptr=handle),
    ],
)
def test_a_stream_is_anything_with_a_handle(quick, wrap):
    handle = quick.pop("stream")
    assert measure(lambda: driver.spin(20, handle), stream=wrap(handle), **quick).median_us == spin_us(20)


def test_the_default_is_pytorch_then_cupy_then_the_legacy_stream(install):
    assert current_stream() == 0
    install("torch", started=False)
    assert current_stream() == 0
    cupy = install("cupy")
    assert current_stream() == cupy.handle
    torch = install("torch")
    assert current_stream() == torch.handle


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("graph_runs", [0, 3])
def test_both_frameworks_launch_on_the_timed_stream_and_get_their_own_back(install, quick, given, graph_runs):
    torch, cupy = install("torch"), install("cupy")
    before = torch.handle, cupy.handle
    options = {**quick, "stream": quick["stream"] if given else None, "graph_runs": graph_runs}
    result = cuda_events.compare(torch.spin, cupy.spin, **options)
    assert (result.baseline.median_us, result.candidate.median_us) == (spin_us(20), spin_us(20))
    assert (torch.handle, cupy.handle) == before


def test_pytorch_ends_each_capture_that_it_begins_even_if_the_body_ruins_it(install, quick):
    torch = install("torch")
    with pytest.raises(cuda_events.Error, match="capture"):
        measure(lambda: driver.synchronize(torch.handle), graph_runs=2, check_unjoined=False, **quick)
    assert torch.events == ["empty_cache", "begin", "end", "empty_cache"]


def test_a_region_follows_cupy_while_pytorch_is_on_the_legacy_stream(install):
    torch, cupy, watch = install("torch"), install("cupy"), cuda_events.Stopwatch()
    torch.handle = 0
    with driver.stalled(cupy.handle), watch.time("work"):
        driver.spin(5000, cupy.handle)
    watch.sync()
    assert watch.report().find("work").min_us == pytest.approx(5000, rel=0.01)


def test_a_default_stream_is_that_of_its_own_device(install, quick, simulated):
    devices = set()

    def body():
        device = driver.ctypes.c_int()
        driver.call("cuCtxGetDevice", driver.byref(device))
        devices.add(device.value)

    with pytest.warns(cuda_events.MeasureWarning, match="no_work"):
        measure(body, **{**quick, "stream": SimpleNamespace(cuda_stream=0, device_index=1)})
    assert devices == {1}
    body()
    assert devices == {0, 1}


def test_a_body_that_returns_an_array_of_jax_is_disqualified(install, quick, monkeypatch):
    array = type("Array", (), {"devices": lambda _: [SimpleNamespace(platform="gpu")]})
    tree_util = SimpleNamespace(tree_leaves=lambda value: [value])
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(Array=array, tree_util=tree_util))
    with pytest.warns(cuda_events.MeasureWarning, match="unjoined_work: .*JAX"):
        assert measure(lambda: driver.spin(20) or array(), **quick).disqualified
    assert not measure(driver.spinning(20), **quick).disqualified
