"""Puts the work that was not checked into words."""

from collections import Counter
from collections.abc import Iterator

from .. import _native
from .._command.quantities import counted, listed
from .report import BlindSpot

_PLACES = 3


def standing(spots: Counter[BlindSpot]) -> Iterator[str]:
    """The limits of the method, which ordinary programs meet."""
    return _sentences(spots, "standing")


def lost(spots: Counter[BlindSpot]) -> Iterator[str]:
    """The failures and caps. Nothing vouches for an unknown key, so it is among them."""
    yield from _sentences(spots, "lost")
    known = {key for key, *_ in _native.race_reasons()}
    for key, number in _totals(spots).items():
        if key not in known:
            yield f'Work was not checked for a reason that this version does not know: "{key}", counted {number:,}.'


def _totals(spots: Counter[BlindSpot]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for spot, count in spots.items():
        totals[spot.reason] += count
    return totals


def _sentences(spots: Counter[BlindSpot], wanted: str) -> Iterator[str]:
    totals = _totals(spots)
    for key, kind, singular, plural, sentence in _native.race_reasons():
        if kind == wanted and key in totals:
            places = [spot.location.place for spot, _ in spots.most_common() if spot.reason == key and spot.location]
            yield sentence.format(counted(totals[key], singular, plural)) + _see(list(dict.fromkeys(places)))


def _see(places: list[str]) -> str:
    others = [counted(len(places) - _PLACES, "other line")] if len(places) > _PLACES else []
    return f" See {listed(places[:_PLACES] + others)}." if places else ""
