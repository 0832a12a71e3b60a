"""Read the journals of every writer."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Iterable, Iterator

from isal import isal_zlib

from imgbatch.errors import RunError, UsageError
from imgbatch.journal.lines import (
    DAMAGE,
    FINISHED,
    FORMAT_VERSION,
    OPTIONS,
    Line,
    fields_of,
    is_as_written,
)
from imgbatch.samples.sample import Outcome
from imgbatch.storage.store import JOURNAL_PREFIX, Entry, Store, reason

log = logging.getLogger(__name__)
_BLOCK_LINES = 64
_ATTEMPTS = 3


def writer_of(file: Entry) -> str:
    return file.name.removeprefix(JOURNAL_PREFIX).partition("-")[0]


@dataclasses.dataclass
class Writer:
    """Times are in nanoseconds."""

    positions: list[range] = dataclasses.field(default_factory=list)  # of its lines
    worked: int = 0
    finished: int = 0


class Journal:
    """The lines as they were on opening. They are held compressed, at some 60 bytes each."""

    def __init__(self, store: Store, files: list[Entry]) -> None:
        self.files = files
        self.writers: dict[str, Writer] = collections.defaultdict(Writer)
        self.options: list[Line] = []
        self.fingerprints: set[str] = set()
        self._count = 0
        self._positions: dict[int, int | tuple[int, ...]] = {}  # by the hash of a key
        self._blocks: list[bytes] = []
        self._last_block: list[bytes] = []
        self._unpacked = functools.lru_cache(maxsize=16)(_unpacked)
        for file, texts in zip(files, _contents(store, files), strict=True):
            writer, start, is_torn = self.writers[writer_of(file)], self._count, True
            shown = store.describe(file.name)
            for text in texts:
                is_torn = not self._take(text.rstrip(b"\r\n"), writer, shown)
            writer.positions.append(range(start, self._count))
            if is_torn and isinstance(file.version, int):
                writer.worked = max(writer.worked, writer.finished + 1, file.version)

    @staticmethod
    def of(store: Store) -> Journal:
        for _ in range(_ATTEMPTS):
            try:
                return Journal(store, store.journals())
            except OSError as error:
                cause = reason(error)  # another writer may just have compacted its files
        raise RunError(f"cannot read the journal in '{store.location}': {cause}")

    @property
    def repeats_keys(self) -> bool:
        return self._count > len(self._positions)

    @property
    def stated_options(self) -> Line | None:
        return max(self.options, key=lambda line: line.time, default=None)

    def outcomes(self, fingerprint: str, but_for: Iterable[str]) -> Iterator[Outcome]:
        """Of all the work that these options did last, in the order of a walk."""
        newest = (lines[0] for lines in self.histories(but_for))
        keys = [line.key for line in newest if line.fingerprint == fingerprint]
        keys.sort(key=lambda key: key.replace("/", "\0"))
        return (self.lines(key)[0].outcome for key in keys)

    def lines(self, key: str) -> list[Line]:
        """Newest first."""
        if (positions := self._positions.get(hash(key))) is None:
            return []
        return [line for line in self._history(positions) if line.key == key]

    def histories(self, but_for: Iterable[str] = ()) -> Iterator[list[Line]]:
        """The lines of each key, newest first."""
        others = self._positions.copy()
        for key in but_for:
            others.pop(hash(key), None)
        return map(self._history, others.values())

    def lines_of(self, writer: str) -> Iterator[Line]:
        return (self._line(at) for positions in self.writers[writer].positions for at in positions)

    def _take(self, text: bytes, writer: Writer, shown: str) -> bool:
        try:
            fields = fields_of(text)
            is_later = isinstance(fields[0], int) and fields[0] > FORMAT_VERSION
            line = None if is_later else Line.from_fields(fields)
            if line and not is_as_written(text, fields):
                return False
        except DAMAGE:
            return False  # blank, or torn by a kill or a full disk
        if line is None:
            remedy = "upgrade, or choose another OUT"
            raise UsageError(f"'{shown}' was written by a later imgbatch", remedy)
        if line.key == FINISHED:
            writer.finished = max(writer.finished, line.time)
        elif line.key == OPTIONS:
            self.options.append(line)
        else:
            writer.worked = max(writer.worked, line.time)
            self.fingerprints.add(line.fingerprint)
            self._keep(hash(line.key), text)
        return True

    def _keep(self, hashed: int, text: bytes) -> None:
        known = self._positions.get(hashed)
        self._positions[hashed] = self._count if known is None else (*_several(known), self._count)
        self._count += 1
        self._last_block.append(text)
        if len(self._last_block) == _BLOCK_LINES:
            self._blocks.append(isal_zlib.compress(b"\n".join(self._last_block), 1))
            self._last_block = []

    def _history(self, positions: int | tuple[int, ...]) -> list[Line]:
        if isinstance(positions, int):
            return [self._line(positions)]
        return sorted(map(self._line, reversed(positions)), key=lambda line: -line.time)

    def _line(self, position: int) -> Line:
        block, number = divmod(position, _BLOCK_LINES)
        is_last = block == len(self._blocks)
        texts = self._last_block if is_last else self._unpacked(self._blocks[block])
        return Line.from_fields(fields_of(texts[number]))


def _unpacked(block: bytes) -> list[bytes]:
    return isal_zlib.decompress(block).split(b"\n")


def _several(positions: int | tuple[int, ...]) -> tuple[int, ...]:
    return (positions,) if isinstance(positions, int) else positions


def _contents(store: Store, files: list[Entry]) -> Iterator[Iterable[bytes]]:
    if files:
        log.info(f"reading the journal in '{store.location}'")
    if store.remote:
        yield from map(bytes.splitlines, store.each(store.read, [file.name for file in files]))
        return
    for file in files:
        with store.open(file.name) as stream:
            yield stream
