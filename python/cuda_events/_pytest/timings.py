"""Names a test's timings after the test, and shows them all in a table."""

import inspect
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._options import parameters_of

if TYPE_CHECKING:
    from pytest_cuda_events import RunningTest

_AUTOTUNER = re.compile(r"^torch\._inductor\.|auto_?tun", re.IGNORECASE)
_LIBRARY = re.compile(r"/(site|dist)-packages/")
# Such text is the same in the next process, and fits in a table.
_STABLE_TEXT = re.compile(r"(?!.*0x[0-9a-f]{6})[^\n{<]{0,60}")


def named(test: "RunningTest", given: Mapping[str, object]) -> Mapping[str, object]:
    """The options of a call, with the test's name and parameters unless it has a name, or is an autotuner's."""
    if given.get("name") or _is_autotuning(test):
        return given
    parameters = {**_parameters(test), **parameters_of(given.get("parameters", {}))}
    settings = repr((sorted(parameters.items()), *(given.get(key) for key in ("cold_cache", "clocks", "graph_runs"))))
    test.unnamed_calls[settings] = number = test.unnamed_calls.get(settings, 0) + 1
    if number > 1:
        parameters["call"] = number
    item = test.item
    name = item.nodeid.removesuffix(item.name) + getattr(item, "originalname", item.name)
    return {**given, "name": name, "parameters": parameters}


def _is_autotuning(test: "RunningTest") -> bool:
    frame = inspect.currentframe()
    while frame:
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        is_library = _LIBRARY.search(file) or module.startswith(("triton.", "torch."))
        is_exempt = file == str(test.item.path) or module.startswith("cuda_events.")
        if is_library and not is_exempt and _AUTOTUNER.search(f"{module}.{frame.f_code.co_name}"):
            return True
        frame = frame.f_back
    return False


def _parameters(test: "RunningTest") -> dict[str, object]:
    """pytest's id stands in for the values that have no stable text."""
    call = getattr(test.item, "callspec", None)
    if call is None:
        return {}
    stable = {
        key: value
        for key, value in call.params.items()
        if not hasattr(value, "shape") and _STABLE_TEXT.fullmatch(str(value))
    }
    return stable if len(stable) == len(call.params) else {**stable, "id": call.id}


def table(results: list[str], *, under_checker: bool) -> str:
    from .._timing import printing, repeats, report_tables, result_file
    from .._timing.cases import Results
    from .._timing.summaries import summarise

    measured = repeats.numbered(Results(result_file.parse("\n".join(results).encode(), "the timings")))
    notes = measured.notes() + ["The race checker has slowed these down."] * under_checker
    return printing.text_of(report_tables.document_of(summarise({"": measured}), "variant", notes), None)
