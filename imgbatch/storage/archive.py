"""A file that is read as the folder that it holds."""

import io
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import IO, Any, Literal, NoReturn

from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry, Store


class ArchiveStore(Store):
    def __init__(self, location: str, file: Span, names: Collection[str]) -> None:
        super().__init__(location)
        self.remote = file.store.remote
        self._file = file
        self._names = names

    @abstractmethod
    def _entry(self, name: str) -> Entry:
        """Of one of its names."""

    @property
    def resolved(self) -> str:
        return f"{self._file.store.resolved}/{self._file.name}"

    def kind(self) -> Literal["folder", "file", "absent"]:
        return "folder"

    def walk(self, passing_over: Sequence[Store] = ()) -> Iterator[Entry]:
        return map(self._entry, sorted(self._names, key=lambda name: name.split("/")))

    def entry(self, name: str) -> Entry | None:
        return self._entry(name) if name in self._names else None

    def open(self, name: str) -> IO[bytes]:
        return Span(self, name, 0, self._entry(name).size).open()

    def read(self, name: str) -> bytes:
        return self.read_range(name, 0, self._entry(name).size)

    def each[T, R](self, action: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return self._file.store.each(action, items)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise io.UnsupportedOperation(f"'{self.location}' can only be read")

    draft = remove = journals = append_journal = _refuse


class TarStore(ArchiveStore):
    """Of an uncompressed tar."""

    def __init__(self, location: str, tar: Span, members: dict[str, tuple[Entry, int]]) -> None:
        """`members` has each file's entry and offset."""
        super().__init__(location, tar, members)
        self._members = members

    def _entry(self, name: str) -> Entry:
        return self._members[name][0]

    def in_order(self) -> Iterable[str]:
        return self._members

    def span(self, name: str) -> Span:
        """It can be read without this store, and its long list of members."""
        entry, start = self._members[name]
        return Span(self._file.store, self._file.name, start, entry.size)

    def read_range(self, name: str, start: int, count: int) -> bytes:
        return self.span(name).read(start, count)
