"""A file for a library to write to, whose bytes are passed on only when we say."""

import io
from collections.abc import Callable
from typing import Any


class Outlet(io.RawIOBase):
    """So our errors never pass through the library, nor is its ending written after a failure."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def pass_on(self) -> None:
        pieces, self._pieces = self._pieces, []
        self._write(b"".join(pieces))
