"""Correct programs whose order rests on a query: the program's own, or that of an allocator which reuses a block."""

import queue
import threading
import time

import corpus_harness
from corpus_harness import LISTING, program

if not LISTING:
    import torch
    from corpus.pytorch_support import LARGE, SIZE, STEP_SUM, filled, holds, main, paced_steps, side


def poll(awaited):
    while not awaited.query():
        time.sleep(0.001)


def use_after(wait):
    """The side stream writes a tensor and downloads it. After `wait`, the main stream and the host read those."""
    x, y = filled(0), filled(0)
    for step in range(1, 4):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            x.fill_(step)
            host = x.to("cpu", non_blocking=True)
        wait(side.record_event())
        torch.neg(x, out=y)
        assert host[0].item() == step
    assert holds(y, -3)


@program()
def torch_polled_event():
    use_after(poll)


@program()
def torch_polled_stream():
    use_after(lambda _: poll(side))


@program()
def torch_worker_hands_over():
    def on_worker(wait, event):
        finished = queue.Queue()
        threading.Thread(target=lambda: finished.put(wait(event))).start()
        finished.get(timeout=30)

    use_after(lambda event: on_worker(torch.cuda.Event.synchronize, event))
    use_after(lambda event: on_worker(poll, event))


def assert_reuse(addresses):
    assert len(set(addresses)) < len(addresses), "no block was reused"


@program()
def torch_reused_device_blocks():
    """The sizes differ, so that blocks are split and merged."""
    total, addresses = filled(0), []
    for step in paced_steps():
        x = torch.full((1 + step % 2, SIZE), float(step), device="cuda")
        side.wait_stream(main)
        with torch.cuda.stream(side):
            total += x[-1]
        x.record_stream(side)
        addresses.append(x.data_ptr())
        del x
    assert holds(total, STEP_SUM)
    assert_reuse(addresses)


@program()
def torch_reused_upload_blocks():
    totals, addresses = [filled(0, (size,)) for size in (1, LARGE)], []
    for step in paced_steps():
        for total in totals:
            host = torch.full(total.shape, float(step)).pin_memory()
            total.add_(host.cuda(non_blocking=True))
            addresses.append(host.data_ptr())
            del host
    assert all(holds(total, STEP_SUM) for total in totals)
    assert_reuse(addresses)


@program()
def torch_reused_download_blocks():
    """Nothing reads the downloads. Their blocks go to downloads on the other stream, and to the host."""
    sources, addresses = [filled(1, (size,)) for size in (1, LARGE)], []
    for step in paced_steps():
        for source in sources:
            if step % 3 == 2:
                assert torch.empty(source.shape, pin_memory=True).fill_(step)[-1].item() == step
            with torch.cuda.stream(side if step % 2 else main):
                addresses.append(source.to("cpu", non_blocking=True).data_ptr())
    side.synchronize()  # The sources are about to be freed.
    assert_reuse(addresses)


@program(alone=True)
def torch_reused_loader_blocks():
    """The loader's thread queries the events of the main thread's uploads, and fills their blocks again."""
    rows = torch.arange(12.0)[:, None].repeat(1, LARGE)
    loader = torch.utils.data.DataLoader(rows, num_workers=1, pin_memory=True)
    total, addresses = filled(0, (1, LARGE)), []
    for _, batch in zip(paced_steps(), loader, strict=True):
        total += batch.cuda(non_blocking=True)
        addresses.append(batch.data_ptr())
    assert holds(total, STEP_SUM)
    assert_reuse(addresses)


if __name__ == "__main__":
    corpus_harness.main()
