"""Chooses an outline's bytes, so that the program is correct and depends on its waits. Then it may add a race."""

from copy import copy
from random import Random
from typing import NamedTuple

from oracle import Order, conflict
from outline import Outline
from steps import KERNELS, MEMORY, OPERANDS, Bytes, HostWait, Wait, WaitValue, Work, flatten

OPTIONAL = ["stale-waits", "mixed-graphs", "pinned-stores"]

# The device's bytes are in one allocation, or else each group of ranges that overlap or touch has its own: a larger
# one, or one of just its size. With whole buffers, most ranges of a group are also the same.
ONE_BUFFER, PADDED, EXACT, WHOLE = range(4)
LAYOUTS = [ONE_BUFFER, PADDED, EXACT, WHOLE, WHOLE]
GAP = 320  # Between two groups, so that a range beside one seldom reaches the other.


class Generated(NamedTuple):
    steps: list  # With the mistake, if there is one.
    mended: dict  # The step that has the mistake, to a copy without it.
    buffers: list  # Their sizes.


class _Placer:
    """Chooses bytes that conflict with no concurrent work."""

    def __init__(self, random, order, layout):
        self._random, self._order, self._layout = random, order, layout
        self._free = dict.fromkeys(MEMORY, 0)
        self._sizes = {}
        self._placed = {}  # The work that has any bytes, as an ordered set.

    def share(self, one, other):
        """Makes two steps conflict, on bytes that nothing uses yet. Returns whether their operands allow it."""
        roles = [
            (role, other_role)
            for role in self._open_roles(one)
            for other_role in self._open_roles(other)
            if "write" in (role, other_role) and OPERANDS[one.kind][role] == OPERANDS[other.kind][other_role]
        ]
        if not roles:
            return False
        role, other_role = self._random.choice(roles)
        first = self._place(one, role, self._unused(one, role))
        size = self._size(other)
        # Often they have only one byte in common.
        begin = self._random.choice([first.begin, first.end - 1, self._random.randrange(first.begin, first.end)])
        if self._layout == WHOLE:
            begin = first.begin
        self._place(other, other_role, Bytes(first.memory, begin, begin + size))
        return True

    def complete(self, work):
        for role in self._open_roles(work):
            if work.kind in KERNELS and role == "read" and self._random.random() < 0.3:
                continue
            # Work that shares only a part of a buffer with another stream stays marked.
            tries = 3 if self._layout == ONE_BUFFER else self._random.choice([0, 0, 3])
            if not any(self._try_beside_other_work(work, role) for _ in range(tries)):
                self._place(work, role, self._unused(work, role))

    def _try_beside_other_work(self, work, role):
        """Tries bytes that overlap those of other work, or just miss them."""
        neighbours = self._random.choice(list(self._placed)).accesses.values() if self._placed else []
        near = next((each for each in neighbours if each.memory == OPERANDS[work.kind][role]), None)
        if near is None:
            return False
        size = self._size(work)
        begin = self._random.choice([near.begin, near.end, near.end - 1, near.begin - size, near.begin - size + 1])
        if self._layout == WHOLE:
            begin = near.begin
        wanted = Bytes(near.memory, max(begin, 0), max(begin, 0) + size)
        if work.kind == "copy" and any(wanted.overlaps(own) for own in work.accesses.values()):
            return False
        trial = Work(work.kind, None, accesses={role: wanted})
        if any(conflict(trial, other) and self._order.concurrent(work, other) for other in self._placed):
            return False
        self._place(work, role, wanted)
        return True

    def _open_roles(self, work):
        return [role for role in OPERANDS[work.kind] if role not in work.accesses]

    def _size(self, work):
        sizes = [1, 4, 8] if work.kind == "store" else [1, 4, 32, 64, 256, self._random.randint(1, 300)]
        if work.kind in ("upload", "download") and self._free["pinned"] < MEMORY["pinned"] // 8:
            sizes.append(9000)  # It fills a page, which the checker then protects.
        if self._layout == WHOLE and work.kind != "store":
            sizes = [256]
        return self._sizes.setdefault(work, self._random.choice(sizes))

    def _unused(self, work, role):
        memory = OPERANDS[work.kind][role]
        begin = self._free[memory] + self._random.choice([0, -self._free[memory] % 32])
        if memory == "device" and self._layout != ONE_BUFFER:
            begin += GAP
        return Bytes(memory, begin, begin + self._size(work))

    def _place(self, work, role, chosen):
        assert chosen.end <= MEMORY[chosen.memory]
        self._free[chosen.memory] = max(self._free[chosen.memory], chosen.end)
        self._placed[work] = None
        work.accesses[role] = chosen
        return chosen


