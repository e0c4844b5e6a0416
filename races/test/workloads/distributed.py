"""Data-parallel training on two ranks, in which the checker must find nothing."""

import copy

import corpus_harness
from corpus_harness import LISTING, program
from workloads import host_waits

if not LISTING:
    import torch
    import torch.distributed as dist


def trained(model, batches):
    """Returns the trained model's output for a fixed input."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    for batch in batches:
        (model(batch) - 1).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return model(torch.ones_like(batches[0][:1])).cpu()


def compare_with_cpu(parallelise):
    """Each rank trains on half of each batch, which must give the model that the whole batches give."""
    torch.manual_seed(0)
    layers = [torch.nn.Sequential(torch.nn.Linear(128, 128), torch.nn.Tanh()) for _ in range(3)]
    model, batches = torch.nn.Sequential(*layers), torch.randn(3, 32, 128)
    expected = trained(copy.deepcopy(model), batches)
    own_halves = batches.chunk(2, dim=1)[dist.get_rank()].contiguous().cuda()
    torch.testing.assert_close(trained(parallelise(model), own_halves), expected, rtol=1e-2, atol=1e-3)


@program(alone=True)
def torch_fsdp_with_offload():
    from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard

    def shard(model):
        for module in (*model, model):
            fully_shard(module, offload_policy=CPUOffloadPolicy())
        return model

    compare_with_cpu(shard)


@program(alone=True)
def torch_ddp():
    """The buckets are small, so that their collectives overlap the backward pass."""
    compare_with_cpu(lambda model: torch.nn.parallel.DistributedDataParallel(model.cuda(), bucket_cap_mb=0.05))


if __name__ == "__main__":
    host_waits.skip_if_asked()
    corpus_harness.main(two_ranks=True)
