"""Races with collectives, on two ranks. Each collective is run with a missing wait before it, and with one after it."""

import ctypes
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, WRITE_AFTER_READ, pair, pause

if not LISTING:
    import torch
    import torch.distributed as dist
    from corpus.pytorch_support import SIZE, filled, holds, main, side


@pair(READ_AFTER_WRITE, paused=True)
def torch_nccl_late_use(mended):
    """The watchdog queries the collective's event during the pause."""
    x, y = filled(1), filled(0)
    work = dist.all_reduce(x, async_op=True)  # race: torch_nccl_late_use
    pause()
    if mended:
        work.wait()
    torch.neg(x, out=y)  # race: torch_nccl_late_use
    work.wait()
    return holds(y, -2)


@pair(WRITE_AFTER_READ, paused=True)
def torch_nccl_record_stream(mended):
    """The collective that the watchdog queries follows the read of x, whose block the allocator hands to z."""
    gradients, y = filled(1), filled(0)
    x = filled(1)
    address = x.data_ptr()
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_nccl_record_stream
        work = dist.all_reduce(gradients, async_op=True)
    if mended:
        x.record_stream(side)
    del x
    pause()
    z = torch.full((SIZE,), 2.0, device="cuda")  # race: torch_nccl_record_stream
    work.wait()
    assert mended or z.data_ptr() == address, "the block was not reused"
    return holds(y, -1) and holds(z, 2) and holds(gradients, 2)


@contextmanager
def torch_nccl_before(mended, buffer):
    """Writes the buffer on another stream. The body starts a collective, and appends what to wait for."""
    with torch.cuda.stream(side):
        buffer.fill_(dist.get_rank() + 1)  # race: torch_nccl_before
    if mended:
        main.wait_stream(side)
    yield (works := [])
    for work in works:
        work.wait()


@contextmanager
def torch_nccl_after(mended, buffer):
    """Reads and writes the buffer once the body has started a collective."""
    yield (works := [])
    if mended:
        for work in works:
            work.wait()
    buffer.abs_()  # race: torch_nccl_after


def before_and_after(collective):
    """Registers two pairs. The collective gets one of the two context managers above, with `mended` bound."""
    for use in (torch_nccl_before, torch_nccl_after):
        register = pair(READ_AFTER_WRITE, name=f"{use.__name__}-{collective.__name__}")
        register(lambda mended, use=use: collective(partial(use, mended)))
    return collective


def own_values(parts=1):
    """Ones on rank 0, and twos on rank 1."""
    return filled(dist.get_rank() + 1, (parts * SIZE,))


@before_and_after
def all_reduce(use):
    x = own_values()
    with use(x) as works:
        works.append(dist.all_reduce(x, async_op=True))  # race: all_reduce
    return holds(x, 3)


@before_and_after
def all_gather(use):
    x = own_values(3)
    source, target = x[:SIZE], x[SIZE:]
    with use(x) as works:
        works.append(dist.all_gather_into_tensor(target, source, async_op=True))  # race: all_gather
    return holds(target[:SIZE], 1) and holds(target[SIZE:], 2)


@before_and_after
def reduce_scatter(use):
    x = own_values(3)
    target, source = x[:SIZE], x[SIZE:]
    with use(x) as works:
        works.append(dist.reduce_scatter_tensor(target, source, async_op=True))  # race: reduce_scatter
    return holds(target, 3)


@before_and_after
def broadcast(use):
    x = own_values()
    with use(x) as works:
        works.append(dist.broadcast(x, src=0, async_op=True))  # race: broadcast
    return holds(x, 1)


@before_and_after
def send_and_receive(use):
    x = own_values()
    with use(x) as works:
        if dist.get_rank() == 0:
            works.append(dist.isend(x, dst=1))  # race: send_and_receive
        else:
            works.append(dist.irecv(x, src=0))  # race: send_and_receive
    return holds(x, 1)


@before_and_after
def grouped(use):
    x, peer = own_values(2), 1 - dist.get_rank()
    exchange = [dist.P2POp(dist.isend, x[:SIZE], peer), dist.P2POp(dist.irecv, x[SIZE:], peer)]
    with use(x) as works:
        works.extend(dist.batch_isend_irecv(exchange))  # race: grouped
    return holds(x[SIZE:], peer + 1)


def allocate_with_nccl():
    """PyTorch offers ncclMemAlloc only on GPUs with multicast. The memory is never freed."""
    address = ctypes.c_void_p()
    assert ctypes.CDLL("libnccl.so.2").ncclMemAlloc(ctypes.byref(address), ctypes.c_size_t(4 * SIZE)) == 0
    interface = {"shape": (SIZE,), "typestr": "<f4", "data": (address.value, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")


@before_and_after
def in_nccl_memory(use):
    x = allocate_with_nccl().fill_(dist.get_rank() + 1)
    torch.cuda.synchronize()
    with use(x) as works:
        works.append(dist.all_reduce(x, async_op=True))  # race: in_nccl_memory
    return holds(x, 3)


@before_and_after
def captured(use):
    x, graph, replays = own_values(), torch.cuda.CUDAGraph(), torch.cuda.Stream(priority=-1)
    dist.all_reduce(filled(0))  # The first collective connects the ranks.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(x)  # race: captured
    torch.cuda.synchronize()
    with use(x) as works:
        replays.wait_stream(main)
        with torch.cuda.stream(replays):
            graph.replay()
        works.append(replays.record_event())
    return holds(x, 3)


if __name__ == "__main__":
    corpus_harness.main(two_ranks=True)
