"""A folder of files, wherever it is. Names are relative, with `/` between folders."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Literal, NamedTuple, Protocol

JOURNAL_PREFIX = ".imgbatch-journal-"


class Entry(NamedTuple):
    name: str
    size: int = 0
    version: int | str = 0  # a time or an ETag
    identity: int = 0  # the same for all names of one file
    error: str | None = None  # why it cannot be read


class Draft(Protocol):
    """A file being written, which nobody sees until `commit`."""

    def write(self, data: bytes) -> object: ...

    def seal(self) -> int | str:
        """End the writing, and say what the file's version will be."""

    def commit(self) -> None: ...

    def discard(self) -> None:
        """Does nothing after `commit`."""

    def withdraw(self) -> None:
        """Undo `commit`, after another file of the same sample was refused its name."""


class Store(ABC):
    """Reading raises OSError for one file's fault, and writing SampleError for a bad name.

    Any fault of the store itself is a RunError.
    """

    remote = False

    def __init__(self, location: str) -> None:
        self.location = location

    def describe(self, name: str) -> str:
        return f"{self.location.rstrip('/')}/{name}" if self.location else name

    @property
    @abstractmethod
    def resolved(self) -> str:
        """The same for every spelling of one folder."""

    @abstractmethod
    def kind(self) -> Literal["folder", "file", "other", "absent"]:
        """What is at the location itself."""

    @abstractmethod
    def walk(self, passing_over: Sequence[Store] = ()) -> Iterator[Entry]:
        """Every file that is not hidden, and every journal, in order."""

    @abstractmethod
    def entry(self, name: str) -> Entry | None: ...

    def entries(self, names: Sequence[str]) -> Iterator[Entry | None]:
        """The entry of each name, also where the folder may not be listed."""
        return self.each(self.entry, names)

    def lookup(self) -> Callable[[str], Entry | None]:
        """Like `entry`, for many names."""
        return self.entry

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def read_range(self, name: str, start: int, count: int) -> bytes: ...

    @abstractmethod
    def remove(self, name: str) -> None:
        """Does nothing if the file has gone."""

    @abstractmethod
    def draft(self, name: str, owner: str) -> Draft: ...

    def brief_draft(self, name: str, owner: str) -> Draft:
        """One of the many that are written at once and soon committed."""
        return self.draft(name, owner)

    def remove_drafts(self, folders: Iterable[str], owner: str) -> None:  # noqa: B027
        """Clear away what a killed writer left."""

    def has_version(self, entry: Entry, version: int | str) -> bool:
        """Whether `entry` is the draft that was sealed with `version`."""
        return entry.version == version

    @abstractmethod
    def journals(self) -> list[Entry]: ...

    @abstractmethod
    def append_journal(self, writer: str, lines: bytes) -> None: ...

    def replace_journals(self, writer: str, names: list[str], pieces: Iterable[bytes]) -> None:
        """Put `pieces` in place of the writer's journals `names`, with no moment between."""
        for piece in pieces:
            self.append_journal(writer, piece)
        list(self.each(self.remove, names))

    @property
    def folds_names(self) -> bool:
        """Whether names that differ only in case, or in Unicode form, may be one file."""
        return False

    def locked(self, writer: str) -> AbstractContextManager[None]:
        """Wait until no other run is this writer."""
        return nullcontext()

    def each[T, R](self, action: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`map`, with as many requests in flight as suit the store."""
        return map(action, items)


def is_journal(name: str) -> bool:
    return JOURNAL_PREFIX in name and name.rpartition("/")[2].startswith(JOURNAL_PREFIX)


def is_hidden(name: str) -> bool:
    """Journals are not: they tell that a folder is some run's OUT."""
    return "/." in f"/{name}".replace(f"/{JOURNAL_PREFIX}", "/")


def reason(error: OSError) -> str:
    return (error.strerror or str(error) or type(error).__name__).rstrip(".")
