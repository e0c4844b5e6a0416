"""The texts whose causes and cures are different in Python."""

import sys
from collections.abc import Mapping

_JAX = " JAX launches on streams of its own, which cannot be timed from here: use jax.profiler."

CAPTURE_FAILED = (
    "cannot capture the body for graph_runs: {problem}. A graph cannot hold .item(), .cpu() or synchronize(), a stream "
    "that is not forked from the current one and joined back, or a backward pass without its forward pass"
)


def wording(options: Mapping[str, object]) -> dict[str, str]:
    """The warnings. They name measure() where do_bench lacks the keyword that helps."""
    jax = _JAX if "jax" in sys.modules else ""
    texts = {
        "no_gate": "the body waits for the GPU, so times include launch delays and host time. The usual causes are "
        ".item(), .cpu(), .get(), printing or testing a tensor, indexing with a mask, a copy from unpinned memory, "
        "synchronize(), and compiling anew in each call. For the GPU's time alone, leave that out of the body: "
        "keep the tensor, and read it after this call",
        "no_work": "the stream seems to hold no work, or too little to time. Are the tensors on this GPU? Does the "
        "body launch on another stream? If so, make that one current, or use cuda_events.current_stream()." + jax,
        "unjoined_work": "work ran on another stream, and is missing from the time. Begin the body with "
        "other.wait_stream(current) and end it with current.wait_stream(other), or launch on "
        "cuda_events.current_stream()." + jax,
    }
    if "autotuning" in options and "setup" not in options:
        texts["host_bound"] = (
            "the launches overflow the stream's queue, so times include host time. "
            "measure(graph_runs=1) gives the GPU's time"
        )
    if "autotuning" in options:
        texts["throttled"] = "the GPU lowered its clock despite rests, so this time depends on what ran before it"
    elif options.get("clocks", "boost") == "boost":
        texts["throttled"] = 'the GPU lowered its clock despite rests. Raise max_time, or pass clocks="sustained"'
    return texts
