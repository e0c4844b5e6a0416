"""A side stream reads a tensor without waiting for the stream that fills it."""

import torch

side = torch.cuda.Stream()
x = torch.ones(1 << 20, device="cuda")
with torch.cuda.stream(side):
    print((x + x).sum().item())
