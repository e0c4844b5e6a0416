"""Builds extension.cpp, and checks its operators. The exit status is 77 without PyTorch or a GPU."""

import sys
from pathlib import Path

try:
    import torch
    import torch.utils.cpp_extension
except ImportError:
    print("skipped: PyTorch is not installed")
    sys.exit(77)

HERE = Path(__file__).resolve().parent
ops = torch.ops.cuda_events_example


def build() -> None:
    # [build]
    toolkit = Path(torch.utils.cpp_extension.CUDA_HOME) / "include"
    torch.utils.cpp_extension.load(
        name="cuda_events_example",
        sources=[str(HERE / "extension.cpp")],
        extra_include_paths=[str(HERE.parents[1] / "include")],
        extra_cflags=[f"-isystem{toolkit / 'cccl'}"],  # Where CUDA 13 keeps libcu++.
        with_cuda=True,
        is_python_module=False,
    )
    # [/build]


def check_measure() -> None:
    """measure agrees with PyTorch's own events, on a stream that is not the default one."""
    with torch.cuda.stream(torch.cuda.Stream()):
        matrix = torch.randn(2048, 2048, device="cuda")
        seconds = ops.matmul_seconds(matrix, matrix)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(100):
            matrix @ matrix
        end.record()
    end.synchronize()
    expected = start.elapsed_time(end) / 1000 / 100
    print(f"matmul: {seconds * 1e6:.1f} us by measure, {expected * 1e6:.1f} us by torch.cuda.Event")
    assert 0.5 * expected < seconds < 2 * expected


def check_wait() -> None:
    """A stream that waits for a torch.cuda.Event sees all the work before it."""
    producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
    matrix = torch.randn(4096, 4096, device="cuda")
    for value in (1, 2):  # The first round loads the kernels, which synchronises.
        flag = torch.zeros(1, device="cuda")
        written = torch.cuda.Event()
        ops.wait_for(written.cuda_event)  # Never recorded: nothing to wait for.
        torch.cuda.synchronize()
        with torch.cuda.stream(producer):
            for _ in range(20):
                matrix @ matrix
            flag.fill_(value)
            written.record()
        with torch.cuda.stream(consumer):
            ops.wait_for(written.cuda_event)
            assert flag.item() == value
    print("the consumer waited for the torch.cuda.Event")


def check_capture() -> None:
    """The pool and the stopwatch work inside torch.cuda.graph, which captures in global mode."""
    first, second = torch.ones(1024, device="cuda"), torch.ones(1024, device="cuda")
    ops.double_both(first, second)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ops.double_both(first, second)
    for _ in range(3):
        graph.replay()
    ops.double_both(first, second)
    assert first.eq(32).all() and second.eq(32).all()
    assert ops.regions() == (2, 1)
    print("the capture survived the pool and the stopwatch")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("skipped: PyTorch finds no GPU")
        sys.exit(77)
    build()
    check_measure()
    check_wait()
    check_capture()
