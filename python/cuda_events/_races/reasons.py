"""Puts the counts of unchecked work into words."""

from collections.abc import Iterator, Mapping

from .. import _native
from .._command.quantities import counted


def standing(counts: Mapping[str, int]) -> Iterator[str]:
    """The limits of the method, which ordinary programs meet."""
    return _sentences(counts, "standing")


def lost(counts: Mapping[str, int]) -> Iterator[str]:
    """The failures and caps. Nothing vouches for an unknown key, so it is among them."""
    yield from _sentences(counts, "lost")
    known = {key for key, *_ in _native.race_reasons()}
    for key, number in counts.items():
        if key not in known:
            yield f'Work was not checked for a reason that this version does not know: "{key}", counted {number:,}.'


def _sentences(counts: Mapping[str, int], wanted: str) -> Iterator[str]:
    for key, kind, singular, plural, sentence in _native.race_reasons():
        if kind == wanted and key in counts:
            yield sentence.format(counted(counts[key], singular, plural))
