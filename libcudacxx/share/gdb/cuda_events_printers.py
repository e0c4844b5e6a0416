"""gdb printers for cuda-events, and for NVIDIA's cuda::event and cuda::stream. Load them with `source`.

They only read memory, so they also work on a core file, and never disturb the driver or a stream capture.
"""

import re
from collections.abc import Callable, Iterator

import gdb
import gdb.printing

FLAG_NAMES = ("timing", "blocking_sync", "interprocess")
DYNAMIC_FLAGS = 8
SPECIAL_STREAMS = {0: "null stream", 1: "legacy stream", 2: "per-thread stream", 2**64 - 1: "empty"}
# See detail/trace/instance_id.h.
BACK_ENDS = ("Serial", "OpenMP", "Cuda", "HIP", "OpenMPTarget", "HPX", "Threads", "SYCL", "OpenACC", "NextSilicon")


def scalars(value: gdb.Value) -> Iterator[gdb.Value]:
    """The numbers and pointers inside a value, in order. So no private name of another library is needed."""
    kind = value.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_STRUCT:
        yield value
        return
    for field in kind.fields():
        if hasattr(field, "bitpos"):  # A static member has none.
            yield from scalars(value[field])


def first(value: gdb.Value) -> gdb.Value:
    return next(scalars(value))


def pointer_to(name: str, value: gdb.Value) -> gdb.Value:
    """The pointer to a type of that name, inside a smart pointer."""
    return next(each for each in scalars(value) if str(each.type.strip_typedefs()).endswith(f"::{name} *"))


def extent(vector: gdb.Value) -> tuple[gdb.Value, int]:
    begin, end, *_ = scalars(vector)
    return begin, int(end - begin)


def enumerator(value: gdb.Value) -> str:
    return str(value).rpartition("::")[2]


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.4g} {unit}"
    return f"{nanoseconds:.0f} ns"


def event_handle(address: int) -> str:
    return hex(address) if address else "empty"


def flags_of(value: gdb.Value) -> str:
    """The template argument of a typed event, with the flags that a dynamic one has."""
    bits = int(value.type.strip_typedefs().template_argument(0))
    dynamic = bits == DYNAMIC_FLAGS
    if dynamic:
        bits = int(value["flags_"])
    names = "|".join(name for bit, name in enumerate(FLAG_NAMES) if bits >> bit & 1) or "none"
    return f"<dynamic: {names}>" if dynamic else f"<{names}>"


def owned_handle(value: gdb.Value) -> str:
    bits = int(value["bits_"])
    return event_handle(bits & ~1) + (", never recorded" if bits & 1 else "")


def core_event(value: gdb.Value) -> str:
    return " " + event_handle(int(first(value)))


def core_stream(value: gdb.Value) -> str:
    handle = int(first(value))
    return " " + SPECIAL_STREAMS.get(handle, hex(handle))


def basic_event(value: gdb.Value) -> str:
    return f"{flags_of(value)} {owned_handle(value['handle_'])}"


def basic_event_ref(value: gdb.Value) -> str:
    return f"{flags_of(value)} {event_handle(int(value['handle_']))}"


def event_lease(value: gdb.Value) -> str:
    return f"{flags_of(value)} {event_handle(int(value['lease_']['event_']))}"


def polled_event(value: gdb.Value) -> str:
    state = value["state_"]
    cell = pointer_to("counter_cell", state["counter_"])
    if not cell:
        return " empty"
    return f" {owned_handle(state['event_'])}, {'done' if cell['value'] == cell['target'] else 'pending'}"


def host_event(value: gdb.Value) -> str:
    state = pointer_to("host_state", value["state_"])
    if not state:
        return " empty"
    return " signalled" if state["done_"] else " pending"


def measurement(value: gdb.Value) -> str:
    times, count = extent(value["ascending_"])
    if count <= 0:
        return " empty"
    name = first(value["name_"]).string(errors="replace")
    warnings, warning_count = extent(value["warnings_"])
    parts = [
        f"median {duration(int(first(value['median_'])))}",
        f"{count} {'sample' if count == 1 else 'samples'}"
        f" from {duration(float(times[0]))} to {duration(float(times[count - 1]))}",
        enumerator(value["stopped_by_"]),
        *(f"warning: {enumerator(warnings[index])}" for index in range(min(warning_count, 16))),
    ]
    return (f' "{name}": ' if name else ": ") + ", ".join(parts)


def comparison(value: gdb.Value) -> str:
    speedup = value["on_gpu_"]
    low, high = (float(speedup["known"][end]) for end in ("low", "high"))
    return f": speed-up {float(speedup['value']):.4g} ({low:.4g} to {high:.4g})"


def is_fence(wait: gdb.Value) -> bool:
    try:
        return bool(wait["fence"])
    except gdb.error:
        return False


def fence(wait: gdb.Value) -> str:
    label = first(wait["label"]).string(errors="replace")
    index, instance = divmod(int(wait["device"]) % 2**32, 2**24)
    back_end = "Kokkos " + (BACK_ENDS[index] if index < len(BACK_ENDS) else f"back end {index}")
    special = {0: f"all {back_end} instances", 2**24 - 1: f"the {back_end} copy stream"}
    blocked = duration(int(first(wait["end"])) - int(first(wait["time"])))
    return f': fence "{label}" of {special.get(instance, f"{back_end} instance {instance}")}, {blocked}'


class Printer:
    """Prints the type's name and what `describe` says."""

    def __init__(self, name: str, describe: Callable[[gdb.Value], str], value: gdb.Value) -> None:
        self._name = name
        self._describe = describe
        self._value = value

    def to_string(self) -> str:
        try:
            return self._name + self._describe(self._value)
        except (gdb.error, StopIteration) as error:  # Not yet constructed, optimised out, or without debug information.
            return f"{self._name} <unreadable: {error}>"


class ComparisonPrinter(Printer):
    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        yield "baseline", self._value["baseline_"]
        yield "candidate", self._value["candidate_"]


DESCRIPTIONS = {
    "cuda::event_ref": core_event,
    "cuda::event": core_event,
    "cuda::timed_event": core_event,
    "cuda::stream_ref": core_stream,
    "cuda::stream": core_stream,
    "cuda_events::basic_event": basic_event,
    "cuda_events::basic_event_ref": basic_event_ref,
    "cuda_events::event_lease": event_lease,
    "cuda_events::polled_event": polled_event,
    "cuda_events::host_event": host_event,
    "cuda_events::measurement": measurement,
    "cuda_events::comparison": comparison,
}
# A name, without its inline namespaces and its template argument.
TYPE_NAME = re.compile(r"(cuda|cuda_events)::(?:v\d+::|__\w+::)*(\w+)(?:<[^<>]*>)?")


class Lookup:
    """What `info pretty-printer` lists and `disable pretty-printer` turns off."""

    name = "cuda-events"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printer | None:
        if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        found = TYPE_NAME.fullmatch(value.type.strip_typedefs().tag or "")
        name = "::".join(found.groups()) if found else ""
        if name == "cuda_events::wait_entry" and is_fence(value):  # The members of any other wait speak for themselves.
            return Printer(name, fence, value)
        if name not in DESCRIPTIONS:
            return None
        describe = DESCRIPTIONS[name]
        return (ComparisonPrinter if describe is comparison else Printer)(name, describe, value)


gdb.printing.register_pretty_printer(None, Lookup(), replace=True)