def _mistakes(steps, random):
    """Each way to drop or weaken one wait, as the arguments of setattr."""
    for step in flatten(steps):
        match step:
            case Wait(essential=False) | HostWait():
                yield step, "dropped", True
            case WaitValue(essential=False):
                lags = step.value > 0 and random.random() < 0.7
                yield (step, "value", step.value - 1) if lags else (step, "dropped", True)
            case Work(after=[_, *rest]):
                yield step, "after", rest


def _order_with(mistake, steps):
    step, name, _ = mistake
    correct = getattr(step, name)
    setattr(*mistake)
    order = Order(steps)
    setattr(step, name, correct)
    return order


def _pairs(works, random):
    """Some pairs, most of which are issued close together."""
    for _ in range(150 if len(works) > 1 else 0):
        first = random.randrange(len(works) - 1)
        yield works[first], random.choice(works[first + 1 : first + random.choice([4, 12, len(works)])])


def _move_to_buffers(works, layout, random):
    """Returns the buffers' sizes. Two ranges overlap afterwards only if they did before."""
    ranges = sorted({each for work in works for each in work.accesses.values() if each.memory == "device"})
    sizes, moved, base, end = [], {}, 0, 0
    for each in ranges:
        if not sizes or (each.begin > end and layout != ONE_BUFFER):
            before, after = random.choices([0, 1, 32, 1000], k=2) if layout == PADDED else (0, 0)
            base = each.begin - before
            sizes.append(0)
        end = max(end, each.end)
        sizes[-1] = end - base + after
        moved[each] = Bytes(f"buffer[{len(sizes) - 1}]", each.begin - base, each.end - base)
    for work in works:
        work.accesses = {role: moved.get(each, each) for role, each in work.accesses.items()}
    return sizes


def generate(seed, without=()):
    """`without` names ingredients of OPTIONAL."""
    random, layout = Random(seed), LAYOUTS[seed % len(LAYOUTS)]
    steps = Outline(random, without).draw()
    works = [step for step in flatten(steps) if isinstance(step, Work)]
    correct = Order(steps)
    placer = _Placer(random, correct, layout)

    mistakes = list(_mistakes(steps, random))
    harmful = []
    for mistake in random.sample(mistakes, min(len(mistakes), 5)):
        weaker = _order_with(mistake, steps)
        exposed = (pair for pair in _pairs(works, random) if weaker.concurrent(*pair) and not correct.concurrent(*pair))
        if any(placer.share(*pair) for pair in exposed):
            harmful.append(mistake)
    made = []
    if random.random() < 0.5:
        if harmful and random.random() < 0.85:
            made = harmful[:1]
        else:  # A wait that the program never had.
            any(placer.share(*pair) for pair in _pairs(works, random) if correct.concurrent(*pair))
    for work in works:
        placer.complete(work)
    buffers = _move_to_buffers(works, layout, random)
    mended = {step: copy(step) for step, _, _ in made}
    for mistake in made:
        setattr(*mistake)
    if "stale-waits" in without:
        for wait in Order(steps).stale_waits():
            wait.dropped = True
    return Generated(steps, mended, buffers)
