"""One finding for each missing wait, in the user's terms. The model checks logs that are written here."""

import json

import pytest
from test_races_support import frame, log_of, named, op, replay, site

A, B, C = 1, 2, 3
TORCH = "/opt/torch/lib/python3.12/site-packages/torch"
LIBRARY = "/env/site-packages/cache/offload.py"


def at(line, *inner):
    return site(line, *inner, frame("train.py", line, "step"))


def work(stream, line, reads="", writes=""):
    """Each letter is a buffer."""
    accesses = [[kind, 4096 * ord(each), 64] for kind, letters in enumerate((reads, writes)) for each in letters]
    return op("work", stream=stream, site=line, accesses=accesses)


def wait(stream, awaited, line=0):
    return [op("record", stream=awaited, object=9, site=line), op("wait", stream=stream, object=9, site=line)]


SYNCHRONIZE = [op("record_context", object=7), op("host_wait", object=7)]


@pytest.fixture
def check(tmp_path):
    def run(*records):
        streams = [op("create_stream", stream=number, context=1) for number in (A, B, C)]
        done = replay(tmp_path, log_of(*streams, *map(at, range(1, 30)), *records), "--json", "report")
        assert done.stderr == ""
        return done.stdout, json.loads((tmp_path / "report").read_text())

    return run


def waits(report):
    """For each finding: which stream is to wait for which, where, and how many pairs that orders."""
    return [
        (wait["stream"], wait["awaited_stream"], wait["position"], wait["location"]["line"], len(each["pairs"]))
        for each in report["findings"]
        for wait in [each["wait"]]
    ]


CASES = {
    "many producers and consumers": (
        [work(A, 1, writes="x"), work(A, 2, writes="y"), work(B, 3, reads="y"), work(B, 4, reads="x")],
        [(B, A, "before", 3, 2)],
    ),
    "one line that takes from several": (
        [work(A, 1, writes="x"), work(B, 3, reads="x"), work(A, 2, writes="y"), work(B, 3, reads="y")],
        [(B, A, "before", 3, 2)],
    ),
    "one line that gives to several": (
        [work(A, 1, writes="x"), work(B, 2, reads="x"), work(A, 1, writes="y"), work(B, 3, reads="y")],
        [(B, A, "after", 1, 2)],
    ),
    "two hand-overs": (
        [work(A, 1, writes="x"), work(B, 2, reads="x"), work(A, 3, writes="y"), work(B, 4, reads="y")],
        [(B, A, "before", 2, 1), (B, A, "before", 4, 1)],
    ),
    "two independent producers": (
        [work(A, 1, writes="x"), work(C, 2, writes="y"), work(B, 3, reads="xy")],
        [(B, A, "before", 3, 1), (B, C, "before", 3, 1)],
    ),
    "a producer that follows another": (
        [work(A, 1, writes="x"), *wait(C, A), work(C, 2, writes="y"), work(B, 3, reads="xy")],
        [(B, C, "before", 3, 2)],
    ),
    "a consumer that follows another": (
        [work(A, 1, writes="x"), work(B, 2, reads="x"), *wait(C, B), work(C, 3, reads="x")],
        [(B, A, "before", 2, 2)],
    ),
    "a loop that lacks both directions": (
        [work(A, 1, writes="x"), work(B, 2, reads="x")] * 3,
        [(B, A, "before", 2, 1), (A, B, "before", 1, 1)],
    ),
    "three stages with no waits": (
        [work(A, 1, writes="x"), work(B, 2, reads="x", writes="y"), work(C, 3, reads="xy")],
        [(B, A, "before", 2, 1), (C, B, "before", 3, 2)],
    ),
    "a pair that first comes in a late step": (
        [work(A, 1, writes="x"), work(B, 3, reads="x"), *SYNCHRONIZE] * 50
        + [work(A, 2, writes="y"), work(A, 1, writes="x"), work(B, 3, reads="x"), work(B, 4, reads="y")],
        [(B, A, "before", 3, 2)],
    ),
    "the host": (
        [
            work(A, 1, writes="x"),
            work(A, 2, writes="y"),
            *({**work(0, 3 + n, reads=x), "work_type": 5} for n, x in enumerate("xy")),
        ],
        [(0, A, "before", 3, 2)],
    ),
}


@pytest.mark.parametrize(("records", "expected"), CASES.values(), ids=CASES)
def test_accesses_that_one_wait_would_order_are_one_finding(check, records, expected):
    assert waits(check(*records)[1]) == expected


def test_the_text_shows_the_first_pair_and_counts_the_rest(check):
    text, report = check(
        *[work(A, line, writes=chr(64 + line)) for line in range(1, 20)], work(B, 20, reads="ABCDEFGHIJKLMNOPQRS")
    )
    assert (text.count("fix:"), report["findings"][0]["count"]) == (1, 19)
    assert "the same fix mends 18 other pairs" in text and "(19 pairs, seen 19 times)" in text


def test_footprints_that_come_out_of_order_give_the_same_finding(check):
    works = CASES["many producers and consumers"][0]
    issued = [{**each, "object": number, "accesses": []} for number, each in enumerate(works, 1)]
    late = [op("footprint", object=number, accesses=works[number - 1]["accesses"]) for number in (3, 4, 1, 2)]
    assert waits(check(*issued, *late)[1]) == [(B, A, "before", 3, 2)]


