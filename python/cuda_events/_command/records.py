"""Reads JSON records. A bad one raises ValueError with the reason."""

import json
from typing import Any, TypeVar

Record = dict[str, Any]

_T = TypeVar("_T")
_TYPE_NAMES = {int: "a whole number", str: "a string", list: "a list", dict: "an object", bool: "true or false"}


def parse(line: bytes) -> Record:
    try:
        record = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise ValueError("it is not valid JSON") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def parse_float(text: str) -> float:
    """For the JSON decoder of a file that users may have passed through other tools, some of which write 1.0 for 1."""
    return int(number) if (number := float(text)).is_integer() else number


def field(record: object, key: str, kind: type[_T], default: _T | None = None) -> _T:
    """The value of a key, which may be absent or null only if there is a default."""
    if not isinstance(record, dict):
        raise ValueError(f'expected an object with "{key}"')
    value = record.get(key)
    if value is None:
        value = default
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        raise ValueError(f'"{key}" must be {_TYPE_NAMES[kind]}')
    return value


def items(record: object, key: str, kind: type[_T], *, required: bool = False) -> list[_T]:
    """The elements of a list."""
    values = field(record, key, list, None if required else [])
    if not all(type(value) is kind for value in values):
        raise ValueError(f'each of "{key}" must be {_TYPE_NAMES[kind]}')
    return values


def counts(record: object, key: str) -> dict[str, int]:
    table = field(record, key, dict, {})
    return {name: field(table, name, int) for name in table}
