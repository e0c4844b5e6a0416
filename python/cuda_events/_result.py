"""What all results share: they are the C++ library's JSON and text, so they copy and pickle without a GPU."""

import json
from typing import Any, NamedTuple

from ._added_fields import completed

PICKLE_VERSION = 1


class Stored(NamedTuple):
    data: dict[str, Any]
    """The JSON."""
    text: str
    """What it prints as."""
    extras: list[Any]
    """What the JSON lacks, for each of its measurements or regions."""
    parameters: dict[str, Any]
    """The parameters, with numbers as numbers."""


class Result:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._data = completed(stored.data)

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the C++ library's ``write_json`` gives, as a new dictionary."""
        data: dict[str, Any] = json.loads(self.to_json())
        return data

    def to_json(self) -> str:
        """The same as one line of text."""
        return json.dumps(self._stored.data, separators=(",", ":"))

    def __str__(self) -> str:
        return self._stored.text.removesuffix("\n")

    def __eq__(self, other: object) -> bool:
        return self._data == other._data if isinstance(other, Result) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, **self._stored._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError(
                f"this result was pickled in version {state['version']} of the format: upgrade cuda-events"
            )
        Result.__init__(self, Stored(*(state[field] for field in Stored._fields)))
