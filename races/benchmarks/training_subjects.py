"""The PyTorch subjects of benchmark.py, which time themselves. Usage: training_subjects.py SUBJECT STEPS

After its imports, a subject prints "ready", and waits for a byte on its standard input.
"""

import gc
import importlib
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

MIB = 1 << 20
VOCABULARY = 32000

Result = dict[str, float]
Step = Callable[[], object]


def summarise(moments: list[float]) -> Result:
    """Takes the times between the steps. The steady step is the mean of the second half, spot checks included."""
    steps = [end - start for start, end in pairwise(moments)]
    steady = [1000 * step for step in steps[len(steps) // 2 :]]
    return {"ms": statistics.mean(steady), "median_ms": statistics.median(steady), "whole_s": sum(steps)}


def timed(step: Step, steps: int) -> Result:
    torch.cuda.synchronize()
    moments = [time.perf_counter()]
    for _ in range(steps):
        step()
        torch.cuda.synchronize()
        moments.append(time.perf_counter())
    return summarise(moments)


def training(model: torch.nn.Module, batches: Iterator[torch.Tensor], loss_of: Callable[[torch.Tensor], Any]) -> Step:
    """A step in bfloat16 with AdamW, beside which a second stream uploads the next pinned batch."""
    optimizer = torch.optim.AdamW(model.parameters())
    uploader = torch.cuda.Stream()

    def upload() -> torch.Tensor:
        with torch.cuda.stream(uploader):
            return next(batches).cuda(non_blocking=True)

    uploaded = upload()

    def step() -> None:
        nonlocal uploaded
        main = torch.cuda.current_stream()
        main.wait_stream(uploader)
        inputs, uploaded = uploaded, upload()
        inputs.record_stream(main)
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of(inputs)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def repeated(batch: torch.Tensor) -> Iterator[torch.Tensor]:
    pinned = batch.pin_memory()
    while True:
        yield pinned


def squared_output(model: torch.nn.Module, batches: Iterator[torch.Tensor]) -> Step:
    return training(model.cuda(), batches, lambda inputs: model(inputs).float().square().mean())


def llama_model() -> Any:  # noqa: ANN401
    transformers = importlib.import_module("transformers")
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 6, "num_attention_heads": 16}
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=VOCABULARY, **sizes))


def llama_training(model: Any, rows: int, lengths: list[int]) -> Step:  # noqa: ANN401
    batches = (torch.randint(VOCABULARY, (rows, length)).pin_memory() for length in lengths)
    return training(model, batches, lambda tokens: model(tokens, labels=tokens).loss)


def llama(steps: int) -> Result:
    return timed(llama_training(llama_model(), 8, [1024] * (steps + 1)), steps)


def llama_lengths(steps: int) -> Result:
    """No length comes twice. cuDNN's attention would spend most of each step on a plan for the new one."""
    torch.backends.cuda.enable_cudnn_sdp(False)
    return timed(llama_training(llama_model(), 8, random.sample(range(768, 1280), steps + 1)), steps)


def fsdp(steps: int) -> Result:
    """It is started by races/test/corpus_ranks.py."""
    sharding = importlib.import_module("torch.distributed.fsdp")
    store, rank = os.environ["RANKS_STORE"], int(os.environ["RANK"])
    torch.distributed.init_process_group("nccl", store, rank=rank, world_size=2, device_id=torch.device("cuda", 0))
    transformers = importlib.import_module("transformers")
    sizes = {"hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 4, "num_attention_heads": 8}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=4096, **sizes))
    precision = sharding.MixedPrecisionPolicy(param_dtype=torch.bfloat16)
    for module in (*model.model.layers, model):
        sharding.fully_shard(module, mp_policy=precision)
    batches = repeated(torch.randint(4096, (8, 1024)))
    result = timed(training(model, batches, lambda tokens: model(tokens, labels=tokens).loss), steps)
    torch.distributed.destroy_process_group()
    return result


def generate(steps: int) -> Result:
    """A step is a token. cuDNN's attention is off, as for `llama_lengths`."""
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = llama_model().bfloat16().eval()
    prompt = torch.randint(VOCABULARY, (8, 128), device="cuda")
    moments = [time.perf_counter()]

    def note_time(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        moments.append(time.perf_counter())
        return scores

    lengths = {"min_new_tokens": steps, "max_new_tokens": steps}
    model.generate(
        prompt, attention_mask=torch.ones_like(prompt), logits_processor=[note_time], pad_token_id=0, **lengths
    )
    return summarise(moments)


def resnet_model() -> Any:  # noqa: ANN401
    return importlib.import_module("timm").create_model("resnet50").cuda().to(memory_format=torch.channels_last)


def resnet(steps: int) -> Result:
    images = torch.randn(128, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    return timed(squared_output(resnet_model(), repeated(images)), steps)


def replay(steps: int) -> Result:
    """ResNet-50's inference, captured as a graph."""
    model = resnet_model().half().eval().requires_grad_(False)
    images = torch.randn(32, 3, 224, 224, device="cuda").half().contiguous(memory_format=torch.channels_last)
    model(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(images)
    return timed(graph.replay, steps)


def launch_bound(steps: int) -> Result:
    layer = torch.nn.TransformerEncoderLayer(d_model=512, nhead=8, batch_first=True)
    return timed(squared_output(torch.nn.TransformerEncoder(layer, 4), repeated(torch.randn(16, 256, 512))), steps)


def growth(_: int) -> Result:
    """The time of a small model's step, whose batch size keeps changing, and the memory after 1,000 and 10,000."""
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256))
    rows = torch.randn(2048, 256).pin_memory()
    step = squared_output(model, (rows[: random.randint(1, len(rows))] for _ in range(10_001)))
    result = {}
    for done, end in pairwise((0, 1000, 10_000)):
        result[f"ms_{end}"] = timed(step, end - done)["ms"]
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        result[f"host_mib_{end}"] = resident_pages * os.sysconf("SC_PAGE_SIZE") / MIB
        free, total = torch.cuda.mem_get_info()
        result[f"gpu_mib_{end}"] = (total - free) / MIB
    return result


_LLAMA = ("transformers.models.llama.modeling_llama",)

# Each with its slow imports.
SUBJECTS: dict[str, tuple[Callable[[int], Result], tuple[str, ...]]] = {
    "llama": (llama, _LLAMA),
    "llama_lengths": (llama_lengths, _LLAMA),
    "fsdp": (fsdp, (*_LLAMA, "torch.distributed.fsdp")),
    "generate": (generate, _LLAMA),
    "resnet": (resnet, ("timm",)),
    "replay": (replay, ("timm",)),
    "launch_bound": (launch_bound, ()),
    "growth": (growth, ()),
}


def main(name: str, steps: int) -> None:
    subject, modules = SUBJECTS[name]
    for module in ("torch._dynamo", *modules):
        importlib.import_module(module)
    gc.freeze()  # A collection of the imports' objects would pause one run in a few for a quarter of a second.
    random.seed(0)
    torch.manual_seed(0)
    os.write(1, b"ready\n")
    os.read(0, 1)
    os.write(1, f"result: {json.dumps(subject(steps))}\n".encode())


if __name__ == "__main__":
    match sys.argv[1:]:
        case [name, steps] if name in SUBJECTS and steps.isdecimal():
            main(name, int(steps))
        case _:
            sys.exit(__doc__)
