"""Correct programs on two ranks that never call work.wait()."""

import time

import corpus_harness
from corpus_harness import LISTING, program

if not LISTING:
    import torch
    import torch.distributed as dist
    from corpus.pytorch_support import SIZE, filled, holds, paced_steps


@program()
def torch_nccl_polled_work():
    for step in paced_steps():
        x = filled(step)
        work = dist.all_reduce(x, async_op=True)
        while not work.is_completed():
            time.sleep(0.001)
        assert holds(-x, -2 * step)


@program()
def torch_nccl_dropped_tensors():
    """PyTorch frees a collective's tensors once its watchdog has seen the end, and later steps reuse the blocks."""
    addresses = []
    for step in paced_steps():
        source = torch.full((SIZE,), float(step), device="cuda")
        target = torch.zeros(2 * SIZE, device="cuda")
        work = dist.all_gather_into_tensor(target, source, async_op=True)
        addresses += [source.data_ptr(), target.data_ptr()]
        del source, work
    assert holds(target, step)
    assert len(set(addresses)) < len(addresses), "no block was reused"


if __name__ == "__main__":
    corpus_harness.main(two_ranks=True)
