"""Bytes that stay in their file until they are needed."""

import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import IO, Any

from imgbatch.errors import SampleError
from imgbatch.storage.store import Store, reason

SPAN_BYTES = 8 << 20  # from this size; also of each piece


@dataclasses.dataclass(frozen=True)
class Span:
    store: Store
    name: str
    start: int
    size: int

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[bytes]:
        for done in range(0, self.size, SPAN_BYTES):
            count = min(SPAN_BYTES, self.size - done)
            try:
                piece = self.read(done, count)
            except OSError as error:
                raise SampleError(f"'{self.name}' cannot be read: {reason(error)}") from None
            if len(piece) < count:
                raise SampleError(f"'{self.name}' is truncated")
            yield piece

    def read(self, start: int, count: int) -> bytes:
        count = min(count, self.size - start)
        return self.store.read_range(self.name, self.start + start, count) if count > 0 else b""

    def open(self, ahead: int = 1 << 16) -> IO[bytes]:
        """As a file that can seek, wherever it is stored. It asks for `ahead` bytes at least."""
        return io.BufferedReader(_SpanFile(self), ahead)


class _SpanFile(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span = span
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._span.size)[whence]
        if position < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._span.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def pieces_of(data: bytes | Span) -> Iterable[bytes]:
    return data if isinstance(data, Span) else (data,)
