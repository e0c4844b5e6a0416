"""Training and inference on one GPU, in which the checker must find nothing."""

import copy

import corpus_harness
from corpus_harness import LISTING, program
from workloads import host_waits

if not LISTING:
    import torch


@program(alone=True)
def torch_compile():
    """The first calls warm up and record a CUDA graph, and the rest replay it."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 8)).cuda()
    compiled = torch.compile(model, mode="reduce-overhead")
    with torch.no_grad():
        for _ in range(5):
            x = torch.randn(16, 32, device="cuda")
            torch.testing.assert_close(compiled(x), model(x), rtol=1e-3, atol=1e-3)


def labelled_batches():
    """A batch's inputs take many pages of pinned memory, and its labels a part of one."""
    torch.manual_seed(0)
    inputs = torch.randint(-2, 3, (384, 256)).float()
    dataset = torch.utils.data.TensorDataset(inputs, (inputs[:, 0] > 0).long())
    return torch.utils.data.DataLoader(dataset, batch_size=64, num_workers=2, pin_memory=True)


def classifier():
    return torch.nn.Sequential(torch.nn.Linear(256, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))


def train(model, batches):
    """Yields the loss of each step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for inputs, labels in batches:
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.detach()


def losses_on_cpu(model, loader):
    inputs, labels = (tensor.split(loader.batch_size) for tensor in loader.dataset.tensors)
    return torch.stack(list(train(copy.deepcopy(model), zip(inputs, labels, strict=True))))


@program(alone=True)
def torch_lightning():
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = classifier()
            self.losses = []

        def training_step(self, batch, _):
            loss = torch.nn.functional.cross_entropy(self.model(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True)
            self.losses.append(loss.detach())
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.05)

    loader, module = labelled_batches(), Module()
    expected = losses_on_cpu(module.model, loader)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    # Given no environment, Lightning would start MPI to look for a cluster.
    trainer = lightning.Trainer(accelerator="cuda", devices=1, max_epochs=1, plugins=[LightningEnvironment()], **quiet)
    trainer.fit(module, loader)
    torch.testing.assert_close(torch.stack(module.losses).cpu(), expected, rtol=1e-2, atol=1e-3)


def prefetched(loader, stream):
    """Yields each batch on the GPU, once the upload of the next has been issued."""
    main = torch.cuda.current_stream()
    ready = None
    for batch in loader:
        with torch.cuda.stream(stream):
            uploading = [tensor.cuda(non_blocking=True) for tensor in batch]
        if ready:
            yield ready
        main.wait_stream(stream)
        for tensor in uploading:
            tensor.record_stream(main)
        ready = uploading
    yield ready


@program(alone=True)
def torch_training_loop():
    """Each loss is downloaded on a third stream, and read one step later."""
    loader, model = labelled_batches(), classifier()
    expected = losses_on_cpu(model, loader)
    model.cuda()
    uploads, downloads = torch.cuda.Stream(), torch.cuda.Stream()
    losses, pending = [], []

    def read_oldest():
        host, downloaded = pending.pop(0)
        downloaded.synchronize()
        losses.append(host.item())

    for loss in train(model, prefetched(loader, uploads)):
        downloads.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(downloads):
            pending.append((loss.to("cpu", non_blocking=True), downloads.record_event()))
        loss.record_stream(downloads)
        if len(pending) > 1:
            read_oldest()
    read_oldest()
    torch.testing.assert_close(torch.tensor(losses), expected, rtol=1e-2, atol=1e-3)


if __name__ == "__main__":
    host_waits.skip_if_asked()
    corpus_harness.main()
