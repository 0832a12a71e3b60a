"""Make finished work visible: drafts first, then the journal, then the renames."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence

from isal.isal_zlib import crc32

from imgbatch.errors import SampleError
from imgbatch.jobs.job import Job
from imgbatch.samples.sample import Outcome, Sample, failure
from imgbatch.storage.journal import Line, Written
from imgbatch.storage.store import Store

_PIECE_BYTES = 4 << 20


def checksum_of(store: Store, name: str) -> int | None:
    checksum = 0
    try:
        with store.open(name) as file:
            while piece := file.read(_PIECE_BYTES):
                checksum = crc32(piece, checksum)
    except OSError:
        return None
    return checksum


class Output:
    """A draft that keeps count of what is written to it."""

    def __init__(self, store: Store, root: int, name: str, owner: str) -> None:
        self.draft = store.draft(name, owner)
        self._place = root, name
        self._size = self._checksum = 0

    def write(self, data: bytes) -> None:
        self.draft.write(data)
        self._size += len(data)
        self._checksum = crc32(data, self._checksum)

    def seal(self) -> Written:
        return Written(*self._place, self._size, self.draft.seal(), self._checksum)


class Committer:
    def __init__(self, job: Job, journal: str) -> None:
        self._stores = job.outputs
        self._owner = job.writer
        self._journal = journal
        self._signature = job.recipe, job.source

    @contextlib.contextmanager
    def streaming(self, root: int, name: str) -> Iterator[Output]:
        output = Output(self._stores[root], root, name, self._owner)
        try:
            yield output
        finally:
            output.draft.discard()

    def publish(self, key: str, stamp: str, output: Output, outcome: Outcome) -> None:
        self.append([self.line(key, stamp, [output.seal()], outcome)])
        output.draft.commit()

    def line(self, key: str, stamp: str, files: Sequence[Written], outcome: Outcome) -> Line:
        return Line(key, *self._signature, stamp, 0, files, outcome.records, outcome.coco)

    def append(self, lines: Iterable[Line]) -> None:
        now = time.time_ns()
        if encoded := b"".join([line._replace(time=now).encode() for line in lines]):
            self._stores[0].append_journal(self._journal, encoded)

    def commit(self, finished: Sequence[tuple[Sample, Outcome]]) -> list[Outcome]:
        """Write samples, each whole or not at all. The outcomes come back without their files."""
        drafted: list[list[Output]] = [[] for _ in finished]
        try:
            lines = [
                self._draft(*each, outputs) for each, outputs in zip(finished, drafted, strict=True)
            ]
            self.append(lines)
            remote = next((store for store in self._stores if store.remote), self._stores[0])
            errors = list(remote.each(_reveal, drafted))
        finally:
            for outputs in drafted:
                for output in outputs:
                    output.draft.discard()
        return [
            self.fail(sample, error) if error else Outcome(line.records)
            for (sample, _), line, error in zip(finished, lines, errors, strict=True)
        ]

    def fail(self, sample: Sample, cause: object) -> Outcome:
        outcome = failure(sample, cause)
        self.append([self.line(sample.key, sample.stamp, (), outcome)])
        return outcome

    def _draft(self, sample: Sample, outcome: Outcome, outputs: list[Output]) -> Line:
        written = []
        try:
            for root, name, data in outcome.files:
                outputs.append(output := Output(self._stores[root], root, name, self._owner))
                output.write(data)
                written.append(output.seal())
        except SampleError as error:
            while outputs:
                outputs.pop().draft.discard()
            outcome, written = failure(sample, error), []
        return self.line(sample.key, sample.stamp, written, outcome)


def _reveal(outputs: list[Output]) -> SampleError | None:
    """The image last, so that it is never seen without its labels."""
    try:
        for output in reversed(outputs):
            output.draft.commit()
    except SampleError as error:
        for output in outputs:
            output.draft.withdraw()
        return error
    return None
