"""The loops of predictions.py, and their twins."""

from typing import NamedTuple


class Loop(NamedTuple):
    name: str
    is_python: bool
    twins: tuple[str, ...]  # The waits that each leaves out, with commas between. The last leaves out all.


# The model was tuned on these.
TUNING = (
    Loop("gpu_bound", True, ("item",)),
    Loop("host_work", True, ("item",)),
    Loop("layer_checks", True, ("check", "item", "check,item")),
    Loop("launch_bound", True, ("item",)),
    Loop("launch_bound_checks", True, ("check", "item", "check,item")),
    Loop("balanced", True, ("item",)),
    Loop("training", True, ("upload", "item", "upload,item")),
    Loop("backward", True, ("check", "item", "check,item")),
    Loop("sorted_experts", True, ("counts",)),
    Loop("masked_experts", True, ("nonzero",)),
    Loop("generate_small", True, ("all",)),
    Loop("generate_wide", True, ("all",)),
    Loop("prefetch", True, ("stream", "item", "stream,item")),
    Loop("graph", True, ("item",)),
    Loop("tiny_kernels", False, ("stream",)),
    Loop("short_kernels", False, ("stream",)),
    Loop("solver", False, ("download",)),
    Loop("scratch", False, ("scratch",)),
    Loop("pageable", False, ("upload",)),
    Loop("narrow_streams", False, ("stream",)),
    Loop("wide_streams", False, ("stream",)),
    Loop("polling", False, ("poll",)),
    Loop("threads", False, ("stream",)),
    Loop("conjugate_gradients", True, ("residual",)),
    Loop("evaluation", True, ("upload,item",)),
    Loop("clipped_training", True, ("check,item",)),
    Loop("pipeline", False, ("event",)),
    Loop("checked_launches", False, ("device",)),
    Loop("spinning", False, ("flag",)),
    Loop("small_item", True, ("item",)),
    Loop("small_upload", True, ("upload",)),
    Loop("small_cupy", True, ("residual",)),
    Loop("jax_float", True, ("residual",)),
    Loop("jax_ready", True, ("ready",)),
)
# These were written afterwards.
FRESH = (
    Loop("masked_loss", True, ("mask",)),
    Loop("decoding", True, ("check",)),
    Loop("emptied_cache", True, ("cache",)),
    Loop("frames", False, ("frame",)),
    Loop("callbacks", False, ("callback",)),
)
SETS = {"Used in tuning": TUNING, "Not used in tuning": FRESH}
