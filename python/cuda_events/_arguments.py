"""Checks of arguments. Each takes the argument's name, for the error, and returns what the compiled module expects."""

import math
import numbers
from collections.abc import Callable, Sequence
from datetime import timedelta


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def function(name: str, value: object) -> Callable[..., object]:
    if not callable(value):
        raise wrong_type(name, "callable", value)
    return value


def body(name: str, value: object) -> Callable[[], object]:
    if not callable(value):
        raise wrong_type(name, "a callable without arguments, such as `lambda: layer(x)`", value)
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(name, "True or False", value)
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} is not valid Unicode: {value!r}") from error
    return value


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    chosen = text(name, value)
    if chosen not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {chosen!r}")
    return chosen


def count(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an int", value)
    if not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, not {value}")
    return int(value)


def number(name: str, value: object, wanted: str = "a number") -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, wanted, value)
    try:
        converted = float(value)
    except OverflowError as error:
        raise ValueError(f"{name} is too large") from error
    if math.isnan(converted):
        raise ValueError(f"{name} must not be NaN")
    return converted


def fraction(name: str, value: object) -> float:
    share = number(name, value)
    if not 0 <= share <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value}")
    return share


def seconds(name: str, value: object) -> float:
    return value.total_seconds() if isinstance(value, timedelta) else number(name, value, "seconds or a timedelta")
