"""One tar that holds a whole dataset, with its labels in folders or files of their own."""

import gzip
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import SampleError
from imgbatch.layouts import words
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.webdataset import YOLO_TAIL
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.request import digest
from imgbatch.samples.naming import split_key
from imgbatch.samples.sample import Sample
from imgbatch.sources.files import Files
from imgbatch.sources.tars import Tars, set_aside
from imgbatch.steps.base import Step
from imgbatch.storage.archive import ArchiveStore
from imgbatch.storage.span import SPAN_BYTES, Span
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.tars import is_gzipped, read_members

_GLIMPSED = 32


class Archive(Files):
    """Like the folder that it holds; but a folder as OUT gets a tar of the same name."""

    refuses = ()

    def __init__(
        self, tars: Tars, store: Store, steps: tuple[Step, ...], settings: Settings
    ) -> None:
        super().__init__(Listing(store, list(store.walk())), steps, settings)
        [self._tar] = tars.containers
        self.containers = [
            self._tar._replace(
                samples=self, reading=f"+{digest([sample.stamp for sample in self])}"
            )
        ]
        self.origin, self.is_folder = tars.origin, False
        self._tars = tars
        self._dataset.tar = self._tar.name

    def is_needed(self, members: Iterable[str]) -> bool:
        """A stream does as well if each label is next to its image, and says what it is."""
        neighbours = itertools.groupby(members, lambda name: split_key(name)[0])
        group_of = {name: number for number, (_, names) in enumerate(neighbours) for name in names}
        return any(not document.stamp for document in self.documents) or any(
            (part.role == "yolo" and not part.name.endswith(YOLO_TAIL))
            or group_of.get(part.name) != group_of[image]
            for image, parts in self._dataset.labels.items()
            for part in parts
            if part.role != "sidecar"
        )

    def identities(self) -> set[int]:
        return self._tars.identities() | super().identities()


def open_archive(
    tars: Tars, listing: Listing, steps: tuple[Step, ...], settings: Settings
) -> Archive | None:
    """None for a WebDataset shard, and for a damaged tar, which a stream will report."""
    is_named = bool(settings.given(*LABEL_OPTIONS))
    if len(tars.containers) > 1 or (settings.given("images_only", "mask_suffix") and not is_named):
        return None
    if not is_named and _is_shard(list(itertools.islice(tars, _GLIMPSED))):
        return None
    store, name, size = listing.store, *tars.containers[0][:2]
    try:
        members = _members(store, name, tars.containers[0].stamp)
        if not (is_named or any(map(_may_be_label, members))):
            return None
        tar = Span(store, name, 0, size)
        if is_gzipped(store.read_range(name, 0, 2)):
            if settings.ray:
                return None  # its nodes would not see our TMPDIR
            with store.open(name) as stream, gzip.open(stream) as plain:
                tar = set_aside(iter(lambda: plain.read(SPAN_BYTES), b""))
    except (SampleError, OSError):
        return None
    archive = Archive(tars, ArchiveStore(store.describe(name), tar, members), steps, settings)
    return archive if archive.listed and (is_named or archive.is_needed(members)) else None


def _is_shard(first: Sequence[Sample]) -> bool:
    """Each key of a shard has an image and more, and lies in no dataset's folder of images."""
    return all(
        sample.has_image
        and len(sample.parts) > 1
        and not words.holds_images(sample.name.rpartition("/")[0])
        and not _reads_as_yolo(sample)
        for sample in first
    )


def _reads_as_yolo(sample: Sample) -> bool:
    texts = [p.data for p in sample.parts if p.role == "sidecar" and p.name.endswith(".txt")]
    if not (texts and isinstance(text := texts[0], bytes)):
        return False
    if not text[:1].isdigit():
        return not text.strip()  # a background image's
    from imgbatch.labels.yolo import reads_as_yolo

    return reads_as_yolo(text)


def _members(store: Store, name: str, version: object) -> dict[str, tuple[Entry, int]]:
    def leave(member: str, size: int, offset: int, *rest: Any) -> Span:
        return Span(store, name, offset, size)

    found = {}
    with store.open(name) as stream:
        for member, data, error in read_members(stream, leave=leave):
            start = data.start if isinstance(data, Span) else 0
            found[member] = (
                Entry(member, len(data), f"{version}@{start}".replace(" ", ""), error=error),
                start,
            )
    return found


def _may_be_label(name: str) -> bool:
    return not format_of_name(name) or any(hint in name.lower() for hint in words.MASK_HINTS)
