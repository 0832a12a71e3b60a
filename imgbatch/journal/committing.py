"""Make finished work visible: drafts first, then the journal, then the renames."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.journal.lines import Line, Written
from imgbatch.journal.writing import Writing
from imgbatch.request import Request
from imgbatch.samples.sample import Address, File, Outcome, Sample, failure
from imgbatch.storage.span import pieces_of

_PIECE_BYTES = 1 << 20


class Stream(NamedTuple):
    write: Callable[[bytes], object]
    publish: Callable[[str, str, Outcome], None]  # under a key and a stamp


class Committer:
    """Writes to a folder with a journal; in a dry run, it only seems to."""

    def __init__(self, request: Request, journal: str | None = None) -> None:
        self._stores = request.outputs
        self._writer = request.writer
        self._journal = journal or request.writer
        self._signature = request.fingerprint, request.origin
        self._dry_run = request.settings.dry_run
        self._aside: dict[str, dict[Address, tuple[Writing, Written]]] = {}  # by a sample's key

    def put_aside(self, sample: Sample, file: File) -> File:
        """Draft one of many outputs now, so that memory never holds them all. `commit` takes it."""
        if self._stores[file.root].remote:
            return file  # such a draft is in memory too
        writings: list[Writing] = []
        try:
            written = self._write(sample, file, writings)
        except BaseException:
            for writing in writings:
                writing.close()
            raise
        self._aside.setdefault(sample.key, {})[file.root, file.name] = writings[0], written
        return file._replace(data=b"")

    def commit(self, finished: Sequence[tuple[Sample, Outcome]]) -> list[Outcome]:
        """Write samples, each whole or not at all. The outcomes come back without their files."""
        if self._dry_run:
            return [outcome._replace(files=(), entries=()) for _, outcome in finished]
        drafted: list[list[Writing]] = [[] for _ in finished]
        try:
            lines = [
                self._draft(sample, outcome, writings)
                for (sample, outcome), writings in zip(finished, drafted, strict=True)
            ]
            self.append([line for line in lines if line])
            remote = next((store for store in self._stores if store.remote), self._stores[0])
            errors = list(remote.each(_reveal, drafted))
        finally:
            for writings in drafted:
                for writing in writings:
                    writing.close()
        return [
            self.fail(sample, error) if error else Outcome(line.records) if line else outcome
            for (sample, outcome), line, error in zip(finished, lines, errors, strict=True)
        ]

    def fail(self, sample: Sample, cause: object) -> Outcome:
        outcome = failure(sample, cause)
        self.append([self.line(sample.key, sample.stamp, (), outcome)])
        return outcome

    @contextlib.contextmanager
    def streaming(self, address: Address, doubted: bool) -> Iterator[Stream]:
        """A file that is too large to hold. It is seen only if it is published."""
        if self._dry_run:
            yield Stream(len, lambda *line: None)
            return
        writing = Writing(self._stores[address[0]], address, self._writer, compared=doubted)
        buffer = bytearray()

        def write(data: bytes, least: int = _PIECE_BYTES) -> None:
            if len(data) >= least and not buffer:
                return writing.write(data)
            buffer.extend(data)
            if len(buffer) >= least:
                writing.write(bytes(buffer))
                buffer.clear()
            return None

        def publish(key: str, stamp: str, outcome: Outcome) -> None:
            write(b"", least=0)
            self.append([self.line(key, stamp, [writing.seal()], outcome)])
            writing.draft.commit()

        with contextlib.closing(writing):
            yield Stream(write, publish)

    def line(self, key: str, stamp: str, files: Sequence[Written], outcome: Outcome) -> Line:
        records, entries = outcome.records, outcome.entries
        return Line(key, *self._signature, stamp, time.time_ns(), files, records, entries)

    def append(self, lines: Sequence[Line]) -> None:
        if lines and not self._dry_run:
            self._stores[0].append_journal(self._journal, b"".join(map(Line.encode, lines)))

    def _draft(self, sample: Sample, outcome: Outcome, writings: list[Writing]) -> Line | None:
        aside, written = self._aside.pop(sample.key, {}), []
        try:
            for file in outcome.files:
                if drafted := aside.pop((file.root, file.name), None):
                    writings.append(drafted[0])
                written.append(drafted[1] if drafted else self._write(sample, file, writings))
        except SampleError as error:
            while writings:
                writings.pop().close()
            outcome, written = failure(sample, error), []
        finally:
            for unwanted, _ in aside.values():
                unwanted.close()
        return None if outcome.asks else self.line(sample.key, sample.stamp, written, outcome)

    def _write(self, sample: Sample, file: File, writings: list[Writing]) -> Written:
        """The draft joins `writings` first, so that it is closed whatever happens."""
        address = file.root, file.name
        store, doubted = self._stores[file.root], address in sample.doubted
        writings.append(
            writing := Writing(store, address, self._writer, compared=doubted, brief=True)
        )
        for piece in pieces_of(file.data):
            writing.write(piece)
        return writing.seal()


def _reveal(writings: list[Writing]) -> SampleError | None:
    """The image last, so that it is never seen without its labels."""
    try:
        for writing in reversed(writings):
            writing.draft.commit()
    except SampleError as error:
        for writing in writings:
            writing.draft.withdraw()
        return error
    return None
