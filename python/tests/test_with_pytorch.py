import re
import subprocess
import sys
import threading

import driver
import pytest

from cuda_events import MeasureWarning, Stopwatch, do_bench, measure, sync_for

CYCLES = 200_000


def sleep_us(result):
    """The time of torch.cuda._sleep(CYCLES) at the result's clock."""
    return pytest.approx(CYCLES / result.sm_clock_mhz, rel=0.05)


@pytest.mark.parametrize("how", ["default", "current", "passed", "handle", "legacy", "per_thread", "generic"])
def test_the_body_runs_on_the_timed_stream(torch, how):
    side = torch.cuda.Stream()
    given = {"passed": side, "handle": side.cuda_stream, "legacy": 0, "per_thread": 2}.get(how)
    given = torch.Stream("cuda") if how == "generic" else given
    with torch.cuda.stream(side if how in ("current", "legacy") else None):
        before = torch.cuda.current_stream()
        result = measure(lambda: torch.cuda._sleep(CYCLES), stream=given)
        assert torch.cuda.current_stream() == before
    assert result.median_us == sleep_us(result) and not result.disqualified


def test_a_passed_stream_sees_inputs_that_were_still_being_made(torch):
    flag, seen = torch.zeros(1, device="cuda"), torch.ones(1, device="cuda")
    measure(lambda: seen.mul_(1))  # Loading a kernel would wait for every stream.
    torch.ones(1, device="cuda").mul_(seen)
    torch.cuda._sleep(500_000_000)
    flag.fill_(1)
    measure(lambda: seen.mul_(flag), stream=torch.cuda.Stream())
    assert seen.item() == 1


@pytest.mark.parametrize("graph_runs", [1, 20])
def test_a_graph_may_allocate_draw_random_numbers_and_run_backward(torch, graph_runs):
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.1, device="cuda")
    x = torch.randn(128, 8, 256, device="cuda")

    def step():
        layer.zero_grad()
        layer(x).sum().backward()

    graphed = measure(step, graph_runs=graph_runs)
    assert not graphed.disqualified
    assert graphed.median_us == pytest.approx(measure(step).median_us, rel=0.3)
    assert torch.rand(8, device="cuda").sum().item() != torch.rand(8, device="cuda").sum().item()


def test_a_graph_gives_its_memory_back_and_spares_other_tensors(torch):
    x, kept, reserved = torch.ones(2**24, device="cuda"), [], []
    for _ in range(4):
        measure(lambda: (x + 1) * 2, graph_runs=10, max_time=0.05)
        kept.append(torch.full((16,), 7.0, device="cuda"))
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[0]
    assert all(each.eq(7).all() for each in kept) and x.eq(1).all()


def test_item_in_a_body_is_named(torch):
    x = torch.ones(1024, device="cuda")
    with pytest.warns(MeasureWarning, match=r"no_gate: .*\.item\(\)"):
        assert measure(lambda: x.sum().item(), max_time=0.1).has("no_gate")


def test_item_in_a_graph_is_an_error_that_leaves_pytorch_whole(torch):
    x = torch.ones(1024, device="cuda")
    with pytest.raises(RuntimeError, match="capture"):
        measure(lambda: torch.rand_like(x).sum().item(), graph_runs=4)
    assert torch.rand_like(x).sum().item() > 0
    assert not measure(lambda: torch.rand_like(x), graph_runs=4).disqualified


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_compilation_in_the_first_call_is_not_timed(torch, mode):
    x = torch.randn(2**22, device="cuda")
    compiled = torch.compile(lambda t: t.sin() * t + 1, mode=mode)
    first, second = measure(lambda: compiled(x)), measure(lambda: compiled(x))
    assert first.median_us == pytest.approx(second.median_us, rel=0.1) and first.median_us < 100
    assert not first.has("no_gate") and not first.disqualified


def test_a_side_stream_counts_only_if_it_is_joined(torch):
    side = torch.cuda.Stream()

    def fork():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(CYCLES)

    def fork_and_join():
        fork()
        torch.cuda.current_stream().wait_stream(side)

    with pytest.warns(MeasureWarning, match="unjoined_work"):
        assert measure(fork).disqualified
    joined = measure(fork_and_join)
    assert not joined.disqualified and joined.median_us > 0.95 * CYCLES / joined.sm_clock_mhz


