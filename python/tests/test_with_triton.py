import math

import pytest

import cuda_events


@pytest.fixture
def product(torch):
    """A matrix product, whose tiles can be too large for shared memory."""
    triton = pytest.importorskip("triton")
    from triton import language as tl

    globals()["tl"] = tl  # Triton looks a kernel's names up in its module.

    @triton.jit
    def kernel(a, b, c, n, tile: tl.constexpr, depth: tl.constexpr):
        rows = tl.program_id(0) * tile + tl.arange(0, tile)
        columns = tl.program_id(1) * tile + tl.arange(0, tile)
        total = tl.zeros((tile, tile), tl.float32)
        for start in range(0, n, depth):
            inner = start + tl.arange(0, depth)
            total += tl.dot(tl.load(a + rows[:, None] * n + inner), tl.load(b + inner[:, None] * n + columns))
        tl.store(c + rows[:, None] * n + columns, total)

    return triton, kernel


def test_autotune_picks_the_fastest_configuration_that_can_launch(torch, product):
    triton, kernel = product
    slow, fast = triton.Config({"tile": 16, "depth": 16}), triton.Config({"tile": 128, "depth": 64}, num_warps=8)
    too_large = triton.Config({"tile": 128, "depth": 256}, num_warps=8, num_stages=8)
    tuned = triton.autotune([too_large, slow, fast], key=["n"], do_bench=cuda_events.do_bench)(kernel)
    a, b = (torch.randn(2048, 2048, device="cuda", dtype=torch.float16) for _ in range(2))
    c = torch.empty(2048, 2048, device="cuda")
    tuned[lambda meta: (2048 // meta["tile"],) * 2](a, b, c, 2048)
    assert tuned.best_config == fast and tuned.configs_timings[too_large][0] == math.inf
    torch.testing.assert_close(c, a.float() @ b.float(), atol=0.05, rtol=0.01)


@pytest.mark.parametrize(
    "arguments", [{}, {"quantiles": [0.5]}, {"quantiles": (0.5, 0.2, 0.8)}, {"return_mode": "all"}, {"rep": 10}]
)
def test_do_bench_returns_what_tritons_does(torch, arguments):
    testing = pytest.importorskip("triton.testing")
    ours, theirs = (
        timer(lambda: torch.cuda._sleep(400_000), **arguments) for timer in (cuda_events.do_bench, testing.do_bench)
    )
    assert type(ours) is type(theirs)
    assert torch.tensor(ours).median().item() == pytest.approx(torch.tensor(theirs).median().item(), rel=0.1)
