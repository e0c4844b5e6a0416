"""The results of `compare` and `rank`."""

from typing import Any, Literal, NamedTuple

from ._measurement import Interval, Measurement
from ._result import Result, Stored


def _part(whole: Stored, data: dict[str, Any], position: int) -> Measurement:
    extra = whole.extras[position]
    return Measurement(Stored(data, extra[2], [extra], whole.parameters))


class Comparison(Result):
    """Two bodies, sampled in pairs."""

    @property
    def verdict(self) -> Literal["faster", "slower", "indistinguishable"]:
        """What the candidate is on the GPU. It is ``indistinguishable`` if either body is disqualified."""
        verdict: Literal["faster", "slower", "indistinguishable"] = self._data["verdict"]
        return verdict

    @property
    def speedup(self) -> float:
        """The median over the pairs of the baseline's time over the candidate's, or 1 if either is disqualified."""
        return float(self._data["speedup"])

    @property
    def speedup_interval(self) -> Interval:
        """Where the true speed-up lies, at 99% confidence."""
        return Interval(self._data["speedup_low"], self._data["speedup_high"], self._data["confidence"])

    @property
    def loop_verdict(self) -> Literal["faster", "slower", "indistinguishable"]:
        """What the candidate is in a loop. A difference in host time must exceed about 20%."""
        verdict: Literal["faster", "slower", "indistinguishable"] = self._data["loop_verdict"]
        return verdict

    @property
    def loop_speedup(self) -> float:
        """The baseline's time in a loop over the candidate's, or 1 if either is disqualified."""
        return float(self._data["loop_speedup"])

    @property
    def baseline(self) -> Measurement:
        """The baseline's times."""
        return _part(self._stored, self._data["baseline"], 0)

    @property
    def candidate(self) -> Measurement:
        """The candidate's times."""
        return _part(self._stored, self._data["candidate"], 1)

    def to_rows(self) -> list[dict[str, Any]]:
        """A row for each body, for ``pandas.DataFrame``, with its ``role`` and both speed-ups and verdicts."""
        reference = {"speedup": 1.0, "verdict": None, "loop_speedup": 1.0, "loop_verdict": None}
        return [
            self.baseline._row({"role": "baseline", **reference}),
            self.candidate._row({"role": "candidate", **{field: getattr(self, field) for field in reference}}),
        ]

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, speed-up {self.speedup:.3f}x; {self.loop_verdict} in a loop>"

    def _repr_html_(self) -> str:
        from ._notebook import as_html

        return as_html(str(self), [("baseline", self.baseline), ("candidate", self.candidate)])


class RankingEntry(NamedTuple):
    """How one variant did."""

    name: str
    """The variant's name."""
    index: int  # type: ignore[assignment]
    """Its position among the variants, as they were given."""
    result: Measurement
    """Its times and warnings."""
    slowdown: float | None
    """Its time over the best one's, or None if it is disqualified."""
    slowdown_interval: Interval | None
    """Where the true slowdown lies, at 99% confidence."""
    tied_with_best: bool
    """Whether the samples cannot tell it from the best. It is True for the best itself."""


class Ranking(Result):
    """Several variants, sampled in turn and put in order."""

    def _entry(self, place: int) -> RankingEntry:
        data = self._data["entries"][place]
        known = Interval(data["slowdown_low"], data["slowdown_high"], data["confidence"])
        return RankingEntry(
            data["name"],
            data["index"],
            _part(self._stored, data["measurement"], place),
            data["slowdown"],
            None if data["disqualified"] else known,
            data["tied_with_best"],
        )

    @property
    def entries(self) -> list[RankingEntry]:
        """Every variant, from fast to slow, and then the disqualified ones in the order given."""
        return [self._entry(place) for place in range(len(self._data["entries"]))]

    @property
    def best(self) -> RankingEntry | None:
        """The fastest variant on the GPU, or None if all are disqualified."""
        return None if self._data["best"] is None else self._entry(0)

    @property
    def best_in_loop(self) -> RankingEntry | None:
        """The variant that is fastest in a loop. It is `best` unless another is clearly faster there."""
        return next((each for each in self.entries if each.name == self._data["best_in_loop"]), None)

    def to_rows(self) -> list[dict[str, Any]]:
        """A row for each entry, for ``pandas.DataFrame``, with its ``variant``, ``slowdown`` and ``tied_with_best``."""
        return [
            each.result._row({"variant": each.name, "slowdown": each.slowdown, "tied_with_best": each.tied_with_best})
            for each in self.entries
        ]

    def __repr__(self) -> str:
        return f"<Ranking of {len(self._data['entries'])}: the best is {self._data['best']!r}>"

    def _repr_html_(self) -> str:
        from ._notebook import as_html

        return as_html(str(self), [(each.name, each.result) for each in self.entries if not each.result.disqualified])
