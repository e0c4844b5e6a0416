"""Lists the kernels of a body, from a few runs under CUPTI after the timed ones."""

import ctypes
import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _cupti, _native
from ._command.console import printable
from ._command.injection import CannotAttachError as CannotAttachError
from ._result import Stored
from ._stacks import names

_FEWEST_RUNS = 3
_MOST_RUNS = 20
_ENOUGH_SECONDS = 0.05
_MOST_PRINTED = 10

_lock = threading.Lock()


def added_to(
    stored: Stored,
    bodies: Mapping[str, Callable[[], object]],
    setup: Callable[[], object] | None,
    sync: Callable[[], None],
) -> Stored:
    """The result with the kernels of each of its measurements. Raises CannotAttachError."""
    data = stored.data
    if "entries" in data:
        parts = {entry["name"]: entry["measurement"] for entry in data["entries"]}
    else:
        parts = {name: data.get(name, data) for name in bodies}
    sync()
    with _tracing():
        lists = [_listed(bodies[name], setup, sync) for name in parts]
    text, extras = stored.text, []
    for (name, part), kernels, (error, disqualified, own_text) in zip(parts.items(), lists, stored.extras, strict=True):
        part["kernels"] = kernels
        text += ("kernels:\n" if part is data else f"kernels of {printable(name)}:\n") + _text_of(kernels)
        extras.append((error, disqualified, f"{own_text}kernels:\n{_text_of(kernels)}"))
    return stored._replace(text=text, extras=extras)


def _call(function: str, *arguments: bytes | int) -> Any:  # noqa: ANN401
    entry = getattr(ctypes.CDLL(str(_cupti.COLLECTOR)), f"cuda_events_kernels_{function}")
    entry.restype = ctypes.c_char_p
    answer = json.loads(entry(*arguments).decode(errors="replace"))
    if isinstance(answer, str):
        raise CannotAttachError(answer)
    return answer


@contextmanager
def _tracing() -> Iterator[None]:
    """Raises CannotAttachError. Beside another profiler, we would take its records away."""
    profiler = sys.modules.get("torch.autograd.profiler")
    if os.getenv("CUDA_INJECTION64_PATH") or getattr(profiler, "_is_profiler_enabled", False):
        raise CannotAttachError("another profiler or tool is attached, and CUPTI serves only one")
    with _lock:
        try:
            _call("begin", os.fsencode(_cupti.library()), profiler is not None)
            yield
        finally:
            _call("end")


def _listed(body: Callable[[], object], setup: Callable[[], object] | None, sync: Callable[[], None]) -> list[Any]:
    """Within `_tracing`, gives the field "kernels" of a measurement's JSON. Counts and times are for one run."""
    counts: Counter[str] = Counter()
    times: Counter[str] = Counter()
    runs, start = 0, time.monotonic()
    for is_warm_up in (True, *[False] * _MOST_RUNS):  # CUPTI prepares each kernel at its first launch.
        if setup:
            setup()
            sync()
            _call("take")
        body()
        sync()
        work = _call("take")
        if is_warm_up:
            start = time.monotonic()
            continue
        for kind, name, count, nanoseconds in work:
            key = name or f"[{_cupti.WORK_KINDS[kind]}]"
            counts[key] += count
            times[key] += nanoseconds
        runs += 1
        if runs >= _FEWEST_RUNS and time.monotonic() - start > _ENOUGH_SECONDS:
            break
    return [
        {"name": name, "count": counts[name] / runs, "time_ns": total // runs} for name, total in times.most_common()
    ]


def _text_of(kernels: list[Any]) -> str:
    """The lines that follow a measurement's own."""
    whole = max(sum(each["time_ns"] for each in kernels), 1)
    lines = [
        f"  {each['time_ns'] / whole:6.1%}  {_native.duration_text(each['time_ns']):>9}  {each['count']:4.4g} x "
        + names.label_kernel(each["name"])
        for each in kernels[:_MOST_PRINTED]
    ]
    if len(kernels) > _MOST_PRINTED:
        lines.append(f"  and {len(kernels) - _MOST_PRINTED} more")
    return "".join(f"{line}\n" for line in lines or ["  none"])
