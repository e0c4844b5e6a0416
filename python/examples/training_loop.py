"""Times the phases of a training loop without slowing it, and notices a GPU that hangs."""

import torch

import cuda_events

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(4096, 1024, device="cuda")

# [stopwatch]
watch = cuda_events.Stopwatch()
for step in range(1, 201):
    with watch.time("forward"):
        loss = model(batch).square().mean()
    with watch.time("backward"):
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 100 == 0:
        print(watch.reset())  # It does not wait: unfinished regions go to the next report.
# [/stopwatch]

# [sync_for]
done = torch.cuda.Event()
done.record()
if not cuda_events.sync_for(done, seconds=5):
    raise TimeoutError("the GPU has not finished the last step")
# [/sync_for]
