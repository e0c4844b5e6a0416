"""How close `loop_time` comes to a real loop, which the host times between two synchronisations."""

import itertools
import statistics
import time
import warnings
from collections.abc import Callable

import torch
from workloads import workloads

import cuda_events

Body = Callable[[], object]

ROUNDS = 5
LOOP_SECONDS = 0.1


def real_loop_us(body: Body, estimate_us: float) -> float:
    runs = 32 * max(round(LOOP_SECONDS * 1e6 / estimate_us / 32), 1)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(runs):
        body()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start) / runs


def every(period: int, usual: Body, extra: Body) -> Body:
    calls = itertools.count(1)
    return lambda: (usual(), next(calls) % period == 0 and extra())


def training_step(accumulation: int) -> Body:
    layers = [module for _ in range(4) for module in (torch.nn.Linear(2048, 2048), torch.nn.GELU())]
    model, x = torch.nn.Sequential(*layers).cuda(), torch.randn(256, 2048, device="cuda")
    optimizer = torch.optim.Adam(model.parameters())
    return every(accumulation, lambda: model(x).sum().backward(), optimizer.step)


def bodies() -> dict[str, Body]:
    plain = workloads()
    small, large, huge = (torch.ones(count, device="cuda") for count in (2**10, 2**25, 2**29))
    return {
        "GPU-bound: add, 4M floats": plain["add, 4M floats"],
        "GPU-bound: negate 32M floats": large.neg_,
        "GPU-bound: negate 512M floats": huge.neg_,
        "GPU-bound, at the power limit: product, 4096": plain["product, 4096"],
        "launch-bound: add, 1M floats": plain["add, 1M floats"],
        "launch-bound: Triton softmax": plain["Triton softmax"],
        "launch-bound: transformer layer": plain["transformer layer"],
        "periodic: a long kernel in every 8th call": every(8, large.neg_, huge.neg_),
        "periodic: a long kernel in every 30th call": every(30, large.neg_, huge.neg_),
        "periodic: a sleep in every 8th call": every(8, small.neg_, lambda: time.sleep(5e-4)),
        "periodic: accumulation over 4 steps": training_step(4),
        "waiting: item() after a short kernel": lambda: small.sum().item(),
        "waiting: item() between long kernels": lambda: (large.neg_(), small[0].item(), large.neg_()),
        "waiting: item() in every 8th call": every(8, large.neg_, small[0].item),
    }


def main() -> None:
    warnings.simplefilter("ignore", cuda_events.MeasureWarning)
    print("Body | median (us) | loop_time (us) | real loop (us) | median error | worst error | seconds")
    for name, body in bodies().items():
        rows = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            result = cuda_events.measure(body)
            seconds = time.perf_counter() - start
            rows.append((result.median_us, result.loop_time_us, real_loop_us(body, result.loop_time_us), seconds))
        errors = [loop / real - 1 for _, loop, real, _ in rows]
        *times, seconds = map(statistics.median, zip(*rows, strict=True))
        figures = [f"{statistics.median(errors):+.1%}", f"{max(errors, key=abs):+.1%}", f"{seconds:.2f}"]
        print(" | ".join([name, *(f"{each:.1f}" for each in times), *figures]))


if __name__ == "__main__":
    main()
