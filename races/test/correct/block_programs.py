"""Correct uses of blocks that PyTorch's allocator has taken back. corpus_harness.py gives the usage."""

import copy

import corpus_harness
from corpus_harness import ALL_ALLOCATORS, CACHING_ALLOCATORS, LISTING, program

if not LISTING:
    import torch
    from corpus.pytorch_support import SIZE, filled, holds, main, side


@program(allocators=ALL_ALLOCATORS)
def torch_blocks_own_pool():
    """The temporaries are freed during the capture, and the graph goes on using their blocks."""
    x = filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ((x + 1) * 2 + 1) * 2
    torch.cuda.synchronize()
    for step in range(3):
        x.fill_(step)
        other = torch.full((SIZE,), 7.0, device="cuda")
        graph.replay()
        assert holds(y, 4 * step + 6)
        assert holds(other, 7)


@program(allocators=CACHING_ALLOCATORS)
def torch_blocks_shared_pool():
    """As in a serving engine, there is a graph for each batch size, and all have their temporaries in one pool.

    A graph's last temporary is freed only after its capture, and the next capture then gets the block.
    """
    x, y = filled(0), filled(0)
    pool = torch.cuda.graph_pool_handle()
    graphs = {size: torch.cuda.CUDAGraph() for size in (SIZE, SIZE // 2, SIZE // 4)}
    for size, graph in graphs.items():
        with torch.cuda.graph(graph, pool=pool):
            hidden = (x[:size] + 1) * 2
            torch.neg(hidden, out=y[:size])
        del hidden
    torch.cuda.synchronize()
    for step, size in enumerate([*graphs, *reversed(graphs)]):
        x.fill_(step)
        graphs[size].replay()
        assert holds(y[:size], -2 * (step + 1))


@program(allocators=ALL_ALLOCATORS)
def torch_blocks_freed_after_replay():
    """The free is in the stream's order after the last replay, which may still be running."""
    x, y = filled(1), filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.neg(x, out=y)
    torch.cuda.synchronize()
    graph.replay()
    del x
    other = torch.full((SIZE,), 7.0, device="cuda")
    assert holds(y, -1)
    assert holds(other, 7)


@program(allocators=CACHING_ALLOCATORS)
def torch_blocks_wait_after_free():
    """Only the main stream can reuse the block, and it waits first. With cudaMallocAsync the wait would be too late."""
    x, y = filled(1), filled(0)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)
    del x
    main.wait_stream(side)
    other = torch.full((SIZE,), 7.0, device="cuda")
    assert holds(y, -1)
    assert holds(other, 7)


@program(allocators=CACHING_ALLOCATORS)
def torch_blocks_graphed_callables():
    """The forward and the backward graph share a pool, in which the saved activations are freed and reused."""
    torch.manual_seed(0)
    eager = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 8)).cuda()
    batches = torch.randn(4, 16, 32, device="cuda")
    graphed = torch.cuda.make_graphed_callables(copy.deepcopy(eager), (batches[0].clone(),))
    torch.cuda.synchronize()
    for model in (eager, graphed):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in batches:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    torch.cuda.synchronize()
    torch.testing.assert_close(graphed.state_dict(), eager.state_dict(), rtol=1e-3, atol=1e-3)


@program(allocators=CACHING_ALLOCATORS[:1])
def torch_blocks_made_in_pool():
    """The buffer comes from the graph's pool before the capture, and is then held only by its address."""
    x, y, pool = filled(1), filled(0), torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        buffer = torch.empty(SIZE, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool.id):
        torch.neg(x, out=buffer)
        y.copy_(buffer)
    del buffer
    graph.replay()
    assert holds(y, -1)
    del graph


@program(alone=True)
def torch_blocks_compiled_static_input():
    """torch.compile replays a graph for a new tensor that has the old one's address, as for generate's static cache."""
    compiled, x = torch.compile(lambda cache, x: (cache * x).sum(), mode="reduce-overhead"), filled(1)
    for step in range(3):
        cache = filled(step)
        torch._dynamo.mark_static_address(cache, guard=False)
        for _ in range(3):
            assert compiled(cache, x).item() == SIZE * step
        del cache


if __name__ == "__main__":
    corpus_harness.main()
