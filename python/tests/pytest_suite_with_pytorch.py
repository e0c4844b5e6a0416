"""A suite for the plugin to check on a GPU. A test's name says what must become of it."""

import ctypes
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import cuda_events

SIZE = 1 << 20
AT_IMPORT = torch.ones(SIZE, device="cuda")
MAIN = torch.cuda.current_stream()


def produced_aside():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        return torch.full((SIZE,), 2.0, device="cuda"), side


@pytest.fixture(scope="module")
def shared():
    return produced_aside()


@pytest.fixture
def own():
    return produced_aside()


@pytest.mark.parametrize("size", [10, 1000])
def test_races_with_its_fixture(own, size):
    own[0][:size].sum().item()


def test_clean_beside_a_shared_fixture(shared):
    assert (AT_IMPORT * 2).sum().item() == 2 * SIZE


def test_races_with_a_shared_fixture(shared):
    shared[0].sum().item()


def test_clean_with_a_wait(own):
    MAIN.wait_stream(own[1])
    assert own[0].sum().item() == 2 * SIZE


def test_races_and_leaves_work_behind():
    x = torch.zeros(SIZE, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)


def test_clean_in_the_memory_of_the_last():
    assert torch.zeros(SIZE, device="cuda").sum().item() == 0


def test_races_in_a_subprocess():
    source = "import torch; x = torch.ones(99, device='cuda'); torch.cuda.set_stream(torch.cuda.Stream()); x.add_(1)"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_clean_in_a_thread_and_backward():
    x, results = torch.ones(SIZE, device="cuda", requires_grad=True), []
    thread = threading.Thread(target=lambda: results.append(x * 3))
    thread.start()
    thread.join()
    results[0].sum().backward()
    assert x.grad.sum().item() == 3 * SIZE


def test_clean_in_a_graph():
    x, graph = torch.ones(SIZE, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    assert y.sum().item() == 2 * SIZE


def test_clean_beside_cupy():
    cupy = pytest.importorskip("cupy")
    assert cupy.asarray(torch.ones(SIZE, device="cuda")).sum().item() == SIZE


def clear_on_the_default_stream():
    x = torch.ones(SIZE, device="cuda")
    ctypes.CDLL("libcuda.so.1").cuMemsetD8Async(ctypes.c_uint64(x.data_ptr()), 0, ctypes.c_size_t(x.nbytes), None)
    return x.sum().item()


def test_exposed_extension():
    clear_on_the_default_stream()


@pytest.mark.cuda_default_stream
def test_clean_on_the_default_stream():
    assert clear_on_the_default_stream() == 0


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(1) as executor:
        yield executor


@pytest.mark.parametrize("_", [0, pytest.param(1, marks=pytest.mark.cuda_default_stream), 2])
def test_clean_with_a_lasting_thread(pool, _):
    x = torch.ones(SIZE, device="cuda")
    assert pool.submit(x.mul, 2).result().sum().item() == 2 * SIZE


@pytest.mark.parametrize("_", range(33))
def test_races_on_each_stream_of_the_pool(_):
    produced_aside()[0].sum().item()


def test_clean_timing():
    assert cuda_events.measure(lambda: AT_IMPORT * 2, max_samples=10).name.endswith("::test_clean_timing")
