"""`measure`, `compare` and `rank`."""

import sys
from collections.abc import Callable, Iterable, Mapping

from . import _arguments
from ._handles import StreamLike
from ._measurement import Measurement
from ._options import MeasureOptions
from ._run import run
from ._verdicts import Comparison, Ranking

if sys.version_info >= (3, 11):
    from typing import Unpack
else:
    from typing_extensions import Unpack


def measure(
    fn: Callable[[], object], *, stream: StreamLike | None = None, **options: Unpack[MeasureOptions]
) -> Measurement:
    """Times the GPU work that ``fn()`` queues, and blocks until that time is known well enough.

    ``fn`` is called many times, on this thread. Its host time counts only in the loop's time, and what it raises passes
    through. Each doubt about the result is issued as a `MeasureWarning`.

    :param fn: The body: a callable without arguments.
    :param stream: The stream to time, which PyTorch and CuPy launch on during the call. The default is PyTorch's
        current stream, else CuPy's, else the legacy stream.
    :param options: Any of `MeasureOptions`. The usual ones are ``cold_cache=True`` to empty the L2 cache before each
        sample, ``graph_runs=100`` to time that many runs in a graph, ``setup`` for an untimed callable before each run,
        ``clocks="sustained"`` for the clock under steady load, ``bytes`` or ``flops`` for throughput, ``name``,
        ``kernels=True`` to list the kernels, and ``max_time`` in seconds.
    :raises Error: If there is no driver, the work faults, or ``graph_runs`` is set and the body cannot be captured.
    """
    return Measurement(run("measure", {"body": _arguments.body("fn", fn)}, stream, options))


def compare(
    baseline: Callable[[], object],
    candidate: Callable[[], object],
    *,
    stream: StreamLike | None = None,
    **options: Unpack[MeasureOptions],
) -> Comparison:
    """Times two bodies as `measure` does, in pairs of random order, so that drift affects both alike.

    ``target_noise`` applies to the speed-up.
    """
    bodies = {"baseline": _arguments.body("baseline", baseline), "candidate": _arguments.body("candidate", candidate)}
    return Comparison(run("compare", bodies, stream, options))


def rank(
    variants: Mapping[str, Callable[[], object]] | Iterable[tuple[str, Callable[[], object]]],
    *,
    stream: StreamLike | None = None,
    **options: Unpack[MeasureOptions],
) -> Ranking:
    """Times any number of bodies as `measure` does, in rounds, and stops sampling those that are clearly slower.

    :param variants: A mapping from names to bodies, or pairs of them.
    """
    if isinstance(variants, str) or not isinstance(variants, Iterable):
        raise _arguments.wrong_type("variants", "a mapping from names to callables", variants)
    bodies: dict[str, Callable[[], object]] = {}
    for pair in variants.items() if isinstance(variants, Mapping) else variants:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise _arguments.wrong_type("each of variants", "a pair of a name and a callable", pair)
        name = _arguments.text("a name in variants", pair[0])
        if name in bodies:
            raise ValueError(f"two variants are named {name!r}")
        bodies[name] = _arguments.body(f"variants[{name!r}]", pair[1])
    if not bodies:
        raise ValueError("variants is empty")
    return Ranking(run("rank", bodies, stream, options))