def test_two_mistakes_of_the_users_stay_apart_although_one_line_of_pytorch_makes_both(check):
    linear = frame(f"{TORCH}/nn/modules/linear.py", 134, "forward")
    text, report = check(at(2, linear), at(4, linear), *CASES["two hand-overs"][0])
    assert waits(report) == CASES["two hand-overs"][1]
    assert "inside torch/nn/modules/linear.py:134 in forward" in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [(False, [(B, A, "before", 2, 1), (B, A, "before", 4, 1)]), (True, [(B, A, "before", 50, 2)])],
    ids=["a model", "a function that chooses its stream"],
)
def test_a_wait_goes_into_the_users_function_only_if_that_deals_with_streams(check, text, expected):
    inner = frame("model.py", 50, "forward")
    source = {"type": "source", **inner, "source": "x * 2", "names_streams": text}
    assert waits(check(at(2, inner), at(4, inner), source, *CASES["two hand-overs"][0])[1]) == expected


def test_a_librarys_missing_wait_is_one_finding_whoever_calls_it(check):
    inner = frame(f"{TORCH}/_ops.py", 5, "__call__"), frame(LIBRARY, 85, "prefetch"), frame(LIBRARY, 99, "update")
    sites = at(2, *inner), at(4, *inner), at(5, frame(LIBRARY, 97, "update"))
    text, report = check(*sites, *wait(C, B, 5), *CASES["two hand-overs"][0])
    assert waits(report) == [(B, A, "before", 85, 2)]
    assert "inside cache/offload.py:85 in prefetch\n           under  cache/offload.py:99 in update" in text


def test_a_collectives_stream_is_awaited_through_its_result(check):
    collective = at(1, frame(f"{TORCH}/distributed/distributed_c10d.py", 9, "all_reduce"))
    text, _ = check(collective, work(A, 1, writes="x"), work(B, 2, reads="x"))
    assert "fix: if all_reduce has async_op=True, call wait() on its result before train.py:2 in step" in text


def test_a_backward_kernel_is_told_by_its_node_and_its_forward_line(check):
    native = site(40, {"module": f"{TORCH}/lib/libtorch_cuda.so", "offset": 99})
    node = "N5torch8autograd9generated14AddmmBackward0E"
    backward = {"type": "site", "id": 41, "stack": 40, "node": node, "forward": 1}
    text, report = check(native, backward, work(B, 2, writes="x"), work(A, 41, reads="x"))
    assert "train.py:1 in step\n           in the backward pass of that line, in AddmmBackward0" in text
    assert "libtorch" not in text and "compile with -g" not in text
    assert waits(report) == [(A, B, "after", 2, 1)], "no wait can go inside the backward pass"


X = 4096 * ord("x")
SEGMENT = [named(1, "PyTorch"), op("allocate", address=X, value=20 << 20, site=9)]


def block(line, requested):
    return op("allocate_block", address=X, value=512, requested=requested, stream=A, name=1, site=line)


def test_the_memory_is_the_tensor_and_never_its_segment(check):
    name = {"type": "tensor", "address": X, "site": 8, "name": "the parameter head.bias of a Linear"}
    race = work(A, 1, writes="x"), work(B, 2, reads="x")
    text, _ = check(*SEGMENT, block(8, 400), name, *race)
    assert "of the parameter head.bias of a Linear, a tensor of 400 bytes, made at train.py:8" in text
    text, _ = check(*SEGMENT, block(8, 400), op("free_block", address=X), *race)
    assert "of a segment of 20 MiB in PyTorch's allocator" in text and "train.py:9" not in text


def test_a_block_that_is_freed_too_soon_and_reused_is_one_finding_with_both_tensors(check):
    freed = op("free_block", address=X, site=3, value=1)
    text, report = check(
        *SEGMENT,
        block(8, 400),
        work(B, 2, reads="x"),
        freed,
        work(A, 4, writes="y"),
        block(5, 100),
        work(A, 6, writes="x"),
    )
    assert [len(each["pairs"]) for each in report["findings"]] == [2]
    assert "that was freed, and the write is of a tensor of 100 bytes, made at train.py:5" in text
    assert "fix: call Tensor.record_stream on the tensor, with stream 2" in text


def test_a_blind_spot_has_its_line_and_is_shown_only_beside_other_work(check):
    def inferred(line):
        return [work(A, line, writes="x"), op("unchecked", name=1, value=1, stream=A, site=line)]

    reason, other = named(1, "inferred_stores"), work(B, 9, writes="y")
    text, report = check(reason, *inferred(1), *wait(B, A), other, *SYNCHRONIZE)
    assert "Not checked" not in text and (report["unchecked"], report["blind_spots"]) == ({"inferred_stores": 1}, [])
    text, _ = check(reason, *inferred(1), *SYNCHRONIZE, *inferred(2), other, *inferred(3))
    assert (
        "The stores of 2 launches through tensor maps were inferred, not seen. See train.py:2 and train.py:3." in text
    )


@pytest.mark.parametrize(("reason", "needs_streams"), [("threads", True), ("textures", True), ("ipc", False)])
def test_a_limit_that_needs_two_streams_is_not_shown_for_one(check, reason, needs_streams):
    alone = named(1, reason), op("unchecked", name=1, value=2, site=5), work(A, 1, writes="x")
    assert ("See train.py:5." in check(*alone)[0]) != needs_streams
    assert "See train.py:5." in check(*alone, *wait(B, A), work(B, 2, reads="x"))[0]
