"""Groups the pairs of one process by the change that mends them.

Each pair proposes waits: before its second access or after its first, on the user's line or the library's. A wait
orders the other pairs that have that line, and those that the model says it does. The one that orders most is taken,
and so on until no pair is left.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from .._stacks.frames import Frame
from .._stacks.user_frames import is_wrapper
from .findings import AFTER, BEFORE, Finding, Wait
from .pairs import Pair, Side

SharedWaits = Mapping[tuple[Pair, str], set[Pair]]
"""For a pair and a position, the other pairs that such a wait would order."""


class _Proposal(NamedTuple):
    pair: Pair
    position: str  # Of the wait or edge. It is empty for another change.
    location: Frame | None
    keys: tuple[Hashable, ...]  # Proposals that share one are the same change.


def _line_with_the_streams(side: Side, other: Side) -> Frame:
    """Of the user's lines, the innermost whose function deals with streams. A model's ``forward`` has none to wait for.

    Without their text, work on a default stream is taken to come from such a function.
    """
    path = side.path_beside(other)
    return next(
        (frame for frame in path if frame.names_streams or not (frame.source or side.is_on_default_stream)), path[-1]
    )


def _lines_for_a_wait(side: Side, other: Side) -> list[Frame | None]:
    """The better first. A line of the user's that makes both accesses cannot hold a wait between them."""
    if side.graph_launch:
        return [side.launch_location]
    own, library = side.own_location, side.library_location
    if side.is_backward_kernel or not (own or library):
        return [side.location]
    if library and (not own or own == other.own_location):
        return [library]
    own = _line_with_the_streams(side, other)
    if not library or not side.library_orders_streams:
        return [own]
    has_no_stream_of_the_users = other.library_orders_streams or other.stream_name == "legacy default stream"
    return [library, own] if has_no_stream_of_the_users else [own, library]


def _other_change(pair: Pair) -> Hashable:
    """Equal for the pairs that one change other than a wait mends. It is None if a wait is needed."""
    first, second = pair.sides
    if pair.grid_wait:
        return "grid wait", second.name, pair.grid_wait, pair.through_chain
    if first.is_host or first.kind in ("free", "block_free") or second.kind == "host_change":
        return "first side", first.kind, first.lines
    return None


def _reuse(pair: Pair) -> Hashable:
    """Equal for a use that is unfinished when its block is freed, and that use's races with the next tensor there."""
    return "reuse", pair.first.lines, pair.allocation and pair.allocation.location


def _proposals(pair: Pair) -> Iterator[_Proposal]:
    first, second = pair.sides
    if change := _other_change(pair):
        yield _Proposal(pair, "", None, (change,))
    elif pair.inside_graph:
        yield _Proposal(pair, BEFORE, None, (("edge", first.lines, second.lines),))
    elif second.kind == "block_free":
        yield _Proposal(pair, BEFORE, _lines_for_a_wait(second, first)[0], (("free", second.lines), _reuse(pair)))
    else:
        places = [(BEFORE, second, first), (AFTER, first, second)]
        for position, side, other in [each for each in places if not each[1].is_backward_kernel] or places[:1]:
            for line in _lines_for_a_wait(side, other):
                place = position, line.identity if line else side.identity, second.stream == 0
                yield _Proposal(pair, position, line, ((place, other.stream), (place, other.lines)))


def _wait(proposal: _Proposal, members: list[Pair]) -> Wait | None:
    """A block that is freed too soon needs ``record_stream``, unless it is freed by code that deals with streams."""
    second = proposal.pair.second
    deals_with_streams = second.library_orders_streams or (proposal.location and proposal.location.names_streams)
    can_wait = second.kind != "block_free" or (deals_with_streams and not all(pair.possible for pair in members))
    if not proposal.position or proposal.pair.inside_graph or not can_wait:
        return None
    return Wait.between(proposal.pair, proposal.position, proposal.location)


def _implied(pairs: list[Pair], shared: SharedWaits) -> dict[Pair, Pair]:
    """If A races with B and B with C, their two waits order A and C. This maps such pairs to the one of B and C."""
    certain = {pair.ticks: pair for pair in pairs if not pair.possible and not _other_change(pair) and all(pair.ticks)}
    seconds, alike = defaultdict(list), defaultdict(list)
    for first, second in certain:
        seconds[first].append(second)
    for pair in pairs:
        alike[pair.identity].append(pair)
    implied: dict[Pair, Pair] = {}
    for (first, second), pair in certain.items():
        if last := next((certain[middle, second] for middle in seconds[first] if (middle, second) in certain), None):
            around = shared.get((pair, BEFORE), set()) & shared.get((pair, AFTER), set())
            implied |= {same: last for each in (pair, *around) for same in alike[each.identity]}
    return {pair: last for pair, last in implied.items() if last not in implied}


def _changes(pairs: list[Pair], shared: SharedWaits) -> list[tuple[_Proposal, set[Pair]]]:
    """Each change with the pairs that it mends, in the order of the pairs that propose them."""
    proposals = [proposal for pair in pairs for proposal in _proposals(pair)]
    mended: dict[Hashable, set[Pair]] = defaultdict(set)
    distinct: dict[Hashable, _Proposal] = {}
    for each in proposals:
        distinct.setdefault((each.keys, each.pair.possible), each)
        for key in each.keys:
            mended[key] |= {each.pair, *shared.get((each.pair, each.position), ())}
    for pair in pairs:
        if pair.reused:
            mended[_reuse(pair)].add(pair)
    return [(each, set().union(*(mended[key] for key in each.keys))) for each in distinct.values()]


def group(pairs: list[Pair], shared: SharedWaits) -> list[Finding]:
    """The findings, in the order of their earliest pairs in the list."""
    in_order = sorted(pairs, key=lambda pair: (pair.reused, pair.ticks[1], -pair.ticks[0]))
    changes, implied = _changes(in_order, shared), _implied(pairs, shared)
    left = set(pairs) - implied.keys()

    def rank(index: int) -> tuple[int, int, bool, bool, bool, int]:
        proposal, mended = changes[index][0], changes[index][1] & left
        certain = sum(not pair.possible for pair in mended)
        is_out_of_reach = proposal.location is not None and is_wrapper(proposal.location)
        return -certain, -len(mended), is_out_of_reach, proposal.position == AFTER, proposal.pair.possible, index

    taken: dict[Pair, int] = {}
    queue = sorted(map(rank, range(len(changes))))
    while left:
        queued = heapq.heappop(queue)
        if (current := rank(index := queued[-1])) != queued:  # Ranks only get worse, so one that holds is the best.
            heapq.heappush(queue, current)
        else:
            taken |= dict.fromkeys(changes[index][1] - taken.keys(), index)
            left -= changes[index][1]
    taken = {pair: taken[last] for pair, last in implied.items()} | taken

    members: dict[int, list[Pair]] = {taken[pair]: [] for pair in pairs}
    for pair in in_order:
        members[taken[pair]].append(pair)
    findings = []
    for index, mended in members.items():
        proposal = changes[index][0]
        mended.sort(key=lambda pair: pair is not proposal.pair)
        findings.append(Finding(mended, _wait(proposal, mended)))
    return findings
