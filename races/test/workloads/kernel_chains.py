"""Chains of kernels that overlap by programmatic dependent launch, in which the checker must find nothing."""

import corpus_harness
from corpus_harness import LISTING, program
from workloads import host_waits

if not LISTING:
    import torch


def eager_and_replayed(forward):
    """Yields the result of an eager call, and then of two replays of its capture."""
    yield forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = forward()
    for _ in range(2):
        graph.replay()
        yield result


@program(alone=True)
def triton_pdl_pipeline():
    """Each layer loads its bias before its wait. The allocator hands a layer the block that the one before read."""
    from corpus.pytorch_support import require_dependent_launch
    from corpus.triton_kernels import add_around_wait, wait_and_normalize

    require_dependent_launch()
    torch.manual_seed(0)
    rows, width = 256, 512
    inputs, biases = torch.randn(rows, width), torch.randn(6, rows, width)
    expected = inputs
    for bias in biases:
        expected = torch.nn.functional.rms_norm(expected + bias, (width,))
    inputs, biases = inputs.cuda(), biases.cuda()

    def forward():
        x = inputs
        for bias in biases:
            biased = torch.empty_like(inputs)
            add_around_wait[(rows,)](biased, bias, x, width, launch_pdl=True)
            x = torch.empty_like(inputs)
            wait_and_normalize[(rows,)](x, biased, width, launch_pdl=True)
        return x

    for result in eager_and_replayed(forward):
        torch.testing.assert_close(result.cpu(), expected, rtol=1e-3, atol=1e-3)


@program(alone=True)
def torch_bf16_gemm_chain():
    """cuBLAS chooses other kernels for each batch size. The weights are permutations, so the products are exact."""
    torch.manual_seed(0)
    width = 2048
    orders = [torch.randperm(width) for _ in range(4)]
    weights = [torch.eye(width, dtype=torch.bfloat16)[order].cuda() for order in orders]
    bias = torch.ones(width, dtype=torch.bfloat16, device="cuda")

    def check(batch_size):
        expected = torch.randint(-8, 8, (batch_size, width)).bfloat16()
        inputs = expected.cuda()
        for order in orders:
            expected = expected[:, order][:, order] + 1

        def forward():
            x = inputs
            for weight in weights:
                x = torch.nn.functional.linear(x @ weight.T, weight, bias)
            return x

        for result in eager_and_replayed(forward):
            assert torch.equal(result.cpu(), expected)

    for batch_size in (1, 16, 512):
        check(batch_size)


if __name__ == "__main__":
    host_waits.skip_if_asked()
    corpus_harness.main()
