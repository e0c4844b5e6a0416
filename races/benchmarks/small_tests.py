"""300 small tests, as a library of PyTorch operators might have: 50 operators, each with 3 shapes and 2 types."""

from collections.abc import Callable

import pytest
import torch
from torch.nn import functional

Operator = Callable[[torch.Tensor], torch.Tensor]


def _on_a_side_stream(x: torch.Tensor) -> torch.Tensor:
    if not x.is_cuda:
        return x * 2
    side, current = torch.cuda.Stream(), torch.cuda.current_stream()
    side.wait_stream(current)
    with torch.cuda.stream(side):
        doubled = x * 2
    current.wait_stream(side)
    return doubled


def _images(x: torch.Tensor) -> torch.Tensor:
    return x.reshape(1, 4, x.shape[0] // 4, -1)


def _weights(x: torch.Tensor) -> torch.Tensor:
    return x.flatten()[:144].reshape(4, 4, 3, 3)


_ELEMENTWISE = ["abs", "sin", "cos", "tanh", "exp", "sigmoid", "erf", "square", "neg", "atan", "relu"]
_ACTIVATIONS = ["gelu", "silu", "softplus", "elu", "mish", "logsigmoid", "softsign", "normalize", "glu"]
_OVER_ROWS = ["sum", "mean", "var", "std", "logsumexp", "cumsum", "softmax", "log_softmax"]
OPERATORS: dict[str, Operator] = {
    **{name: getattr(torch, name) for name in _ELEMENTWISE},
    **{name: getattr(functional, name) for name in _ACTIVATIONS},
    **{name: (lambda x, name=name: getattr(torch, name)(x, 1)) for name in _OVER_ROWS},
    "matmul": lambda x: x @ x.T,
    "linear": lambda x: functional.linear(x, x, x[:, 0]),
    "bmm": lambda x: _images(x)[0] @ _images(x)[0].mT,
    "conv2d": lambda x: functional.conv2d(_images(x), _weights(x), padding=1),
    "avg_pool2d": lambda x: functional.avg_pool2d(_images(x), 2),
    "interpolate": lambda x: functional.interpolate(_images(x), scale_factor=2, mode="bilinear"),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[1:]),
    "group_norm": lambda x: functional.group_norm(_images(x), 2),
    "batch_norm": lambda x: functional.batch_norm(x, None, None, training=True),
    "attention": lambda x: functional.scaled_dot_product_attention(_images(x), _images(x), _images(x)),
    "cross_entropy": lambda x: functional.cross_entropy(x, torch.arange(len(x), device=x.device) % 7),
    "embedding": lambda x: functional.embedding(torch.arange(99, device=x.device) % len(x), x),
    "sort": lambda x: x.sort().values,
    "topk": lambda x: x.topk(4).values,
    "cat": lambda x: torch.cat([x, x * x]),
    "where": lambda x: torch.where(x > 0, x, -2 * x),
    "mask": lambda x: x[x > 0],
    "pad": lambda x: functional.pad(x, (1, 2)),
    "roll": lambda x: x.roll(3, 1),
    "tril": lambda x: x.tril(),
    "norm": lambda x: x.norm(),
    "side_stream": _on_a_side_stream,
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(16, 16), (64, 32), (128, 256)], ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_values_and_gradients_match_the_cpu(name: str, shape: tuple[int, int], dtype: torch.dtype) -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    on_cpu = torch.randn(shape, dtype=dtype, requires_grad=True)
    on_gpu = on_cpu.detach().cuda().requires_grad_()
    expected, result = OPERATORS[name](on_cpu), OPERATORS[name](on_gpu)
    torch.testing.assert_close(result.cpu(), expected, rtol=1e-2, atol=1e-2)
    for output in (expected, result):
        output.square().mean().backward()
    assert on_gpu.grad is not None
    torch.testing.assert_close(on_gpu.grad.cpu(), on_cpu.grad, rtol=1e-2, atol=1e-2)
