"""Draws a program's streams, waits and work, but not yet the bytes that the work touches.

No outline can hang, even with any of its inessential waits dropped or weakened:

- A counter has one writer, which only raises it.
- A flag is reset by its one reader, and its one writer waits for that reset.
- Between a wait and the later write that satisfies it, only kernels and events are issued, in non-blocking streams, and
  the writer waits for nothing.
"""

from dataclasses import dataclass

from steps import (
    BLOCKING,
    CAPTURING,
    LEGACY,
    NON_BLOCKING,
    PER_THREAD,
    Bytes,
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

EVENTS = 4  # The program's own, which it records again and again. Two more serve flags and captures.
FLAG_EVENT, CAPTURE_EVENT = EVENTS, EVENTS + 1
MOST_STREAMS_WITH_GATES = 4  # Streams share hardware queues, so a gate in one could otherwise hold up its writer.


@dataclass
class _Word:
    offset: int
    writer: str
    reader: str
    value: int = 0


class Outline:
    def __init__(self, random, without):
        self._random, self._without = random, without
        others = [*NON_BLOCKING[2:], *BLOCKING, LEGACY, PER_THREAD]
        self._streams = NON_BLOCKING[:2] + random.sample(others, random.randint(0, 4))
        created = [each for each in self._streams if each not in (LEGACY, PER_THREAD)]
        self._counters = [_Word(offset, *random.sample(created, 2)) for offset in (0, 4)]
        self._flag = _Word(64, *random.sample(created, 2))
        self._graphs = []
        self._kinds = ["kernel"] * 4 + ["memset", "copy", "upload", "download"]
        if "pinned-stores" not in without and random.random() < 0.4:
            self._kinds.append("store")
        # Each program has only some of these, so that each gets to be the only order between two accesses.
        rare = {
            self._event_alone: 2,
            self._host_wait: 1.5,
            self._blocking_copy: 0.5,
            self._count: 4,
            self._raise_flag: 3,
            self._launch: 2,
            self._hand_over: 1,
        }
        self._weights = {self._work: 8, self._order: 2} | {
            make: weight for make, weight in rare.items() if random.random() < 0.5
        }

    def draw(self):
        return self._steps(self._random.randint(8, 40), self._weights)

    def _steps(self, count, weights):
        return [
            step for make in self._random.choices(list(weights), list(weights.values()), k=count) for step in make()
        ]

    def _stream(self):
        return self._random.choice(self._streams)

    def _event(self):
        return self._random.randrange(EVENTS)

    def _work(self, stream=None):
        return [Work(self._random.choice(self._kinds), stream or self._stream())]

    def _order(self):
        event = self._event()
        return [Record(self._stream(), event), *self._work(), Wait(self._stream(), event)]

    def _event_alone(self):
        return [self._random.choice([Record, Wait])(self._stream(), self._event())]

    def _host_wait(self):
        polls = self._random.random() < 0.5
        choices = [HostWait(stream=self._stream(), polls=polls), HostWait(event=self._event(), polls=polls), HostWait()]
        return self._random.choices(choices, [3, 3, 1])

    def _blocking_copy(self):
        if LEGACY not in self._streams:
            return []
        return [Work(self._random.choice(["upload", "download"]), LEGACY, blocks=True)]

    def _hand_over(self):
        weights = {make: weight for make, weight in self._weights.items() if make != self._hand_over}
        body = self._steps(self._random.randint(1, 4), weights) + self._host_wait()
        return [Handover(self._random.random() < 0.5, body)]

    def _signal(self, word, writes, wait):
        """Work before the writes and after the wait. Sometimes the wait is issued first."""
        can_gate = len(self._streams) <= MOST_STREAMS_WITH_GATES and {word.writer, wait.stream} <= set(NON_BLOCKING)
        if not can_gate or self._random.random() < 0.6:
            produced = [step for write in writes for step in (*self._work(word.writer), write)]
            return [*produced, *self._work(), wait, *self._work(wait.stream)]
        gated = [wait, Work("kernel", wait.stream)]
        if third := [each for each in self._streams if each in NON_BLOCKING and each not in (word.writer, wait.stream)]:
            event = self._event()
            gated += [Record(wait.stream, event), Wait(third[0], event), Work("kernel", third[0])]
        return gated + [step for write in writes for step in (Work("kernel", word.writer), write)]

    def _count(self):
        word = self._random.choice(self._counters)
        writes = []
        for _ in range(self._random.choice([1, 1, 2])):
            word.value += self._random.choice([1, 1, 1, 2])
            writes.append(WriteValue(word.writer, word.offset, word.value))
        value = max(word.value - self._random.choice([0, 0, 0, 1, 2]), 0)
        return self._signal(word, writes, WaitValue(word.reader, word.offset, value))

    def _raise_flag(self):
        flag = self._flag
        steps = []
        if flag.value:
            target = {"write": Bytes("words", flag.offset, flag.offset + 4)}
            reset = Work(self._random.choice(["memset", "kernel"]), flag.reader, accesses=target)
            steps = [reset, Record(flag.reader, FLAG_EVENT), Wait(flag.writer, FLAG_EVENT, essential=True)]
        flag.value = 1
        wait = WaitValue(flag.reader, flag.offset, 1, equal=self._random.random() < 0.5, essential=True)
        return steps + self._signal(flag, [WriteValue(flag.writer, flag.offset, 1)], wait)

    def _launch(self):
        if self._graphs and self._random.random() < 0.7:
            return [Launch(self._stream(), self._random.choice(self._graphs))]
        size = self._random.randint(100, 300) if self._random.random() < 0.04 else self._random.randint(1, 8)
        mixed = "mixed-graphs" not in self._without and self._random.random() < 0.7
        kinds = self._random.choices([each for each in self._kinds if mixed or each in ("kernel", "store")], k=size)
        captured = self._random.random() < 0.5
        graph = Graph(len(self._graphs), captured, self._captured(kinds) if captured else self._explicit(kinds))
        self._graphs.append(graph)
        return [graph, Launch(self._stream(), graph)]

    def _captured(self, kinds):
        def order(earlier, later, essential=True):
            return [Record(earlier, CAPTURE_EVENT), Wait(later, CAPTURE_EVENT, essential)]

        origin, *branches = lanes = CAPTURING[: self._random.randint(1, len(CAPTURING))]
        body = [step for branch in branches for step in order(origin, branch)]
        for kind in kinds:
            body.append(Work(kind, self._random.choice(lanes)))
            if branches and self._random.random() < 0.4:
                body += order(*self._random.sample(lanes, 2), essential=False)
        return body + [step for branch in branches for step in order(branch, origin)]

    def _explicit(self, kinds):
        nodes = []
        for kind in kinds:
            recent = nodes[-3:]
            edges = min(len(recent), self._random.choice([0, 1, 1, 1, 2] if len(nodes) < 8 else [1, 1, 2]))
            nodes.append(Work(kind, None, self._random.sample(recent, edges)))
        return nodes