@pytest.mark.parametrize("size", [2048, 4096])
@pytest.mark.parametrize("join", [lambda side: None, lambda side: side.synchronize(), "wait_stream"])
def test_a_side_stream_that_was_not_forked_is_named(torch, size, join):
    side, tiny = torch.cuda.Stream(), torch.ones(1, device="cuda")
    x = torch.randn(size, size, device="cuda", dtype=torch.float16)

    def body():
        with torch.cuda.stream(side):
            x @ x
        join(side) if callable(join) else torch.cuda.current_stream().wait_stream(side)
        tiny.add_(1)

    with pytest.warns(MeasureWarning, match="unjoined_work"):
        assert measure(body).disqualified


def test_work_on_the_cpu_is_no_work(torch):
    x = torch.ones(16)
    with pytest.warns(MeasureWarning, match="no_work: .*Are the tensors on this GPU"):
        assert measure(lambda: x + 1).disqualified


def test_do_bench_keeps_gradients_from_accumulating(torch):
    x = torch.ones(1024, device="cuda", requires_grad=True)
    y = (2 * x).sum()
    assert 0 < do_bench(lambda: y.backward(retain_graph=True), grad_to_none=[x]) < 0.1
    assert x.grad.eq(2).all()


def test_a_stopwatch_follows_the_current_stream_and_spares_a_capture(torch):
    watch, graph = Stopwatch(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()), watch.time("sleep"):
        torch.cuda._sleep(100 * CYCLES)
    with torch.cuda.graph(graph), watch.time("captured"):
        torch.cuda._sleep(CYCLES)
    graph.replay()
    watch.sync()
    assert watch.report().find("sleep").min_us > 5000 and watch.report().captured == 1


@pytest.mark.parametrize("generic", [False, True])
def test_sync_for_takes_an_event(torch, generic):
    event, stream = torch.Event("cuda") if generic else torch.cuda.Event(), torch.cuda.Stream()
    assert sync_for(event, 0)
    with driver.stalled(stream.cuda_stream):
        event.record(stream)
        assert not sync_for(event, 0.01)
    assert sync_for(event, seconds=5)
    for wrong in (stream, torch.ones(1, device="cuda")):
        with pytest.raises(TypeError, match="event"):
            sync_for(wrong, 1)
    with pytest.raises(TypeError, match="stream"):
        measure(print, stream=event)


def test_graphs_work_with_the_other_allocators(torch, python):
    for setting in ("backend:cudaMallocAsync", "expandable_segments:True"):
        program = """
            import cuda_events, torch
            x = torch.ones(2**22, device="cuda")
            result = cuda_events.measure(lambda: (x + 1) * 2, graph_runs=10)
            assert not result.disqualified and 5 < result.median_us < 100, str(result)
        """
        python(program, PYTORCH_CUDA_ALLOC_CONF=setting)


@pytest.mark.parametrize("example", ["time_kernels.py", "autotune.py", "training_loop.py"])
def test_the_examples_run(torch, example):
    path = driver.ROOT / "python/examples" / example
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert re.search(r"\d [um]s\b", done.stdout)


@pytest.mark.parametrize("own_stream", [False, True])
def test_another_threads_capture_stays_valid(torch, own_stream):
    x, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    x.add_(1)
    measure(lambda: torch.cuda._sleep(CYCLES))
    begun, measured = threading.Event(), threading.Event()

    def capture():
        with torch.cuda.graph(graph, stream=torch.cuda.Stream() if own_stream else None):
            x.add_(1)
            begun.set()
            measured.wait(60)

    thread = threading.Thread(target=capture)
    thread.start()
    try:
        assert begun.wait(60)
        result = measure(lambda: torch.cuda._sleep(CYCLES))
    finally:
        measured.set()
        thread.join()
    graph.replay()
    assert x.item() == 2 and result.unjoined_check_skipped and result.median_us == sleep_us(result)
