"""Benchmarks as pytest tests. Run them with ``cuda-events bench -o results.jsonl -- pytest test_speed.py``."""

# [tests]
import pytest
import torch

import cuda_events


@pytest.mark.parametrize("rows", [1024, 8192, 65536])
def test_softmax(rows: int) -> None:
    x = torch.randn(rows, 1024, device="cuda")
    torch.testing.assert_close(x.softmax(dim=1), x.exp() / x.exp().sum(dim=1, keepdim=True))
    cuda_events.measure(lambda: x.softmax(dim=1), bytes=2 * x.nbytes)


def test_small_add() -> None:
    x = torch.randn(4096, device="cuda")
    torch.testing.assert_close(x + x, 2 * x)
    # A kernel this short is steady from one process to the next only in a graph.
    cuda_events.measure(lambda: x + x, graph_runs=100)
    # [/tests]
