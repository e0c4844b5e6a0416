"""What the PyTorch cases share. Importing it starts CUDA."""

import time

import torch
from corpus_harness import SkippedError

SIZE = 1024
# The host touches the middle of a buffer of many pages, where a change to an upload's source is seen at its line.
LARGE = 16 * SIZE
MIDDLE = LARGE // 2

# Made once, since PyTorch takes streams from a small pool, which NCCL's stream is in too.
main, side = torch.cuda.current_stream(), torch.cuda.Stream()


def filled(value, shape=(SIZE,), dtype=None):
    """A tensor on the GPU, with no work in flight."""
    tensor = torch.full(shape, float(value), dtype=dtype, device="cuda")
    torch.cuda.synchronize()
    return tensor


def holds(tensor, value):
    torch.cuda.synchronize()
    return bool((tensor.cpu() == value).all())


def require_dependent_launch():
    if torch.cuda.get_device_capability()[0] < 9:
        raise SkippedError


def paced_steps():
    """Yields 0 to 11, after pauses that let a library's polling find some work finished and some not."""
    for step, milliseconds in enumerate((0, 0, 0, 20, 20, 500, 0, 0, 20, 500, 0, 0)):
        time.sleep(milliseconds / 1000)
        yield step


STEP_SUM = sum(range(12))
