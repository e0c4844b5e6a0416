"""Triton kernels on pinned memory, and with programmatic dependent launch. corpus_harness.py gives the usage."""

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, WRITE_AFTER_READ, pair

if not LISTING:
    import torch
    from corpus.pytorch_support import LARGE, MIDDLE, SIZE, filled, holds, main, require_dependent_launch
    from corpus.triton_kernels import add_around_wait, copy, trigger_and_copy, wait_and_normalize


@pair(READ_AFTER_WRITE)
def triton_pinned_output(mended):
    x, host = filled(1), torch.zeros(SIZE).pin_memory()
    copy[(1,)](host, x, SIZE)  # race: triton_pinned_output
    if mended:
        main.synchronize()
    seen = host[5].item()  # race: triton_pinned_output
    torch.cuda.synchronize()
    return seen == 1


@pair(WRITE_AFTER_READ)
def triton_pinned_input(mended):
    y, host = filled(0), torch.ones(LARGE).pin_memory()
    array = host.numpy()
    copy[(1,)](y, host[MIDDLE:], SIZE)  # race: triton_pinned_input
    if mended:
        main.synchronize()
    array[MIDDLE + 5] = 2  # race: triton_pinned_input
    return holds(y, 1)


@pair(READ_AFTER_WRITE)
def triton_pdl_wait_missing(mended):
    require_dependent_launch()
    ones, x, y = filled(1), filled(-1), filled(0)
    consumer = wait_and_normalize if mended else copy
    # The twin does not compile the racy kernel, which would otherwise be loaded between the two launches.
    consumer[(1,)](y, x, SIZE, launch_pdl=True)
    torch.cuda.synchronize()
    trigger_and_copy[(1,)](x, ones, SIZE)  # race: triton_pdl_wait_missing
    consumer[(1,)](y, x, SIZE, launch_pdl=True)  # race: triton_pdl_wait_missing
    return holds(y.round(), 1)


@pair(READ_AFTER_WRITE)
def triton_pdl_load_early(mended):
    """The twin loads the weights before the wait, and the racy variant its predecessor's output."""
    require_dependent_launch()
    ones, x, weights, y = (filled(value, (64, SIZE)) for value in (1, 0, 2, 0))
    early, late = (weights, x) if mended else (x, weights)
    trigger_and_copy[(64,)](x, ones, SIZE)  # race: triton_pdl_load_early
    add_around_wait[(64,)](y, early, late, SIZE, launch_pdl=True)  # race: triton_pdl_load_early
    return holds(y, 3)


if __name__ == "__main__":
    corpus_harness.main()
