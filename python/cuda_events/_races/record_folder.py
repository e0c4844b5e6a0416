"""Follows the files to which the program's processes append their records."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

_BATCH_BYTES = 1 << 20


class RecordFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._positions: Counter[Path] = Counter()

    def new_lines(self) -> Iterator[tuple[Path, list[bytes]]]:
        """Batches of the whole lines that are new, with their file. It ends however fast the files grow."""
        for path in sorted(self._path.glob("*.jsonl")):
            try:
                size = path.stat().st_size
                if path not in self._positions:
                    self._positions[path] = 0
                    yield path, []
                while self._positions[path] < size and (lines := self._read(path)):
                    yield path, lines
            except FileNotFoundError:
                continue

    @property
    def exists(self) -> bool:
        return self._path.is_dir()

    def _read(self, path: Path) -> list[bytes]:
        with path.open("rb") as file:
            file.seek(self._positions[path])
            lines = file.readlines(_BATCH_BYTES)
        # At the end of the file a line may be incomplete, and its rest may arrive while we read.
        whole = next((index for index, line in enumerate(lines) if not line.endswith(b"\n")), len(lines))
        self._positions[path] += sum(map(len, lines[:whole]))
        return lines[:whole]
