"""Stand-ins for a program under the collector, which write its records themselves, and so need no GPU."""

import json
import os
import subprocess
import sys
import textwrap

COMMAND = [sys.executable, "-m", "cuda_events", "races"]

_PRELUDE = """
import json, os, signal, struct, sys

def write(data, suffix="jsonl"):
    with open(f"{os.environ['CUDA_EVENTS_RACES_DIR']}/{os.getpid()}.{suffix}", "ab") as file:
        file.write(data)

def state(in_flight, unwritten):
    write(struct.pack("=QQ", in_flight, unwritten), "state")

def emit(*records):
    write(b"".join(json.dumps(record).encode() + b"\\n" for record in records))
"""

PROCESS = {"type": "process", "pid": 123, "command": "pipeline"}
END = {"type": "end"}


def frame(file, line, function):
    return {"file": file, "line": line, "function": function}


def site(number, *frames):
    return {"type": "site", "id": number, "frames": list(frames)}


def side(access, name, stream, site, kind="kernel", **others):
    fields = {"access": access, "kind": kind, "name": name, "stream": stream, "site": site}
    return {**fields, "stream_name": "", "range": "", "graph_launch": 0, **others}


def finding(number=1, **others):
    return {
        "type": "finding",
        "id": number,
        "hazard": "read after write",
        "doubt": "",
        "first": side("write", "_Z4fillPf", 14, 1),
        "second": side("read", "_Z5twicePfPKf", 15, 2),
        "address": 4096,
        "bytes": 1 << 20,
        "allocation": None,
        "last_wait": None,
        **others,
    }


def totals(in_flight=0, **unchecked):
    checked = {"kernels": 80, "marked_kernels": 12, "copies": 1, "memsets": 0, "streams": 2}
    return {"type": "totals", "checked": checked, "unchecked": unchecked, "in_flight": in_flight}


SITES = [site(1, frame("pipeline.py", 31, "produce")), site(2, frame("pipeline.py", 47, "consume"))]
RACY = [PROCESS, *SITES, finding()]
CLEAN = [PROCESS, totals(), END]


def op(kind, **fields):
    return {"type": "op", "op": kind, **fields}


def named(number, text):
    return op("define_name", name=number, text=text)


def kernel(stream, access, name=0, site=0):
    """The operation of a kernel that reads or writes a buffer, which is the same for all."""
    return op("work", stream=stream, name=name, site=site, accesses=[[["read", "write"].index(access), 4096, 64]])


STREAMS = [op("create_stream", stream=number, context=1) for number in (1, 2)]
HEADER = b'{"format":"cuda-events races log","version":5}\n'
CLOSING = b'{"type":"close"}\n'


def lines(*records, process=1):
    return b"".join(json.dumps({**record, "process": process}).encode() + b"\n" for record in records)


def log_of(*records, version=5):
    return HEADER.replace(b"5", b"%d" % version) + lines(PROCESS, *records, END) + CLOSING


def replay(folder, content, *options, **settings):
    (folder / "log").write_bytes(content)
    return races("--replay", "log", *options, cwd=folder, **settings)


def exponential_name(levels):
    """Of f(P<int, int>, P<P<int, int>, P<int, int>>, ...), in which each parameter is twice as long as the last."""
    references = (f"S{level}_" for level in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:levels])
    return "_Z1f1PIiiE" + "".join(f"S_I{each}{each}E" for each in references)


def program(records=(), then=""):
    """The command line of a program that writes the records, and then runs more Python."""
    return [sys.executable, "-c", _PRELUDE + (f"emit(*{list(records)!r})\n" if records else "") + textwrap.dedent(then)]


def races(*arguments, variables=None, **options):
    environment = {**os.environ, **(variables or {})}
    command = [*COMMAND, *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run(command, env=environment, text=True, check=False, **options)


def check(folder, records, *options, then=""):
    """Runs such a program. Returns the finished command and its JSON report."""
    done = races("--json", folder / "report.json", *options, "--", *program(records, then))
    return done, json.loads((folder / "report.json").read_text())
