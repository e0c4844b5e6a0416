"""Which work races, by the rules of docs/races_method.rst. It is a plain closure, and shares nothing with the model."""

import graphlib
import itertools
from collections import defaultdict

from steps import (
    BLOCKING,
    CAPTURING,
    LEGACY,
    PER_THREAD,
    Graph,
    Handover,
    HostWait,
    Launch,
    Record,
    Wait,
    WaitValue,
    Work,
    WriteValue,
)


def conflict(one, other):
    """Whether two steps of work touch a byte that at least one of them writes."""
    for writer, user in ((one, other), (other, one)):
        if target := writer.accesses.get("write"):
            for used in user.accesses.values():
                if target.overlaps(used):
                    return True
    return False


class Order:
    """The happens-before order of a program. Raises graphlib.CycleError if the program would hang.

    A node is a number. A run is a step of work, with the launch that ran it if it is in a graph.
    """

    def __init__(self, steps):
        self.runs = {}  # To its node.
        self._follows = [[]]  # By node. The first is the start of the program.
        self._host = 0
        self._last = defaultdict(int)  # By stream, and by graph for its latest launch.
        self._recorded = defaultdict(int)
        self._writes = defaultdict(list)  # By word, since it was last cleared.
        self._closed = []  # The value waits that no write has satisfied yet, with their nodes.
        self._opened = {}  # A value wait, to the node just before it and that of its write.
        self._issue_all(steps, "main", None)
        assert not self._closed, "a wait is never satisfied"

        self._before = {}  # By node, with a bit for each node that comes before it.
        for node in graphlib.TopologicalSorter(dict(enumerate(self._follows))).static_order():
            self._before[node] = 0
            for earlier in self._follows[node]:
                self._before[node] |= self._before[earlier] | 1 << earlier
        self._nodes_of = defaultdict(list)
        for (work, _), node in self.runs.items():
            self._nodes_of[work].append(node)

    def races(self, run, other):
        return self._unordered(self.runs[run], self.runs[other]) and conflict(run[0], other[0])

    def first_race(self):
        """Two runs that race, or None."""
        return next((pair for pair in itertools.combinations(self.runs, 2) if self.races(*pair)), None)

    def concurrent(self, work, other):
        """Whether any run of the one is unordered with any run of the other."""
        return any(self._unordered(left, right) for left in self._nodes_of[work] for right in self._nodes_of[other])

    def stale_waits(self):
        """The value waits that add no order."""
        return [wait for wait, (before, write) in self._opened.items() if self._before[before] >> write & 1]

    def _unordered(self, left, right):
        return left != right and not (self._before[left] >> right & 1 or self._before[right] >> left & 1)

    def _add(self, *follows):
        self._follows.append([self._host, *follows])
        return len(self._follows) - 1

    def _append(self, stream, thread, *follows):
        blocking = [each for each in self._last if each in BLOCKING or isinstance(each, tuple)]
        if stream == LEGACY:
            follows = (*follows, *(self._last[each] for each in blocking))
        elif stream in (*BLOCKING, PER_THREAD):
            follows = (*follows, self._last[LEGACY])
        key = (stream, thread) if stream == PER_THREAD else stream
        self._last[key] = self._add(self._last[key], *follows)
        return self._last[key]

    def _issue_all(self, steps, thread, launch):
        for step in steps:
            if not getattr(step, "dropped", False):
                self._issue(step, thread, launch)

    def _issue(self, step, thread, launch):
        match step:
            case Work():
                self._issue_work(step, thread, launch)
            case Record(stream, event):
                self._recorded[event] = self._append(stream, thread)
            case Wait(stream, event):
                self._append(stream, thread, self._recorded[event])
            case HostWait(None, None):
                self._host = self._add(*self._last.values())
            case HostWait(None, event):
                self._host = self._add(self._recorded[event])
            case HostWait(stream):
                self._host = self._add(self._append(stream, thread))
            case WriteValue(stream, word, value):
                self._writes[word].append((value, self._append(stream, thread)))
                self._open_gates()
            case WaitValue(stream):
                self._closed.append((step, self._append(stream, thread), self._append(stream, thread)))
                self._open_gates()
            case Launch(stream, graph):
                start = self._append(stream, thread, self._last[graph])
                self._last.update(dict.fromkeys([*CAPTURING, None], start))
                self._issue_all(graph.body, thread, step)
                self._last[graph] = self._append(stream, thread, *range(start, len(self._follows)))
            case Handover(joined, body):
                self._issue_all(body, step if joined else "queue", None)
            case Graph():
                pass

    def _issue_work(self, work, thread, launch):
        if work.stream is None:
            node = self._add(self._last[None], *(self.runs[each, launch] for each in work.after))
        else:
            node = self._append(work.stream, thread)
        self.runs[work, launch] = node
        if work.blocks:
            self._host = self._add(node)
        if (target := work.accesses.get("write")) and target.memory == "words":
            self._writes[target.begin].clear()

    def _open_gates(self):
        """A wait follows the earliest write that satisfies it. Every word starts as 0.

        The order of issue tells which that is, since a program orders each word's writes and resets.
        """
        for entry in list(self._closed):
            wait, before, gate = entry
            write = next((node for value, node in [(0, 0), *self._writes[wait.word]] if value >= wait.value), None)
            if write is not None:
                self._follows[gate].append(write)
                self._opened[wait] = before, write
                self._closed.remove(entry)
