"""OUT as a folder with a journal, and the files in it that describe the whole dataset."""

import functools
import posixpath
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from imgbatch.errors import RunError, SampleError
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.ledger import Ledger, Place
from imgbatch.jobs.session import Session
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome
from imgbatch.storage.locations import open_parent, read_file

T = TypeVar("T")
_ATTRS: Place = (0, "attrs.jsonl")
_PIECE_BYTES = 1 << 20
_REWRITES = 3


class OutFolder:
    def __init__(self, session: Session, dataset: Dataset | None) -> None:
        self._session = session
        self.ledger = Ledger(session.job, dataset.identities if dataset else set, session.cleanup)
        self._gone: set[str] = set()
        self._folders: set[Place] = set()
        self._wholes: dict[Place, Callable[[], Iterable[bytes]]] = {}
        settings = session.job.settings
        # Attributes that were saved once are kept true.
        if settings.save_attrs or self.ledger.owns(_key(_ATTRS), _ATTRS):
            self._wholes[_ATTRS] = self._attributes
        if dataset and dataset.coco and settings.coco:
            place = len(session.job.outputs) - 1, open_parent(settings.coco[1])[1]
            self._wholes[place] = functools.partial(dataset.coco.assemble, self._annotations)
        for root, name in dataset.class_lists if dataset else ():
            self._wholes[root, name] = [read_file(session.job.inputs[root].describe(name))].copy

    @property
    def reserved(self) -> tuple[str, list[Place]]:
        return "the dataset's own file", list(self._wholes)

    def claim(self, survey: Callable[[], T]) -> T:
        def whole_survey() -> T:
            for place in self._wholes:
                self.ledger.judge_whole(_key(place), place)
            return survey()

        surveyed = self.ledger.claim(whole_survey)
        self.will_write(self._wholes)
        return surveyed

    def will_write(self, places: Iterable[Place]) -> None:
        self._folders.update((root, posixpath.dirname(name)) for root, name in places)

    def note_inputs(self, keys: Iterable[str]) -> None:
        """Given all the work that IN holds, report the outputs whose input has gone."""
        gone = self.ledger.gone(keys)
        self._gone = set(gone)
        self._session.survey.gone = sorted(name for names in gone.values() for name in names)

    def written(self, records: Iterator[Record]) -> Iterator[Record]:
        """Pass on the records of the work, then finish OUT, or tidy it if the run is stopped."""
        if not self._session.writes:
            yield from records
            return
        untidy = bool(self.ledger.journal.files)
        try:
            yield from records
            self.ledger.settle()
            self._write_wholes()
        except BaseException:
            untidy = True
            self._session.pool.close()
            raise
        finally:
            job = self._session.job
            for root, store in enumerate(job.outputs if untidy or job.settings.ray else ()):
                store.remove_drafts([f for r, f in self._folders if r == root], job.writer)

    def _write_wholes(self) -> None:
        """Another shard may finish meanwhile, and an older view must not replace its file."""
        for _ in range(_REWRITES if self._wholes else 0):
            self.ledger.refresh()
            for place, pieces in self._wholes.items():
                self._write_whole(place, pieces())
            if not self.ledger.is_stale(own=False):
                return

    def _write_whole(self, place: Place, pieces: Iterable[bytes]) -> None:
        committer, buffer = self.ledger.committer, bytearray()
        try:
            with committer.streaming(*place) as output:
                for piece in pieces:
                    buffer += piece
                    if len(buffer) > _PIECE_BYTES:
                        output.write(bytes(buffer))
                        buffer.clear()
                output.write(bytes(buffer))
                committer.publish(_key(place), "", output, Outcome(()))
        except SampleError as error:
            raise RunError(error.cause) from None

    def _attributes(self) -> Iterator[bytes]:
        for line in self.ledger.current(self._gone):
            yield from (Record(*fields).to_json().encode() + b"\n" for fields in line.records)

    def _annotations(self) -> Iterator[dict[str, object]]:
        return (each for line in self.ledger.current(self._gone) for each in line.coco)


def _key(place: Place) -> str:
    """No input's name starts with a slash."""
    return f"/{place[1]}"
