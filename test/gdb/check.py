"""Runs inside gdb: stops subjects.cpp, and compares what its values print with what they should."""

import re

import gdb

HANDLE = "0x[0-9a-f]+0"
TIME = r"([\d.]+) (ns|us|ms|s)\b"
SAMPLES = rf"median {TIME}, 3 samples from {TIME} to {TIME}, max_samples(, warning: \w+)*, warning: high_noise.*?"


def printed(expression):
    return gdb.execute(f"output {expression}", to_string=True)


def handle(name):
    return hex(int(gdb.parse_and_eval(f"is_{name}")))


def number(name):
    return float(gdb.parse_and_eval(f"is_{name}"))


def expectations():
    speedup = re.escape(f"speed-up {number('speedup'):.4g} ({number('low'):.4g} to {number('high'):.4g})")
    unnamed = f"cuda_events::measurement: {SAMPLES}"
    return {
        "stream": f"cuda::stream {handle('stream')}",
        "no_stream": "cuda::stream empty",
        "null_stream": "cuda::stream_ref null stream",
        "legacy": "cuda::stream_ref legacy stream",
        "per_thread": "cuda::stream_ref per-thread stream",
        "event": f"cuda::event {handle('event')}",
        "reference": f".*cuda::event {handle('event')}",
        "view": f"cuda::event_ref {handle('event')}",
        "timed": f"cuda::timed_event {handle('timed')}",
        "no_event": "cuda::event empty",
        "typed": rf"cuda_events::basic_event<timing\|blocking_sync> {handle('typed')}",
        "fresh": f"cuda_events::basic_event<none> {HANDLE}, never recorded",
        "no_typed": "cuda_events::basic_event<none> empty",
        "dynamic": f"cuda_events::basic_event<dynamic: interprocess> {handle('dynamic')}",
        "typed_view": f"cuda_events::basic_event_ref<timing> {handle('typed')}",
        "dynamic_view": rf"cuda_events::basic_event_ref<dynamic: timing\|blocking_sync> {handle('typed')}",
        "lease": f"cuda_events::event_lease<timing> {handle('lease')}",
        "no_lease": "cuda_events::event_lease<none> empty",
        "reached": f"cuda_events::polled_event {HANDLE}, done",
        "held": f"cuda_events::polled_event {HANDLE}, pending",
        "no_polled": "cuda_events::polled_event empty",
        "signalled": "cuda_events::host_event signalled",
        "closed": "cuda_events::host_event pending",
        "spent": "cuda_events::host_event empty",
        "result": f'cuda_events::measurement "a name too long to be stored in place": {SAMPLES}',
        "versus": f"cuda_events::comparison: {speedup} = {{baseline = {unnamed}, candidate = {unnamed}}}",
        # As before its constructor has run: the state's address is a stream's handle, which points at nothing.
        "*(typeof(&spent)) &is_stream": "cuda_events::host_event <unreadable: .*>",
        "fence": 'cuda_events::wait_entry: fence "swap" of Kokkos Cuda instance 2, 5 us',
        "global_fence": 'cuda_events::wait_entry: fence "" of all Kokkos OpenMP instances, 0 ns',
        "plain_wait": "{device = -1, .*event_id = 7, .*}",
    }


def check():
    expected = expectations()
    for expression, pattern in expected.items():
        text = printed(expression)
        print(f"{expression} = {text}")
        assert re.fullmatch(pattern, text), f"that is not {pattern}"
    for name, (size, unit) in zip(("median", "min", "max"), re.findall(TIME, printed("result")), strict=True):
        shown = float(size) * 1000 ** ("ns", "us", "ms", "s").index(unit)
        assert abs(shown - number(name)) <= 1 + number(name) / 1000, f"the {name} is {number(name)} ns"
    print(f"all {len(expected)} values print as expected")


gdb.execute("set may-call-functions off")
gdb.execute("break look")
try:
    gdb.execute("run")
except gdb.error as error:
    if "During startup" not in str(error) and "ptrace" not in str(error):
        raise
    print(f"skipped: gdb may not trace a program here: {error}")
else:
    gdb.execute("up")
    check()
