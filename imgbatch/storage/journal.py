"""Run state: hidden files in OUT with one JSON line for each piece of work.

A line is written before its files appear, and describes them. So whenever a run is killed, every
file that it left is known to be ours, and a line counts only while its files are there.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from imgbatch.errors import RunError, UsageError
from imgbatch.storage.store import Entry, Store, reason

FORMAT_VERSION = 1


class Written(NamedTuple):
    root: int
    name: str
    size: int
    version: int | str
    checksum: int


class Line(NamedTuple):
    key: str  # an input's name, or an output tar's
    recipe: str
    source: str  # a hash of where IN is
    stamp: str  # the sizes and versions of the inputs
    time: int
    files: Sequence[Sequence[Any]]  # each a Written
    records: Sequence[Any]
    coco: Sequence[dict[str, Any]]

    def encode(self) -> bytes:
        # The line break comes first, so that a torn line cannot swallow the next.
        return b"\n" + json.dumps((FORMAT_VERSION, *self), separators=(",", ":")).encode()


class Journal:
    """The lines of every writer, as they were on opening. Only their places are kept in memory."""

    def __init__(self, store: Store) -> None:
        self.files = store.journals()
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[int, int | tuple[int, ...]] = {}
        for entry, data in zip(self.files, _contents(store, self.files), strict=True):
            for text in data:
                self._index(text.rstrip(b"\n") + b"\n", store.describe(entry.name))

    def lines(self, key: str) -> list[Line]:
        """Newest first."""
        places = self._places.get(hash(key), ())
        return [line for line in self._read(places) if line.key == key]

    def newest_of_others(self, keys: Iterable[str] = ()) -> Iterator[Line]:
        """The newest line of every key but `keys`."""
        others = self._places.copy()
        for key in keys:
            others.pop(hash(key), None)
        return (self._read(places)[0] for places in others.values())

    def close(self) -> None:
        self._copy.close()

    def _index(self, text: bytes, shown: str) -> None:
        try:
            version, key, *_ = json.loads(text)
        except (ValueError, TypeError):
            return  # blank, or torn by a kill or a full disk
        if version != FORMAT_VERSION:
            raise UsageError(
                f"{shown} was written by a later imgbatch", "upgrade, or choose another OUT"
            )
        place, known = self._copy.tell(), self._places.get(hash(key))
        self._copy.write(text)
        self._places[hash(key)] = place if known is None else (*_several(known), place)

    def _read(self, places: int | tuple[int, ...]) -> list[Line]:
        lines = []
        for place in _several(places):
            self._copy.seek(place)
            lines.append(Line(*json.loads(self._copy.readline().decode())[1:]))
        return sorted(lines, key=lambda line: -line.time) if len(lines) > 1 else lines


def _several(places: int | tuple[int, ...]) -> tuple[int, ...]:
    return (places,) if isinstance(places, int) else places


def _contents(store: Store, files: list[Entry]) -> Iterator[Iterator[bytes] | list[bytes]]:
    try:
        if store.remote:
            yield from map(bytes.splitlines, store.each(store.read, [file.name for file in files]))
            return
        for file in files:
            with store.open(file.name) as stream:
                yield stream
    except OSError as error:
        raise RunError(f"cannot read the journal in {store.location}: {reason(error)}") from None
