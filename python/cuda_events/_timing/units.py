"""Measured quantities as text. What is unknown is empty."""

from .. import _native

_LONGEST_NS = 2**63 - 1


def time(nanoseconds: float | None) -> str:
    return "" if nanoseconds is None else _native.duration_text(min(round(nanoseconds), _LONGEST_NS))


def rate(per_second: float | None, unit: str) -> str:
    if per_second is None:
        return ""
    for power, prefix in ((15, "P"), (12, "T"), (9, "G"), (6, "M"), (3, "k")):
        if per_second >= 0.99995 * 10**power:
            return f"{per_second / 10**power:#.4g} {prefix}{unit}/s"
    return f"{per_second:#.4g} {unit}/s"


def share(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def ratio(value: float) -> str:
    return f"{value:.3f}" if value < 1000 else f"{value:.3g}"
