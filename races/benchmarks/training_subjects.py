"""The PyTorch subjects of benchmark.py, which time themselves. Usage: training_subjects.py train|growth"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch

MIB = 1 << 20


class Trainer:
    """Trains in bfloat16 with AdamW, on a batch that a second stream uploads from pinned memory at every step."""

    def __init__(self, model: torch.nn.Module, batch_shape: tuple[int, ...]) -> None:
        self._model = model.cuda()
        self._optimizer = torch.optim.AdamW(self._model.parameters())
        self._batch = torch.randn(batch_shape).pin_memory()
        self._uploader = torch.cuda.Stream()

    def _step(self) -> None:
        main = torch.cuda.current_stream()
        with torch.cuda.stream(self._uploader):
            inputs = self._batch.cuda(non_blocking=True)
        main.wait_stream(self._uploader)
        inputs.record_stream(main)
        with torch.autocast("cuda", torch.bfloat16):
            loss = self._model(inputs).float().square().mean()
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        torch.cuda.synchronize()

    def median_ms(self, steps: int) -> float:
        """Takes that many steps."""
        seconds = []
        for _ in range(steps):
            start = time.perf_counter()
            self._step()
            seconds.append(time.perf_counter() - start)
        return 1000 * statistics.median(seconds)


def train() -> dict[str, float]:
    """One step of a transformer with four layers."""
    layer = torch.nn.TransformerEncoderLayer(d_model=512, nhead=8, batch_first=True)
    trainer = Trainer(torch.nn.TransformerEncoder(layer, num_layers=4), (16, 256, 512))
    trainer.median_ms(2)
    return {"ms": trainer.median_ms(7)}


def growth() -> dict[str, float]:
    """The time of a small model's step, and the memory in use, after 100 and after 1,000 steps."""
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256))
    trainer = Trainer(model, (64, 256))
    window = 50
    result = {}
    done = 0
    for step in (100, 1000):
        trainer.median_ms(step - window - done)
        result[f"ms_{step}"] = trainer.median_ms(window)
        done = step
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        result[f"host_mib_{step}"] = resident_pages * os.sysconf("SC_PAGE_SIZE") / MIB
        free, total = torch.cuda.mem_get_info()
        result[f"gpu_mib_{step}"] = (total - free) / MIB
    return result


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["train"]:
            print("result:", json.dumps(train()))
        case ["growth"]:
            print("result:", json.dumps(growth()))
        case _:
            sys.exit(__doc__)
