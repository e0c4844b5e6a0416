"""Correct PyTorch programs, in which the checker must find nothing. Usage: pytorch_programs.py --list | NAME"""

import subprocess
import sys

if sys.argv[1:] != ["--list"]:  # The import takes seconds.
    import torch


def torch_compile():
    """The first calls warm up and record a CUDA graph, and the rest replay it."""
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 8)).cuda()
    compiled = torch.compile(model, mode="reduce-overhead")
    with torch.no_grad():
        for _ in range(5):
            x = torch.randn(16, 32, device="cuda")
            torch.testing.assert_close(compiled(x), model(x), rtol=1e-3, atol=1e-3)


def torch_graph_with_dropout():
    x = torch.ones(1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = torch.nn.functional.dropout(x, 0.5)
    graph.replay()
    assert set(y.tolist()) == {0, 2}


def torch_fft():
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.fft.rfft2(torch.ones(96, 96, device="cuda"))[0, 0].real.round() == 96 * 96


def torch_generate():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=128, n_positions=32, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    model = GPT2LMHeadModel(config).cuda().eval()
    prompt = torch.randint(1, 128, (2, 4), device="cuda")
    options = {"min_new_tokens": 6, "max_new_tokens": 6, "do_sample": False, "pad_token_id": 0}
    first, second = (model.generate(prompt, attention_mask=torch.ones_like(prompt), **options) for _ in range(2))
    assert first.shape == (2, 10)
    assert torch.equal(first[:, :4], prompt)
    assert torch.equal(first, second)


def torch_two_children():
    children = [subprocess.Popen([sys.executable, __file__, "torch_two_streams"]) for _ in range(2)]
    assert [child.wait() for child in children] == [0, 0]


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


def torch_training_loop():
    """A batch's inputs take many pages of pinned memory, and its labels a part of one."""
    inputs = torch.randint(-2, 3, (512, 256)).float()
    dataset = torch.utils.data.TensorDataset(inputs, (inputs[:, 0] > 0).long())
    loader = torch.utils.data.DataLoader(dataset, batch_size=64, num_workers=2, pin_memory=True)
    model = torch.nn.Sequential(torch.nn.Linear(256, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    stream = torch.cuda.Stream()
    losses = []
    for _ in range(2):
        total_loss, total_input = torch.zeros((), device="cuda"), torch.zeros((), device="cuda")
        for x, labels in prefetched(loader, stream):
            loss = torch.nn.functional.cross_entropy(model(x), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total_loss += loss.detach()
            total_input += x.abs().sum()
        assert total_input.item() == inputs.abs().sum().item()
        losses.append(total_loss.item())
    assert losses[1] < losses[0]


def torch_measure():
    import cuda_events

    x, y = torch.ones(1024, device="cuda"), torch.zeros(1024, device="cuda")
    result = cuda_events.measure(lambda: torch.neg(x, out=y), max_time=0.3)
    assert result.median_us > 0
    assert torch.equal(y, -x)


def torch_two_streams():
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    x = torch.zeros(1024, device="cuda")
    for _ in range(3):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            x += 1
        main.wait_stream(side)
        x *= 2
    assert (x == 14).all()


# The slowest first.
PROGRAMS = {
    program.__name__: program
    for program in (
        torch_compile,
        torch_generate,
        torch_two_children,
        torch_training_loop,
        torch_measure,
        torch_graph_with_dropout,
        torch_fft,
        torch_two_streams,
    )
}

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--list"]:
            print(*PROGRAMS, sep="\n")
        case [name] if name in PROGRAMS:
            torch.manual_seed(0)
            PROGRAMS[name]()
        case _:
            sys.exit(__doc__)
