"""OUT as a folder with a journal: what sinks of files and of tars share."""

import contextlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import RunError, SampleError, UsageError
from imgbatch.journal import agreement, tidying
from imgbatch.journal.committing import Committer
from imgbatch.journal.ledger import Ledger, has_changed
from imgbatch.journal.lines import FINISHED
from imgbatch.journal.reading import Journal
from imgbatch.journal.writing import InTheWay
from imgbatch.options.settings import SUBSET_OPTIONS, Settings
from imgbatch.request import Request
from imgbatch.samples.document import Document, Results
from imgbatch.samples.sample import Address, Outcome
from imgbatch.sinks.base import Records, Sink
from imgbatch.sinks.collisions import refuse_shared_documents
from imgbatch.sinks.folders_in_use import FoldersInUse
from imgbatch.sources.base import Source
from imgbatch.storage.locations import name_of, open_parent, open_store
from imgbatch.storage.store import Store
from imgbatch.workers.crew import Crew

_REWRITES = 3
_UNWRITTEN = (".7z", ".rar", ".gz", ".bz2", ".xz", ".zst", ".arrow", ".h5", ".npz", ".tfrecord")


class OutFolder(Sink):
    def __init__(self, request: Request, source: Source, target: str) -> None:
        super().__init__(request, source, target)
        self.committer = Committer(request)
        self._tags = request.tags
        self._folders = FoldersInUse(request.outputs)

    @staticmethod
    def folders(source: Source, target: str, settings: Settings) -> list[Store]:
        folders = [open_store(target), *(open_store(out) for *_, out in settings.label_folders())]
        # Even under other names: the next run would take the outputs for inputs.
        read = {store.resolved for store in source.stores[0 if source.is_folder else 1 :]}
        if same := [store for store in folders if store.resolved in read]:
            raise UsageError(f"'{same[0].location}' is an input", "write to another folder")
        if settings.coco:
            if not name_of(settings.coco[1]) or open_store(settings.coco[1]).kind() == "folder":
                raise UsageError(f"--coco writes a file, and '{settings.coco[1]}' is a folder")
            folders.append(open_parent(settings.coco[1])[0])
        for store in folders:
            if store.kind() in ("file", "other"):
                raise UsageError(f"'{store.location}' is not a folder")
        if format_of_name(target) and folders[0].kind() == "absent":
            remedy = "end it with /"
            raise UsageError(f"'{target}' looks like one image, but OUT must be a folder", remedy)
        if target.lower().endswith(_UNWRITTEN) and folders[0].kind() == "absent":
            remedy = "write .tar, .tar.gz, .zip or .parquet, or end a folder with /"
            raise UsageError(f"'{target}' is a kind of file that cannot be written", remedy)
        return folders

    @abstractmethod
    def survey(self) -> None:
        """Ask the ledger what is to do. It may be called twice."""

    @abstractmethod
    def work(self, crew: Crew) -> Records: ...

    @abstractmethod
    def keys(self) -> Collection[str] | None:
        """Of the work of a whole run, if that is known once this one's is done."""

    def is_surplus(self, key: str) -> bool:
        """Whether work that is not among `keys` is to be removed, rather than reported."""
        return key in self.source.label_keys()

    def documents(self) -> Sequence[Document]:
        return self.source.documents

    def will_write(self, addresses: Iterable[Address]) -> None:
        self._folders.add_for(addresses)

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        """The lock comes after the survey, since taking it writes to OUT."""
        try:
            self._look()
            is_current = True
        except InTheWay:
            if not (self.ledger.is_stale(own=True) or self.ledger.is_stale(own=False)):
                raise
            is_current = False  # another run is at work
        if not self.settings.dry_run:
            cleanup.enter_context(self.request.outputs[0].locked(self.request.writer))
        if not is_current or self.ledger.is_stale(own=True):
            self._look()
        agreement.state_options(self.ledger.journal, self.request, self.committer)

    def fill(self, crew: Crew) -> Records:
        is_tidy = not (self.ledger.journal.files or self.settings.ray)
        try:
            yield from self.work(crew)
            self._finish()
        except BaseException:
            is_tidy = False
            crew.close()
            raise
        finally:
            for root, store in enumerate(
                () if is_tidy or self.settings.dry_run else self.request.outputs
            ):
                store.remove_drafts(self._folders.of_root(root), self.request.writer)

    def _look(self) -> None:
        self.ledger = ledger = Ledger(self.request, self.source.identities)
        agreement.refuse_other_options(ledger.journal, self.request)
        refuse_shared_documents(documents := list(self.documents()))
        # Attributes that were saved once are kept true.
        if self.settings.save_attrs or ledger.owns(_key(_ATTRS.address), _ATTRS.address):
            documents.append(_ATTRS)
        self.document_addresses = [document.address for document in documents]
        self.will_write(self.document_addresses)
        self._unwritten = []
        for document in documents:
            address, key = document.address, _key(document.address)
            if not ledger.finished(key, document.stamp, [address]):
                ledger.clear_way([key, f"/{address[1]}"], document.stamp, [address])
                self._unwritten.append(document)
        self.survey()
        for document in self._unwritten:
            if document is not _ATTRS:  # which describes every IN
                address = document.address
                ledger.refuse_other_input(_key(address), address, self.source.listed)

    def _finish(self) -> None:
        ledger, survey = self.ledger, self.source.survey
        gone, retired, of_other_inputs = tidying.absent_work(
            ledger, self.request, self._known_keys(), self.is_surplus
        )
        survey.gone = sorted(name for names in gone.values() for name in names)
        # One part of a split cannot tell another IN from its own, mounted elsewhere.
        survey.of_other_inputs = 0 if self.settings.shard else of_other_inputs
        if self.settings.dry_run:
            return
        self.committer.append(ledger.revived())
        # Another share may finish meanwhile, and an older view must not replace its file.
        for _ in range(_REWRITES if self._unwritten else 0):
            journal = Journal.of(self.request.outputs[0])
            results = self._results(journal, gone.keys() | retired)
            for document in self._unwritten:
                self._write(document, results)
            self._unwritten = [document for document in self._unwritten if not document.stamp]
            if not has_changed(journal, self.request, own=False):
                break
        survey.removed, survey.of_other_options = tidying.tidy(
            ledger, self.request, retired, loose=self.source.listed is not None
        )
        is_subset = self.settings.given(*SUBSET_OPTIONS)
        if ledger.damaged and (is_subset or self.keys() is None):
            return  # some may lie outside what this run has redone
        if ledger.unfinished or ledger.is_stale(own=True):
            self.committer.append([self.committer.line(FINISHED, "", (), Outcome(()))])

    def _results(self, journal: Journal, absent: set[str]) -> Results:
        def outcomes() -> Iterator[Outcome]:
            return journal.outcomes(self.request.fingerprint, absent)

        def outcomes_of(tar: str) -> Iterable[Outcome]:
            if self.settings.unpack:
                return outcomes()
            newest = journal.lines(tar)[:1]
            return [line.outcome for line in newest if line.fingerprint == self.request.fingerprint]

        return Results(outcomes, outcomes_of, self.request.outputs[0].resolved)

    def _known_keys(self) -> Iterable[str] | None:
        keys = self.keys()
        return None if keys is None else [*keys, *map(_key, self.document_addresses)]

    def _write(self, document: Document, results: Results) -> None:
        doubted = document.address in self.ledger.doubted
        self.ledger.doubted.discard(document.address)
        try:
            with self.committer.streaming(document.address, doubted) as stream:
                for piece in document.make(results):
                    stream.write(piece)
                stream.publish(_key(document.address), document.stamp, Outcome(()))
        except SampleError as error:
            raise RunError(error.cause, error.remedy) from None


def _attributes(results: Results) -> Iterator[bytes]:
    for outcome in results.outcomes():
        yield from (record.to_json().encode() + b"\n" for record in outcome.records)


_ATTRS = Document((0, "attrs.jsonl"), _attributes)


def _key(address: Address) -> str:
    """No input's name starts with a slash."""
    return f"/{address[1]}" if address[0] == 0 else f"//{address[0]}/{address[1]}"
