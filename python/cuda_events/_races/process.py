"""What one process has reported."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable

from .._command.records import Record, counts, field, items
from .._stacks.sites import Sites
from . import causes
from .findings import Finding
from .pairs import Allocation, Pair
from .report import BlindSpot, ProcessState


class Process:
    """One that used CUDA. The ids of sites and pairs are its own."""

    def __init__(
        self, number: int, sites: Sites, suppression_of: Callable[[Pair], str], add_error: Callable[[str], None]
    ) -> None:
        self.number = number
        self.sites = sites
        self.owner = ""  # The pytest process whose tests have started it.
        self.state = ProcessState(0, "", None, ended=False, in_flight=0, unwritten=0)
        self.checked: dict[str, int] = {}
        self.unchecked: dict[str, int] = {}
        self.pairs: dict[int, Pair | None] = {}  # None is one that another hides.
        self._suppression_of = suppression_of
        self._add_error = add_error
        self._has_final_state = False
        self._harmless: dict[str, int] = {}
        self._places: dict[str, dict[int, int]] = {}
        self._shared: dict[tuple[Pair, str], set[Pair]] = defaultdict(set)
        self._tensor_names: dict[tuple[int, int], str] = {}  # By an address, and the site of its block.
        self._unnamed: dict[tuple[int, int], list[Allocation]] = defaultdict(list)
        self._unclaimed: list[Pair] = []
        self._claimed: list[tuple[str, list[Pair]]] = []  # By test.

    def receive(self, record: Record) -> None:
        """Takes any record but an operation. Raises ValueError for a bad one."""
        match field(record, "type", str):
            case "process":
                pid, command = field(record, "pid", int), field(record, "command", str, "")
                rank = None if record.get("rank") is None else field(record, "rank", int)
                self.state = self.state._replace(pid=pid, command=command, rank=rank)
                self.owner = field(record, "owner", str, "")
            case "rank":
                self.state = self.state._replace(rank=field(record, "rank", int))
            case "error":
                self._add_error(field(record, "message", str))
            case "site":
                self.sites.define(record)
            case "ordering_site":
                self.sites.add_ordering_site(field(record, "site", int))
            case "source":
                self.sites.add_source(record)
            case "tensor":
                self._name_tensor(record)
            case "finding":
                self._add_pair(record)
            case "shared_wait":
                owner, pair = (self._pair(field(record, key, int)) for key in ("owner", "finding"))
                if owner and pair:
                    self._shared[owner, field(record, "place", str)].add(pair)
            case "count":
                if pair := self._pair(field(record, "finding", int)):
                    pair.count = field(record, "count", int)
            case "totals":
                self._set_totals(record)
            case "state":  # It is exact, whereas the totals of a process that was killed may be stale.
                in_flight, unwritten = field(record, "in_flight", int), field(record, "unwritten", int)
                self.state, self._has_final_state = self.state._replace(in_flight=in_flight, unwritten=unwritten), True
            case "end":
                self.state = self.state._replace(ended=True)
            case other:
                raise ValueError(f'the type "{other}" is unknown')

    def claim(self, test: str) -> list[Pair]:
        """Gives the pairs that have come since the last claim to the test, and returns them."""
        pairs, self._unclaimed = self._unclaimed, []
        if pairs:
            self._claimed.append((test, pairs))
        return pairs

    def findings_of(self, test: str, pairs: list[Pair]) -> list[Finding]:
        """Suppressed pairs are grouped too, each with those of the same suppression."""
        by_suppression = defaultdict(list)
        for pair in pairs:
            by_suppression[pair.suppressed_by].append(pair)
        ranks = frozenset({self.state.rank} if self.state.rank is not None else ())
        return [
            dataclasses.replace(finding, ranks=ranks, tests=(test,) if test else ())
            for each in by_suppression.values()
            for finding in causes.group(each, self._shared)
        ]

    def findings(self) -> list[list[Finding]]:
        """Those of each test, and the others."""
        return [self.findings_of(test, pairs) for test, pairs in [*self._claimed, ("", self._unclaimed)]]

    def blind_spots(self) -> Counter[BlindSpot]:
        spots: Counter[BlindSpot] = Counter()
        for reason, total in self.unchecked.items():
            left = total - self._harmless.get(reason, 0)
            for site, count in self._places.get(reason, {}).items() if left > 0 else ():
                spots[BlindSpot(reason, self.sites.location(site))] += count
                left -= count
            spots[BlindSpot(reason, None)] += max(left, 0)
        return +spots

    def _set_totals(self, record: Record) -> None:
        self.checked, self.unchecked, self._harmless = (
            counts(record, key) for key in ("checked", "unchecked", "harmless")
        )
        places = field(record, "places", dict, {})
        self._places = {
            reason: {field(row, "site", int): field(row, "count", int) for row in items(places, reason, dict)}
            for reason in places
        }
        if not self._has_final_state:
            self.state = self.state._replace(in_flight=field(record, "in_flight", int, 0))

    def _add_pair(self, record: Record) -> None:
        """An access that a later one displaced matters only if the later one's pair does not count."""
        number, behind = field(record, "id", int), field(record, "behind", int, 0)
        if behind and not ((front := self._pair(behind)) and (front.suppressed_by or front.doubt == "earlier_test")):
            self.pairs[number] = None
            return
        self.pairs[number] = pair = Pair.from_record(record, self.sites)
        pair.count, pair.suppressed_by = 1, self._suppression_of(pair)
        self._unclaimed.append(pair)
        if pair.allocation and not pair.later_allocation:
            tensor = pair.address, field(record["allocation"], "site", int, 0)
            if tensor in self._tensor_names:
                pair.allocation.name = self._tensor_names[tensor]
            else:
                self._unnamed[tensor].append(pair.allocation)

    def _name_tensor(self, record: Record) -> None:
        tensor = field(record, "address", int), field(record, "site", int)
        self._tensor_names[tensor] = name = field(record, "name", str)
        for allocation in self._unnamed.pop(tensor, ()):
            allocation.name = name

    def _pair(self, number: int) -> Pair | None:
        if number not in self.pairs:
            raise ValueError(f"there is no finding {number}")
        return self.pairs[number]
