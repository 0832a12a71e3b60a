"""Bytes that are too many to hold, and are only to be copied."""

import dataclasses
from collections.abc import Iterable, Iterator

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
                piece = self.store.read_range(self.name, self.start + done, count)
            except OSError as error:
                raise SampleError(f"{self.name} cannot be read: {reason(error)}") from None
            if len(piece) < count:
                raise SampleError(f"{self.name} is truncated")
            yield piece


def pieces_of(data: bytes | Span) -> Iterable[bytes]:
    return data if isinstance(data, Span) else (data,)
