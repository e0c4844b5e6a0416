"""The order of a log's operations, as vector clocks. It shares no code with the checker, whose results it explains.

A chain is a sequence of work that is ordered without any wait. A clock maps each chain to the index, in the log, of
its latest work that has happened before. Clocks are never changed in place.
"""

from collections import defaultdict

HOST = 0
NON_BLOCKING, BLOCKING, LEGACY = range(3)


def is_work(op):
    return op["op"] == "work" or (op["op"] in ("allocate", "free") and "stream" in op)


def chains_of(ops):
    """The chain of each work, by index. A stream is one, and a graph adds another at each branch."""
    chains, graphs = {}, {}
    for index, op in enumerate(ops):
        stream = op.get("stream", HOST)
        if op["op"] == "begin_graph":
            graphs[stream] = {"nodes": 0, "ends": {None: stream}}
        elif op["op"] == "graph_node":
            graph = graphs[stream]
            continued = [node for node in op.get("after", [None]) if node in graph["ends"]]
            graph["chain"] = graph["ends"].pop(continued[0]) if continued else ("branch", index)
            graph["ends"][graph["nodes"]] = graph["chain"]
            graph["nodes"] += 1
        elif op["op"] == "end_graph":
            del graphs[stream]
        elif is_work(op):
            chains[index] = graphs[stream]["chain"] if stream in graphs else stream
    return chains


def join(*clocks):
    joined = {}
    for clock in clocks:
        later = {chain: index for chain, index in clock.items() if index > joined.get(chain, -1)}
        if later:
            joined = joined | later if joined else clock
    return joined


class Order:
    """Follows the operations of one process, as if those whose indices are in `removed` were not there."""

    def __init__(self, ops, chains, removed=frozenset()):
        self._chains = chains
        self._opened = {}
        # A gate may be opened by a later operation, which the next pass then knows of.
        opened_before = None
        while opened_before != self._opened:
            opened_before = dict(self._opened)
            self._follow(ops, removed)

    def _follow(self, ops, removed):
        self.work = {}
        """The clock of each work, by index."""
        self.known = {}
        """What the host knows after each of its waits, by index."""
        self.reuses = {}
        """The clock of each reuse's event, by index."""
        self._host = {}
        self._streams, self._events, self._contexts = (defaultdict(dict) for _ in range(3))
        self._created, self._graphs, self._closed, self._written = {}, {}, {}, defaultdict(list)
        for index, op in enumerate(ops):
            if is_work(op):
                self._add_work(index, op.get("stream", HOST))
            elif index not in removed and (handler := getattr(self, f"_on_{op['op']}", None)):
                handler(index, op)
            if op["op"] == "host_wait":
                self.known[index] = self._host

    def _streams_of(self, context, kind=None):
        return [
            self._streams[stream]
            for stream, (own_context, own_kind) in self._created.items()
            if context in (0, own_context) and kind in (None, own_kind)
        ]

    def _issue(self, stream, *awaited):
        """Moves the stream behind `awaited`, and behind all that its next operation follows anyway."""
        context, kind = self._created[stream]
        if kind != NON_BLOCKING and stream not in self._graphs:
            awaited += (*self._streams_of(context, BLOCKING if kind == LEGACY else LEGACY),)
        self._streams[stream] = join(self._streams[stream], self._host, self._contexts[context], *awaited)
        return self._streams[stream]

    def _add_work(self, index, stream):
        if stream == HOST:
            self.work[index] = self._host = self._host | {HOST: index}
        else:
            self.work[index] = self._streams[stream] = self._issue(stream) | {self._chains[index]: index}

    def _on_create_stream(self, _, op):
        self._created[op["stream"]] = op.get("context", 0), op.get("stream_type", NON_BLOCKING)

    def _on_record(self, _, op):
        self._events[op["object"]] = self._issue(op["stream"])

    def _on_record_context(self, _, op):
        self._events[op["object"]] = join(*self._streams_of(op.get("context", 0)))

    def _on_copy_event(self, _, op):
        self._events[op["object"]] = self._events[op.get("value")]

    def _on_join_event(self, _, op):
        self._events[op["object"]] = join(self._events[op["object"]], self._events[op.get("value")])

    def _on_destroy_event(self, _, op):
        self._events.pop(op["object"], None)

    def _on_wait(self, _, op):
        self._issue(op["stream"], self._events[op.get("object")])

    def _on_context_wait(self, _, op):
        self._contexts[op["context"]] = join(self._contexts[op["context"]], self._events[op["object"]])

    def _on_host_wait(self, _, op):
        self._host = join(self._host, self._events[op.get("object")])

    def _on_reuse(self, index, op):
        self.reuses[index] = self._events[op.get("object")]

    def _on_gate(self, index, op):
        """Every wait for a value is taken as one for a counter to reach it."""
        writers = (clock for value, clock in self._written[op.get("address")] if value >= op.get("value", 0))
        if (writer := next(writers, None)) is None:
            self._closed[op["object"]] = index, op
        self._issue(op["stream"], writer or self._opened.get(index, {}))

    def _on_write_value(self, _, op):
        value, clock = op.get("value", 0), self._issue(op["stream"])
        self._written[op["address"]].append((value, clock))
        for number, (index, gate) in list(self._closed.items()):
            if gate.get("address") == op["address"] and value >= gate.get("value", 0):
                self._opened[index] = clock
                del self._closed[number]

    def _on_release(self, _, op):
        if op["object"] in self._closed:
            self._opened[self._closed.pop(op["object"])[0]] = self._host

    def _on_begin_graph(self, _, op):
        self._issue(op["stream"])
        self._graphs[op["stream"]] = []

    def _on_graph_node(self, _, op):
        ends = self._graphs[op["stream"]]  # The graph's start, and then the end of each node.
        ends.append(self._streams[op["stream"]])
        self._streams[op["stream"]] = join(ends[0], *(ends[node + 1] for node in op.get("after", [])))

    def _on_end_graph(self, _, op):
        self._streams[op["stream"]] = join(self._streams[op["stream"]], *self._graphs.pop(op["stream"]))
