"""An uncompressed tar, read as a folder."""

import io
from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal, NoReturn

from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry, Store


class ArchiveStore(Store):
    def __init__(self, location: str, tar: Span, members: dict[str, tuple[Entry, int]]) -> None:
        """`members` has each file's entry and offset."""
        super().__init__(location)
        self.remote = tar.store.remote
        self._tar = tar
        self._members = members

    @property
    def resolved(self) -> str:
        return f"{self._tar.store.resolved}/{self._tar.name}"

    def kind(self) -> Literal["folder"]:
        return "folder"

    def walk(self, passing_over: Sequence[Store] = ()) -> Iterator[Entry]:
        names = sorted(self._members, key=lambda name: name.split("/"))
        return (self._members[name][0] for name in names)

    def entry(self, name: str) -> Entry | None:
        return self._members[name][0] if name in self._members else None

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.read(name))

    def read(self, name: str) -> bytes:
        return self.read_range(name, 0, self._members[name][0].size)

    def read_range(self, name: str, start: int, count: int) -> bytes:
        entry, offset = self._members[name]
        count = min(count, entry.size - start)
        return self._tar.store.read_range(self._tar.name, offset + start, count) if count else b""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise io.UnsupportedOperation("a tar is only read")

    draft = remove = journals = append_journal = _refuse
