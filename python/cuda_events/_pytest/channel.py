"""The socket over which a process that runs tests asks the launcher for their findings."""

import os
import socket
from collections.abc import Callable
from json import dumps, loads  # A test may replace those of the module.
from pathlib import Path

from .._command.records import Record

_NAME = "findings.socket"


def _at(folder: Path, use: Callable[[str], None]) -> None:
    """A socket's own path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        use(f"/proc/self/fd/{descriptor}/{_NAME}")
    finally:
        os.close(descriptor)


def listen(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    _at(folder, listener.bind)
    listener.listen(socket.SOMAXCONN)
    return listener


class Channel:
    """Each message is a line of JSON, and each question waits for its answer."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._reader = connection.makefile("rb")

    @classmethod
    def connect(cls, folder: Path) -> "Channel":
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(None)
        _at(folder, connection.connect)
        return cls(connection)

    def send(self, message: Record) -> None:
        self._connection.sendall(dumps(message).encode() + b"\n")

    def receive(self) -> Record:
        """Raises OSError if the other side has gone."""
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the other process has ended")
        message: Record = loads(line)
        return message

    def close(self) -> None:
        self._reader.close()
        self._connection.close()
