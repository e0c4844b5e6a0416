"""Reads JSON records. A bad one raises ValueError with the reason."""

import json
from typing import Any, TypeVar

Record = dict[str, Any]

_T = TypeVar("_T")
_TYPE_NAMES = {int: "a whole number", str: "a string", list: "a list", dict: "an object"}


def parse(line: bytes) -> Record:
    try:
        record = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise ValueError("it is not valid JSON") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def field(record: object, key: str, kind: type[_T], default: _T | None = None) -> _T:
    """The value of a key, which may be absent or null only if there is a default."""
    if not isinstance(record, dict):
        raise ValueError(f'expected an object with "{key}"')
    value = record.get(key)
    if value is None:
        value = default
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f'"{key}" must be {_TYPE_NAMES[kind]}')
    return value
