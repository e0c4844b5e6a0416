"""Writes a program as Python that calls the driver, in the names that execute.py provides.

Each step makes its call from a line of its own, by which a finding names it.
"""

from outline import CAPTURE_EVENT
from steps import (
    CAPTURING,
    KERNELS,
    MEMORY,
    Graph,
    Handover,
    HostWait,
    Launch,
    Record,
    Wait,
    WaitValue,
    Work,
    WriteValue,
    flatten,
)

_COPIES = {"copy": "cuMemcpyDtoD", "upload": "cuMemcpyHtoD", "download": "cuMemcpyDtoH"}


def _address(place):
    return f"{place.memory} + {place.begin}"


def _operands(work):
    target = work.accesses["write"]
    size = target.end - target.begin
    if work.kind in KERNELS:
        ranges = (f"{role}=({_address(each)}, {each.end - each.begin})" for role, each in sorted(work.accesses.items()))
        return ", ".join(ranges)
    return f"{_address(target)}, {0 if work.kind == 'memset' else _address(work.accesses['read'])}, {size}"


def _call(step):
    match step:
        case Work("kernel" | "store", stream):
            return f"cuLaunchKernel(*touch({stream}, {_operands(step)}))"
        case Work("memset", stream):
            return f"cuMemsetD8Async({_operands(step)}, {stream})"
        case Work(kind, blocks=True):
            return f"{_COPIES[kind]}({_operands(step)})"
        case Work(kind, stream):
            return f"{_COPIES[kind]}Async({_operands(step)}, {stream})"
        case Record(stream, event):
            return f"cuEventRecord(event[{event}], {stream})"
        case Wait(stream, event):
            return f"cuStreamWaitEvent({stream}, event[{event}], 0)"
        case HostWait(None, None):
            return "cuCtxSynchronize()"
        case HostWait(stream, event, polls):
            prefix, handle = ("cuStream", stream) if stream else ("cuEvent", f"event[{event}]")
            return f"while {prefix}Query({handle}) == NOT_READY: pass" if polls else f"{prefix}Synchronize({handle})"
        case WriteValue(stream, word, value):
            return f"cuStreamWriteValue32({stream}, words + {word}, {value}, 0)"
        case WaitValue(stream, word, value, equal):
            return f"cuStreamWaitValue32({stream}, words + {word}, {value}, {'EQUAL' if equal else 'AT_LEAST'})"
        case Launch(stream, graph):
            return f"cuGraphLaunch(executable[{graph.number}], {stream})"


def _explicit_nodes(graph):
    numbers = {node: number for number, node in enumerate(graph.body)}
    for node, number in numbers.items():
        after = ", ".join(f"node[{numbers[each]}]" for each in node.after)
        place = f"node[{number}], graph, *after({after})"
        if node.kind in KERNELS:
            yield node, f"cuGraphAddKernelNode({place}, kernel_node({_operands(node)}))"
        elif node.kind == "memset":
            yield node, f"cuGraphAddMemsetNode({place}, memset_node({_operands(node)}), context)"
        else:
            yield node, f"cuGraphAddMemcpyNode({place}, copy_node({_operands(node)}), context)"


def _graph_lines(graph):
    if graph.captured:
        yield None, f"cuStreamBeginCapture({CAPTURING[0]}, 0)"
        yield from _lines(graph.body)
        yield None, f"cuStreamEndCapture({CAPTURING[0]}, graph)"
    else:
        yield None, "cuGraphCreate(graph, 0)"
        yield from _explicit_nodes(graph)
    yield None, f"cuGraphInstantiateWithFlags(executable[{graph.number}], graph, 0)"
    yield None, "cuGraphDestroy(graph)"


def _lines(steps):
    for step in steps:
        match step:
            case Graph():
                yield from _graph_lines(step)
            case Handover(joined, body):
                yield None, "@on_new_thread" if joined else "@through_queue"
                yield None, "def _():"
                yield from ((inner, f"    {text}") for inner, text in _lines(body))
            case _:
                yield step, f"pass  # dropped: {_call(step)}" if getattr(step, "dropped", False) else _call(step)


def write(steps):
    """The text, and the step at each line's number."""
    graphs = sum(isinstance(step, Graph) for step in flatten(steps))
    start = [
        f"for number in range({CAPTURE_EVENT + 1}): cuEventCreate(event[number], 0)",
        f"cuMemsetD8Async(words, 0, {MEMORY['words']}, s0)",
        "cuCtxSynchronize()",
    ]
    end = [
        "cuCtxSynchronize()",
        f"for number in range({CAPTURE_EVENT + 1}): cuEventDestroy(event[number])",
        f"for number in range({graphs}): cuGraphExecDestroy(executable[number])",
    ]
    lines = [*((None, text) for text in start), *_lines(steps), *((None, text) for text in end)]
    return "".join(f"{text}\n" for _, text in lines), {number: step for number, (step, _) in enumerate(lines, 1)}
