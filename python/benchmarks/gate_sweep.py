"""Named cases of PyTorch, most of them launch-bound, whose recorded runs show the error rates of `cuda-events compare`.

With --slower, the cases named "launch_bound" take twice as long on the host.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import torch

import cuda_events

Body = Callable[[], object]


def stretched(body: Body, factor: float) -> Body:
    def run() -> None:
        start = time.perf_counter()
        body()
        end = start + factor * (time.perf_counter() - start)
        while time.perf_counter() < end:
            pass

    return run


def main() -> None:
    warnings.simplefilter("ignore", cuda_events.MeasureWarning)
    measure = partial(cuda_events.measure, warmup_time=0.005)  # The previous case has kept the GPU busy.
    for n in (256, 1024, 4096):
        x = torch.randn(n, n, device="cuda", dtype=torch.float16)
        operations: dict[str, Body] = {
            "add": partial(torch.add, x, x),
            "softmax": partial(torch.softmax, x, 1),
            "layer_norm": partial(torch.nn.functional.layer_norm, x, (n,)),
            "sum": x.sum,
        }
        for name, body in operations.items():
            measure(body, name=name, parameters={"n": n})
        measure(operations["add"], name="add", parameters={"n": n}, cold_cache=True)
        measure(operations["softmax"], name="softmax", parameters={"n": n}, graph_runs=20)

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True, device="cuda", dtype=torch.float16)
    tokens = torch.randn(2, 64, 256, device="cuda", dtype=torch.float16)
    measure(lambda: tokens.sum().item(), name="waiting", gate_timeout=0.01)
    factor = 2 if "--slower" in sys.argv else 1
    for name, body in {"add": partial(torch.add, tokens, tokens), "layer": partial(layer, tokens)}.items():
        measure(stretched(body, factor), name="launch_bound", parameters={"work": name})


if __name__ == "__main__":
    main()
