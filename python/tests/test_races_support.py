"""Stand-ins for a program under the collector, which write its records themselves, and so need no GPU."""

import json
import os
import subprocess
import sys
import textwrap

COMMAND = [sys.executable, "-m", "cuda_events", "races"]

_PRELUDE = """
import json, os, signal, sys

def write(data):
    with open(f"{os.environ['CUDA_EVENTS_RACES_DIR']}/{os.getpid()}.jsonl", "ab") as file:
        file.write(data)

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
    checked = {"kernels": 80, "copies": 1, "memsets": 0, "streams": 2}
    return {"type": "totals", "checked": checked, "unchecked": unchecked, "in_flight": in_flight}


SITES = [site(1, frame("pipeline.py", 31, "produce")), site(2, frame("pipeline.py", 47, "consume"))]
RACY = [PROCESS, *SITES, finding()]


def program(records=(), then=""):
    """The command line of a program that writes the records, and then runs more Python."""
    return [sys.executable, "-c", _PRELUDE + (f"emit(*{list(records)!r})\n" if records else "") + textwrap.dedent(then)]


def races(*arguments, variables=None, **options):
    environment = {**os.environ, **(variables or {})}
    command = [*COMMAND, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False, **options)


def check(folder, records, *options, then=""):
    """Runs such a program. Returns the finished command and its JSON report."""
    done = races("--json", folder / "report.json", *options, "--", *program(records, then))
    return done, json.loads((folder / "report.json").read_text())
