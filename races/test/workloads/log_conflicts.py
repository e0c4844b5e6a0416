"""Which of a log's operations share written bytes, whatever their order. It shares no code with the checker."""

from collections import defaultdict

PAGE = 4096
READ, WRITE, ATOMIC_READ, ATOMIC_WRITE, INFERRED_WRITE = range(5)
GUESSES = range(7, 11)  # They are like the first four kinds. The kinds after them only describe a guess.
HOST_ACCESSIBLE = (1, 2)  # Pinned and managed memory.


def pages_of(address, size):
    """Yields the number of each page of the range, and a bit for each of its bytes that is in the range."""
    for page in range(address // PAGE, (address + size - 1) // PAGE + 1):
        begin, end = max(address - page * PAGE, 0), min(address + size - page * PAGE, PAGE)
        yield page, (1 << end) - (1 << begin)


def _touched(accesses):
    touched = defaultdict(int)
    for number, address, size, *words in accesses:
        if number >= GUESSES.stop:
            continue
        kind = number - GUESSES.start if number in GUESSES else number
        mask = sum(word << 64 * place for place, word in enumerate(words))
        for page, bits in pages_of(address, size):
            touched[page, kind] |= mask if words else bits
    return touched


def _conflict(one, other):
    return not ({one, other} <= {READ, ATOMIC_READ} or {one, other} <= {ATOMIC_READ, ATOMIC_WRITE})


def _accesses_by_index(ops):
    accesses, launches, sizes = {}, {}, {}
    for index, op in enumerate(ops):
        if op["op"] == "work" and "object" in op:
            launches[op["object"]] = index
        elif op["op"] == "work":
            accesses[index] = op.get("accesses", [])
        elif op["op"] == "footprint" and op["object"] in launches:
            accesses[launches.pop(op["object"])] = op.get("accesses", [])
        elif op["op"] in ("allocate", "free"):
            size = sizes[op["address"]] = op.get("value") or sizes.get(op["address"], 0)
            if "stream" in op:
                accesses[index] = [[WRITE, op["address"], size]]
    return accesses


class Conflicts:
    """Of a chain's accesses of one kind to a byte, only the latest is kept, since the others come before it."""

    def __init__(self, ops, chains):
        self.pairs = defaultdict(lambda: defaultdict(int))
        """For the indices of two operations on different chains, the common bytes of each page."""
        self.host_accessible = defaultdict(list)
        """For each chain, the indices of the work that touches memory which the host can touch too."""
        self._latest = defaultdict(list)
        self._host_pages = set()
        accesses = _accesses_by_index(ops)
        for index, op in enumerate(ops):
            if op["op"] == "allocate":
                self._start_afresh(op)
            touched = _touched(accesses.get(index, []))
            for (page, kind), bits in touched.items():
                self._add(index, chains[index], page, kind, bits)
            if any(page in self._host_pages for page, _ in touched):
                self.host_accessible[chains[index]].append(index)

    def _start_afresh(self, op):
        mark = self._host_pages.add if op.get("memory") in HOST_ACCESSIBLE else self._host_pages.discard
        for page, bits in pages_of(op["address"], op.get("value", 0)):
            mark(page)
            if page in self._latest:
                self._latest[page] = [(*access, own & ~bits) for *access, own in self._latest[page]]

    def _add(self, index, chain, page, kind, bits):
        kept = []
        for earlier, earlier_chain, earlier_kind, earlier_bits in self._latest[page]:
            if earlier_chain != chain and earlier_bits & bits and _conflict(earlier_kind, kind):
                self.pairs[earlier, index][page] |= earlier_bits & bits
            remaining = earlier_bits & ~bits if (earlier_chain, earlier_kind) == (chain, kind) else earlier_bits
            if remaining:
                kept.append((earlier, earlier_chain, earlier_kind, remaining))
        self._latest[page] = [*kept, (index, chain, kind, bits)]
