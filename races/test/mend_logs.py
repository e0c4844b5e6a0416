"""Follows the advice of each finding in a log, and checks that the mended log has no race. It needs no GPU."""

import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from cuda_events._races import json_report
from cuda_events._races.baseline import Baseline
from cuda_events._races.replay import replay
from cuda_events._races.results import Results
from cuda_events._races.suppressions import Suppressions

EVENT = 1 << 62
DEPENDENT_LAUNCH = 0b11111  # The traits of races/model/operation.h that let a kernel overlap the one before it.


def findings_of(log):
    results = Results(Suppressions(None), Baseline(None))
    replay(str(log), results, keep_displaced=False)
    return json.loads(json_report.encode(results.report()))["findings"]


def _key(frame):
    return (frame["file"], frame["line"]) if frame.get("line") else (frame.get("module"), frame.get("offset"))


@dataclasses.dataclass
class Process:
    records: list

    def sites_at(self, location):
        sites = [record for record in self.records if record["type"] == "site"]
        found = {site["id"] for site in sites if location and _key(location) in map(_key, site.get("frames", ()))}
        return found | {site["id"] for site in sites if site.get("stack") in found}

    def sites_of(self, side):
        return self.sites_at(side["library_location"] or side["location"] or side["stack"][0])

    def rewrite(self, change):
        """`change` gives the operations that replace each one. It also gets the streams that exist."""
        streams, records = {0}, []
        for record in self.records:
            if record.get("op") in ("create_stream", "destroy_stream"):
                streams ^= {record["stream"]}
            changed = change(record, streams) if record["type"] == "op" else [record]
            records += [{"type": "op", "process": record["process"], **each} for each in changed]
        self.records = records

    def add_wait(self, position, sites, stream, awaited_stream):
        """As a line of code would, it waits each time. The stream on that line's side is whichever is current."""
        launch = []

        def change(op, streams):
            is_there = op.get("site") in sites and op["op"] in ("work", "allocate", "free", "free_block", "begin_graph")
            if op["op"] == "begin_graph":
                launch.append(is_there)
                is_there &= position == "before"
            elif op["op"] == "end_graph":
                is_there = launch.pop() and position == "after"
            elif launch:
                return [op]
            own = op.get("stream", 0) if op["op"] != "free_block" else stream
            waiting, awaited = (own, awaited_stream) if position == "before" else (stream, own)
            if not is_there or awaited == 0 or not {waiting, awaited} <= streams or (waiting == 0) != (stream == 0):
                return [op]
            wait = [
                {"op": "record", "stream": awaited, "object": EVENT},
                {"op": "wait" if waiting else "host_wait", "stream": waiting, "object": EVENT},
            ]
            return [*wait, op] if position == "before" else [op, *wait]

        self.rewrite(change)

    def add_edges(self, sources, targets):
        nodes, earlier = [], []
        for op in self.records:
            if op.get("op") == "begin_graph":
                nodes, earlier = [], []
            elif op.get("op") == "graph_node":
                nodes.append(op)
            elif op.get("op") in ("work", "allocate", "free") and nodes:
                if op.get("site") in targets:
                    nodes[-1]["after"] = sorted({*nodes[-1].get("after", ()), *earlier} - {len(nodes) - 1})
                earlier += [len(nodes) - 1] * (op.get("site") in sources)

    def follow(self, finding):
        first, second, wait = finding["first"], finding["second"], finding["wait"]
        if wait:
            sites = self.sites_at(wait["location"]) or self.sites_of(second)
            self.add_wait(wait["position"], sites, wait["stream"], wait["awaited_stream"])
        elif finding["grid_wait"]:  # The kernel waits first, so its early accesses are ordinary ones.
            sites = self.sites_of(second)
            for op in self.records:
                if op.get("op") == "work" and op.get("site") in sites:
                    op["traits"] = op.get("traits", 0) & ~DEPENDENT_LAUNCH
        elif first["kind"] in ("block_free", "free"):  # The memory is kept alive.
            sites = self.sites_of(first)
            self.rewrite(
                lambda op, _: (
                    [] if op.get("free_site", op["op"] in ("free", "free_block") and op.get("site")) in sites else [op]
                )
            )
        elif frees := [pair for pair in finding["pairs"] if pair["second"]["kind"] == "block_free"]:
            for pair in frees:
                self.add_wait(
                    "before", self.sites_of(pair["second"]), pair["second"]["stream"], pair["first"]["stream"]
                )
        elif first["graph_launch"] and first["graph_launch"] == second["graph_launch"]:
            self.add_edges(self.sites_of(first), self.sites_of(second))
        else:
            self.add_wait("before", self.sites_of(second), second["stream"], first["stream"])


def mend(log, mended):
    """Writes the mended log, and returns the findings whose advice it has followed."""
    records = [json.loads(line) for line in log.read_text().splitlines()]
    findings, body = findings_of(log), []
    for number in dict.fromkeys(record.get("process") for record in records[1:-1]):
        process = Process([record for record in records[1:-1] if record.get("process") == number])
        for finding in findings if number else ():
            process.follow(finding)
        body += process.records
    mended.write_text("".join(json.dumps(record) + "\n" for record in (records[0], *body, records[-1])))
    return findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="as run_corpus.py --logs keeps them")
    followed = failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for log in parser.parse_args().logs:
            followed += len(mend(log, mended := Path(folder, "log")))
            for left in findings_of(mended):
                failures += 1
                print(f"FAILED {log.name}: {left['hazard']} remains. Its advice: {left['fixes'][0]}")
    print(f"The advice of {followed} findings was followed, and {failures} remain.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
