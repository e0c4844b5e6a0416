"""Correct PyTorch programs, in which the checker must find nothing. corpus_harness.py gives the usage."""

import multiprocessing
import subprocess
import sys

import corpus_harness
from corpus_harness import LISTING, program

if not LISTING:
    import torch


@program()
def torch_graph_with_dropout():
    x = torch.ones(1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = torch.nn.functional.dropout(x, 0.5)
    graph.replay()
    assert set(y.tolist()) == {0, 2}


@program()
def torch_fft():
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.fft.rfft2(torch.ones(96, 96, device="cuda"))[0, 0].real.round() == 96 * 96


@program(alone=True)
def torch_measure():
    import cuda_events

    x, y = torch.ones(1024, device="cuda"), torch.zeros(1024, device="cuda")
    result = cuda_events.measure(lambda: torch.neg(x, out=y), max_time=0.3)
    assert result.median_us > 0
    assert torch.equal(y, -x)


@program()
def torch_two_streams():
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    x = torch.zeros(1024, device="cuda")
    for _ in range(3):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            x += 1
        main.wait_stream(side)
        x *= 2
    assert (x == 14).all()


@program(alone=True)
def torch_two_children():
    command = [sys.executable, "-m", __spec__.name, "correct", "torch_two_streams"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [child.communicate()[0].strip() for child in children] == ["case torch_two_streams: ok"] * 2


@program(alone=True)
def torch_forked_worker():
    """The worker ends through _exit, which runs no exit handlers."""
    worker = multiprocessing.get_context("fork").Process(target=torch_two_streams)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


@program(alone=True)
def torch_terminated_pool():
    """SIGTERM ends the workers, which are idle by then."""
    pool = multiprocessing.get_context("fork").Pool(2)
    for result in [pool.apply_async(torch_two_streams) for _ in range(4)]:
        result.get()
    pool.terminate()
    pool.join()


if __name__ == "__main__":
    corpus_harness.main()
