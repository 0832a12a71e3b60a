"""Tar shards, read as streams."""

import dataclasses
import itertools
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from imgbatch.errors import SampleError
from imgbatch.layouts.beside_tars import BesideTars
from imgbatch.layouts.listing import Listing, may_hold_images
from imgbatch.layouts.webdataset import Context, has_labels, role_of, samples_of
from imgbatch.options.drop_rules import UNLABELLED, no_labels
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.samples.sample import Part, Sample
from imgbatch.sources.base import Container
from imgbatch.sources.shards import Shards
from imgbatch.steps.base import Step
from imgbatch.storage.lists import MISSING
from imgbatch.storage.local import LocalStore
from imgbatch.storage.span import SPAN_BYTES, Span
from imgbatch.storage.store import Entry, Store, reason
from imgbatch.storage.tars import is_tar_name, read_members

_GLIMPSED = 8


def holds_only_tars(listing: Listing) -> bool:
    """In a folder with both, the images are the input."""
    entries = listing.entries
    return not any(map(may_hold_images, entries)) and any(is_tar_name(e.name) for e in entries)


def refuse_dropping_all(samples: Iterable[Sample], location: str, settings: Settings) -> None:
    """Reads up to the first label, since the backgrounds may come first."""
    if UNLABELLED in settings.drop and not any(map(has_labels, samples)):
        raise no_labels(location)


class Tars(Shards):
    refuses, occasion = LABEL_OPTIONS, "with several tars as IN"

    def __init__(self, listing: Listing, steps: tuple[Step, ...], settings: Settings) -> None:
        tars = [entry for entry in listing.entries if is_tar_name(entry.name)]
        first = list(itertools.islice(_Tar(listing.store, tars[0], Context(settings)), _GLIMPSED))
        beside = BesideTars(listing, first, steps, settings)
        containers = [
            Container(
                name=tar.name,
                size=tar.size,
                stamp=(tar.size, tar.version),
                samples=_Tar(listing.store, tar, beside.context),
                reading=beside.reading,
            )
            for tar in tars
        ]
        super().__init__(listing, containers, settings)
        self.documents = beside.documents
        self.survey.recognised, self.survey.left_behind = beside.recognised, beside.left_behind
        self._classes = beside.classes

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        return self._classes.names_for(label)


@dataclasses.dataclass
class _Tar:
    """A worker can be sent this, and read the tar for itself."""

    store: Store
    entry: Entry
    context: Context

    def __iter__(self) -> Iterator[Sample]:
        name, error = self.entry.name, self.entry.error
        try:
            if not error:
                with self.store.open(name) as stream:
                    yield from read_tar(stream, self.store, name, self.context)
                return
        except OSError as cause:
            error = f"cannot be read: {reason(cause)}"
        yield Sample(name, (), "does not exist" if error == MISSING else error)


def read_tar(
    stream: IO[bytes], store: Store | None, name: str, context: Context, start: bytes = b""
) -> Iterator[Sample]:
    """`start` has been read of it already. A pipe is in no `store`."""
    settings = context.settings

    def leave(member: str, size: int, at: int, gzipped: bool, data: Iterator[bytes]) -> Span | None:
        if size < SPAN_BYTES or role_of(member, settings) != "sidecar":
            return None
        if settings.ray and settings.unpack:
            return None  # the node that writes it may see neither the tar nor our TMPDIR
        return Span(store, name, at, size) if store and not gzipped else set_aside(data)

    try:
        yield from samples_of(read_members(stream, start, leave), name, context)
    except SampleError as error:
        yield Sample(name, (), str(error))


def set_aside(data: Iterator[bytes]) -> Span:
    """In a temporary file, which goes with the span."""
    store, name, size = LocalStore(tempfile.gettempdir()), f"imgbatch-{os.urandom(8).hex()}", 0
    draft = store.draft(name, "member")
    try:
        for piece in data:
            draft.write(piece)
            size += len(piece)
        draft.seal()
        draft.commit()
    finally:
        draft.discard()
    weakref.finalize(span := Span(store, name, 0, size), store.remove, name)
    return span
