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


def _statement(step, mended):
    is_dropped = getattr(step, "dropped", False)
    if step not in mended:
        return f"pass  # dropped: {_call(step)}" if is_dropped else _call(step)
    correct = _call(mended[step])
    if not is_dropped:
        return f"{_call(step)} if late else {correct}"
    return correct.replace("while", "while not late and") if correct.startswith("while") else f"if not late: {correct}"


def _indented(lines):
    return ((step, f"    {text}") for step, text in lines)


def _explicit_nodes(graph, mended):
    numbers = {node: number for number, node in enumerate(graph.body)}
    for node, number in numbers.items():
        after = ", ".join(f"node[{numbers[each]}]" for each in mended.get(node, node).after)
        if node in mended:
            after = f"*[{after}][late:]"
        place = f"node[{number}], graph, *after({after})"
        if node.kind in KERNELS:
            yield node, f"cuGraphAddKernelNode({place}, kernel_node({_operands(node)}))"
        elif node.kind == "memset":
            yield node, f"cuGraphAddMemsetNode({place}, memset_node({_operands(node)}), context)"
        else:
            yield node, f"cuGraphAddMemcpyNode({place}, copy_node({_operands(node)}), context)"


def _graph_lines(graph, mended):
    if graph.captured:
        yield None, f"cuStreamBeginCapture({CAPTURING[0]}, 0)"
        yield from _lines(graph.body, mended)
        yield None, f"cuStreamEndCapture({CAPTURING[0]}, graph)"
    else:
        yield None, "cuGraphCreate(graph, 0)"
        yield from _explicit_nodes(graph, mended)
    yield None, f"cuGraphInstantiateWithFlags(executable[{graph.number}], graph, 0)"
    yield None, "cuGraphDestroy(graph)"


def _lines(steps, mended):
    for step in steps:
        match step:
            case Graph(number, body=body) if any(each in mended for each in body):
                yield None, f"if turn > 0: cuGraphExecDestroy(executable[{number}])"
                yield from _graph_lines(step, mended)
            case Graph():
                yield None, "if turn == 0:"  # A graph's first launch is always marked.
                yield from _indented(_graph_lines(step, mended))
            case Handover(joined, body):
                yield None, "@on_new_thread" if joined else "@through_queue"
                yield None, "def _():"
                yield from _indented(_lines(body, mended))
            case _:
                yield step, _statement(step, mended)


def _plain(*texts):
    return [(None, text) for text in texts]


def write(program, turns, late):
    """The text, and the step at each line's number. The steps run `turns` times, with the mistake in turn `late`."""
    graphs = sum(isinstance(step, Graph) for step in flatten(program.steps))
    turn = [
        *_plain(
            f"late = turn == {late}",
            f"for number in range({CAPTURE_EVENT + 1}): cuEventCreate(event[number], 0)",
            f"cuMemsetD8Async(words, 0, {MEMORY['words']}, s0)",
            "cuCtxSynchronize()",
        ),
        *_lines(program.steps, program.mended),
        *_plain("cuCtxSynchronize()", f"for number in range({CAPTURE_EVENT + 1}): cuEventDestroy(event[number])"),
    ]
    lines = [
        *_plain(f"buffer = [allocate(size) for size in {program.buffers}]", f"for turn in watched_range({turns}):"),
        *_indented(turn),
        *_plain(
            f"for number in range({graphs}): cuGraphExecDestroy(executable[number])",
            "for address in buffer: cuMemFree(address)",
        ),
    ]
    return "".join(f"{text}\n" for _, text in lines), {number: step for number, (step, _) in enumerate(lines, 1)}
