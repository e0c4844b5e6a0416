"""Races in PyTorch, Triton and CuPy programs, each with its mended twin. corpus_harness.py gives the usage."""

import tempfile

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, SkippedError, pair

if not LISTING:
    import numpy
    import torch
    from corpus.pytorch_support import LARGE, MIDDLE, SIZE, filled, holds, main, side


@pair(READ_AFTER_WRITE)
def torch_side_reads_early(mended):
    x, y = filled(0), filled(0)
    x.fill_(1)  # race: torch_side_reads_early
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_side_reads_early
    return holds(y, -1)


@pair(READ_AFTER_WRITE)
def torch_main_reads_early(mended):
    x, y = filled(0), filled(0)
    with torch.cuda.stream(side):
        x.fill_(1)  # race: torch_main_reads_early
    if mended:
        main.wait_stream(side)
    torch.neg(x, out=y)  # race: torch_main_reads_early
    return holds(y, -1)


@pair(READ_AFTER_WRITE)
def torch_record_too_early(mended):
    x, y = filled(0), filled(0)
    ready = main.record_event()
    x.fill_(1)  # race: torch_record_too_early
    if mended:
        ready.record(main)
    side.wait_event(ready)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_record_too_early
    return holds(y, -1)


@pair(WRITE_AFTER_READ)
def torch_record_stream(mended):
    """The allocator hands the block of x to z while the side stream still reads it."""
    y = filled(0)
    x = filled(1)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_record_stream
    if mended:
        x.record_stream(side)
    del x
    z = torch.full((SIZE,), 2.0, device="cuda")  # race: torch_record_stream
    return holds(y, -1) and holds(z, 2)


