"""One call of the C++ library's `measure`, `compare` or `rank`, on Python's functions."""

import json
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Literal, cast

from . import _frameworks, _native, _options, _wording
from ._errors import Error, MeasureWarning
from ._handles import StreamLike
from ._result import Stored
from ._streams import StreamSwitch

_CAPTURE_INVALIDATED = 901


class _Body:
    def __init__(self, function: Callable[[], object], switch: StreamSwitch) -> None:
        self._function = function
        self._switch = switch
        self._is_first_call = True
        self.raised: BaseException | None = None

    def __call__(self, handle: int) -> bool:
        """Tells whether the work is known to have gone to another stream."""
        self._switch.use(handle)
        try:
            result = self._function()
        except BaseException as error:
            self.raised = error
            raise
        # JAX's short kernels end before the check for unjoined work could see them.
        was_first, self._is_first_call = self._is_first_call, False
        return was_first and _frameworks.holds_jax_gpu_array(result)


def _let_torch_capture(scopes: ExitStack, switch: StreamSwitch, options: dict[str, object]) -> None:
    torch = _frameworks.started_torch()
    if torch is None:
        return
    captures = _frameworks.TorchCaptures(torch)

    def begin(handle: int) -> None:
        switch.use(handle)
        captures.begin()

    # Freeing waits for the GPU, which Ctrl-C should not.
    scopes.push(lambda _, error, __: captures.release(free_memory=not isinstance(error, KeyboardInterrupt)))
    scopes.callback(captures.abandon)
    options.update(begin_capture=begin, end_capture=captures.end)


def run(
    kind: Literal["measure", "compare", "rank"],
    functions: Mapping[str, Callable[[], object]],
    stream: StreamLike | None,
    given: Mapping[str, object],
    *,
    autotuning: bool = False,
) -> Stored:
    """Warns at the line that called this function's caller."""
    test = getattr(sys.modules.get("pytest_cuda_events"), "running_test", None)
    if test:
        from ._pytest import timings

        given = timings.named(test, given)
    options = _options.checked(kind, given)
    with closing(StreamSwitch(stream)) as switch, ExitStack() as scopes:
        bodies = {name: _Body(function, switch) for name, function in functions.items()}
        if "setup" in options:
            options["setup"] = _Body(cast("Callable[[], object]", options["setup"]), switch)
        if options.get("graph_runs"):
            _let_torch_capture(scopes, switch, options)
        if options.get("check_unjoined", True):
            options["capture_streams"] = _frameworks.torch_capture_streams(switch.stream[1])
        if autotuning:
            options["autotuning"] = True
        wording = _wording.wording(options)
        try:
            text, printed, told, extras = _native.run(kind, switch.stream, list(bodies.items()), options, wording)
        except Error as error:
            # A body's exception that has invalidated a capture comes out as that failure.
            cause = next((body.raised for body in bodies.values() if body.raised not in (None, error)), None)
            if cause is not None and not isinstance(cause, Exception):
                raise cause from None
            if error.status != _CAPTURE_INVALIDATED or not options.get("graph_runs"):
                raise
            first_line = str(cause).partition("\n")[0]
            problem = f"it raised {type(cause).__name__} ({first_line})" if cause else "a CUDA call in it failed"
            raise Error(_wording.CAPTURE_FAILED.format(problem=problem), error.status) from cause
        finally:
            for body in bodies.values():
                body.raised = None  # Its traceback would keep the body's tensors until the next garbage collection.
        scopes.close()
        stored = Stored(json.loads(text), printed, extras, _options.parameters_of(given.get("parameters", {})))
        if options.get("kernels"):
            from . import _kernels

            switch.use(switch.stream[0])
            setup = cast("Callable[[], object] | None", given.get("setup"))
            try:
                stored = _kernels.added_to(stored, functions, setup, lambda: _native.sync_stream(switch.stream))
                text = json.dumps(stored.data, separators=(",", ":"))
            except _kernels.CannotAttachError as cause:
                told.append(("no_kernels", f"the kernels cannot be listed, because {cause}"))

    _native.collect(bool(options.get("name")), text)
    if test and options.get("name"):
        test.results.append(text)
    prefix = f"{options['name']}: " if options.get("name") else ""
    for name, message in told:
        warnings.warn(MeasureWarning(f"{name}: {prefix}{message}", name), stacklevel=3)
    return stored
