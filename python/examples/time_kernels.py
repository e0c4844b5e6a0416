"""Times PyTorch operations with measure, compare and rank."""

import pandas
import torch

import cuda_events

x = torch.randn(4096, 1024, device="cuda", dtype=torch.float16)
weight = torch.randn(1024, 1024, device="cuda", dtype=torch.float16)
bias = torch.randn(1024, device="cuda", dtype=torch.float16)

# [measure]
result = cuda_events.measure(lambda: torch.relu(x), cold_cache=True, bytes=2 * x.nbytes)
print(result)
print(f"{result.median_us} us on the GPU, {result.loop_time_us} us in a loop, warnings: {result.warnings}")
# [/measure]


# [compare]
def separate() -> torch.Tensor:
    return x @ weight + bias


def fused() -> torch.Tensor:
    return torch.addmm(bias, x, weight)


comparison = cuda_events.compare(separate, fused)
print(f"{comparison.verdict} on the GPU, {comparison.loop_verdict} in a loop")

ranking = cuda_events.rank({"separate": separate, "fused": fused}, graph_runs=10)
print(ranking)
if ranking.best is not None:
    print(ranking.best.name, ranking.best.result.median_us)
# [/compare]

# [rows]
rows = []
for size in (2**10, 2**15, 2**20):
    values = torch.randn(size, device="cuda")
    rows.append(cuda_events.measure(values.exp, name="exp", parameters={"size": size}).to_row())
print(pandas.DataFrame(rows)[["name", "size", "median_us", "warnings"]])
# [/rows]