@pair(WRITE_AFTER_WRITE)
def torch_overlapping_views(mended):
    x = filled(0)
    end = SIZE // 2 if mended else SIZE // 2 + 1
    x[:end].fill_(1)  # race: torch_overlapping_views
    with torch.cuda.stream(side):
        x[SIZE // 2 :].fill_(1)  # race: torch_overlapping_views
    return holds(x, 1)


@pair(WRITE_AFTER_WRITE)
def torch_columns(mended):
    x = filled(0, (32, 32))
    odd_columns = x[:, 1::2]
    rest = x[:, ::2] if mended else x[:, ::3]
    odd_columns.fill_(1)  # race: torch_columns
    with torch.cuda.stream(side):
        rest.fill_(1)  # race: torch_columns
    return holds(x, 1)


@pair(WRITE_AFTER_READ)
def torch_prefetch(mended):
    """The next batch is uploaded into the buffer that the current step reads."""
    batch, y = filled(1), filled(0)
    next_batch = torch.full((SIZE,), 2.0).pin_memory()
    torch.neg(batch, out=y)  # race: torch_prefetch
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        batch.copy_(next_batch, non_blocking=True)  # race: torch_prefetch
    return holds(y, -1) and holds(batch, 2)


@pair(READ_AFTER_WRITE)
def torch_download_read_early(mended):
    x = filled(1, (LARGE,))
    host = torch.zeros(LARGE).pin_memory()
    array = host.numpy()
    host.copy_(x, non_blocking=True)  # race: torch_download_read_early
    if mended:
        main.synchronize()
    seen = array[MIDDLE]  # race: torch_download_read_early
    torch.cuda.synchronize()
    return seen == 1


@pair(READ_AFTER_WRITE)
def torch_loss_read_early(mended):
    loss = filled(1, (1,))
    host = loss.to("cpu", non_blocking=True)  # race: torch_loss_read_early
    if mended:
        main.synchronize()
    seen = host.item()  # race: torch_loss_read_early
    torch.cuda.synchronize()
    return seen == 1


@pair(READ_AFTER_WRITE)
def torch_counts_read_early(mended):
    counts = filled(1, (8,), torch.int64)
    host = counts.to("cpu", non_blocking=True)  # race: torch_counts_read_early
    if mended:
        main.synchronize()
    seen = host.tolist()  # race: torch_counts_read_early
    torch.cuda.synchronize()
    return seen == [1] * 8


@pair(READ_AFTER_WRITE)
def torch_saved_early(mended):
    x = filled(1, (LARGE,))
    with tempfile.TemporaryDirectory() as folder:
        host = x.to("cpu", non_blocking=True)  # race: torch_saved_early
        if mended:
            main.synchronize()
        numpy.save(f"{folder}/x.npy", host.numpy())  # race: torch_saved_early
        torch.cuda.synchronize()
        return numpy.load(f"{folder}/x.npy").sum() == LARGE


@pair(READ_AFTER_WRITE)
def torch_written_early(mended):
    """The early access is a system call, which must succeed."""
    x = filled(1, (LARGE,))
    with tempfile.TemporaryFile(buffering=0) as file:
        host = x.to("cpu", non_blocking=True)  # race: torch_written_early
        if mended:
            main.synchronize()
        written = file.write(host.numpy())  # race: torch_written_early
        assert written == host.nbytes
        torch.cuda.synchronize()
        file.seek(0)
        return file.read() == host.numpy().tobytes()


@pair(WRITE_AFTER_READ)
def torch_source_changed(mended):
    x = filled(0, (LARGE,))
    host = torch.ones(LARGE).pin_memory()
    array = host.numpy()
    x.copy_(host, non_blocking=True)  # race: torch_source_changed
    if mended:
        main.record_event().synchronize()
    array[MIDDLE] = 2  # race: torch_source_changed
    return holds(x, 1)


@pair(READ_AFTER_WRITE)
def torch_matmul_input(mended):
    a, b, c = (filled(value, (1024, 1024), torch.bfloat16) for value in (0, 1, 0))
    a.fill_(1)  # race: torch_matmul_input
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.mm(a, b, out=c)  # race: torch_matmul_input
    return holds(c, 1024)


@pair(READ_AFTER_WRITE)
def torch_matmul_output(mended):
    a, b, c, d = (filled(value, (1024, 1024), torch.bfloat16) for value in (1, 1, 0, 0))
    torch.mm(a, b, out=c)  # race: torch_matmul_output
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.neg(c, out=d)  # race: torch_matmul_output
    return holds(d, -1024)


@pair(READ_AFTER_WRITE)
def torch_convolution(mended):
    images, weights = filled(0, (2, 16, 16, 16)), filled(1, (16, 16, 3, 3))
    images.fill_(1)  # race: torch_convolution
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        features = torch.nn.functional.conv2d(images, weights)  # race: torch_convolution
    torch.cuda.synchronize()
    return holds(features.round(), 16 * 3 * 3)


@pair(READ_AFTER_WRITE)
def torch_convolution_output(mended):
    """On Hopper, cuDNN uses im2col tensor maps for this."""
    images, weights = (
        torch.ones(shape, device="cuda", dtype=torch.bfloat16).to(memory_format=torch.channels_last)
        for shape in ((32, 128, 56, 48), (256, 128, 3, 3))
    )
    torch.cuda.synchronize()
    features = torch.nn.functional.conv2d(images, weights, padding=1)  # race: torch_convolution_output
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        negated = -features  # race: torch_convolution_output
    torch.cuda.synchronize()
    return negated[0, 0, 1, 1].item() == -128 * 3 * 3


@pair(READ_AFTER_WRITE)
def torch_graph_replay(mended):
    x, y = filled(0), filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.fill_(1)  # race: torch_graph_replay
        torch.ones(SIZE, device="cuda")
    torch.cuda.synchronize()
    graph.replay()
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_graph_replay
    return holds(y, -1)


@pair(READ_AFTER_WRITE)
def triton_kernel(mended):
    from corpus import triton_kernels

    x, y = filled(0), filled(0)
    x.fill_(1)  # race: triton_kernel
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        triton_kernels.copy[(1,)](y, x, SIZE)  # race: triton_kernel
    return holds(y, 1)


@pair(READ_AFTER_WRITE)
def triton_descriptor(mended):
    """The kernel loads the left half of x. The twin writes the right half, without any wait."""
    if torch.cuda.get_device_capability()[0] < 9:
        raise SkippedError
    from corpus import triton_kernels
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, y = filled(1, (32, 64)), filled(0, (32, 32))
    source, target = (TensorDescriptor.from_tensor(tensor, [32, 32]) for tensor in (x, y))
    start = 32 if mended else 31
    x[:, start:].fill_(2)  # race: triton_descriptor
    with torch.cuda.stream(side):
        triton_kernels.copy_first_box[(1,)](target, source)  # race: triton_descriptor
    return holds(y, 1)


@pair(READ_AFTER_WRITE)
def cupy_raw_kernel(mended):
    """PyTorch writes a tensor that a CuPy kernel reads on a stream of its own."""
    import cupy

    code = 'extern "C" __global__ void raw_copy(float* to, const float* from) { to[threadIdx.x] = from[threadIdx.x]; }'
    kernel = cupy.RawKernel(code, "raw_copy")
    kernel.compile()
    stream = cupy.cuda.Stream(non_blocking=True)
    x, y = filled(0), filled(0)
    addresses = (cupy.uint64(y.data_ptr()), cupy.uint64(x.data_ptr()))
    x.fill_(1)  # race: cupy_raw_kernel
    if mended:
        main.synchronize()
    with stream:
        kernel((1,), (SIZE,), addresses)  # race: cupy_raw_kernel
    return holds(y, 1)


if __name__ == "__main__":
    corpus_harness.main()
