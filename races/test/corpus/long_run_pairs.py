"""PyTorch races that appear only after hundreds of steps. corpus_harness.py gives the usage."""

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, pair

if not LISTING:
    import torch
    from corpus.pytorch_support import SIZE, filled, holds, main, side

STEPS, LATE = 300, 277


@pair(READ_AFTER_WRITE)
def torch_late_wait_with_new_shapes(mended):
    weights, total = filled(1, (64, 64), torch.bfloat16), filled(0, (1,), torch.bfloat16)
    for step in range(STEPS):
        inputs = torch.ones(step + 8, 64, dtype=torch.bfloat16, device="cuda")
        product = inputs @ weights  # race: torch_late_wait_with_new_shapes
        if mended or step != LATE:
            side.wait_stream(main)
        with torch.cuda.stream(side):
            torch.neg(product[3, 3:4], out=total)  # race: torch_late_wait_with_new_shapes
        main.wait_stream(side)
    return holds(total, -64)


@pair(READ_AFTER_WRITE)
def torch_first_checkpoint(mended):
    """The step size differs in every launch, and no other stream has used the weights before."""
    weights, gradients, saved = [filled(0), filled(0)], [filled(0), filled(0)], filled(1, (10,))
    for step in range(STEPS):
        torch._foreach_add_(weights, gradients, alpha=1 / (step + 1))  # race: torch_first_checkpoint
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        saved.copy_(weights[1][100:110])  # race: torch_first_checkpoint
    return holds(saved, 0)


@pair(WRITE_AFTER_READ)
def torch_late_upload_over_indices(mended):
    table, indices = filled(1, (SIZE, 32)), filled(0, (64,), torch.int64)
    batches = torch.randint(SIZE, (STEPS, 64)).pin_memory()
    for step in range(STEPS):
        if mended or step != LATE:
            side.wait_stream(main)
        with torch.cuda.stream(side):
            indices.copy_(batches[step], non_blocking=True)  # race: torch_late_upload_over_indices
        main.wait_stream(side)
        rows = torch.nn.functional.embedding(indices, table)  # race: torch_late_upload_over_indices
    return holds(rows, 1)


@pair(WRITE_AFTER_READ)
def torch_late_overwrite_of_many_indices(mended):
    """The lookup is too large to stay marked, and only its table's rows depend on the indices."""
    table, indices = filled(1, (1024, 1024)), filled(0, (8192,), torch.int64)
    for step in range(STEPS):
        if mended or step != LATE:
            side.wait_stream(main)
        with torch.cuda.stream(side):
            indices[:100].fill_(step)  # race: torch_late_overwrite_of_many_indices
        main.wait_stream(side)
        rows = torch.nn.functional.embedding(indices, table)  # race: torch_late_overwrite_of_many_indices
    return holds(rows, 1)


@pair(WRITE_AFTER_WRITE)
def torch_indices_collide_late(mended):
    x, indices = filled(0), torch.arange(16, device="cuda")
    for step in range(STEPS):
        moved = indices + (SIZE // 2 if step == LATE and not mended else 0)
        x.scatter_(0, moved, 1.0)  # race: torch_indices_collide_late
        with torch.cuda.stream(side):
            x[SIZE // 2 :].fill_(2)  # race: torch_indices_collide_late
        torch.cuda.synchronize()
    return holds(x[SIZE // 2 :], 2)


@pair(WRITE_AFTER_WRITE)
def torch_indices_move_at_first_meeting(mended):
    x, indices = filled(0), torch.arange(16, device="cuda")
    for step in range(STEPS):
        torch.cuda.synchronize()
        moved = indices + (SIZE // 2 if step == STEPS - 1 and not mended else 0)
        x.scatter_(0, moved, 1.0)  # race: torch_indices_move_at_first_meeting
    with torch.cuda.stream(side):
        x[SIZE // 2 :].fill_(2)  # race: torch_indices_move_at_first_meeting
    return holds(x[SIZE // 2 :], 2)


if __name__ == "__main__":
    corpus_harness.main()
