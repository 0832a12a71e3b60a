"""Tars that each hold a whole dataset, with its labels in folders or files of their own."""

import gzip
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import SampleError, UsageError
from imgbatch.layouts import words
from imgbatch.layouts.darknet import is_yolo
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.webdataset import YOLO_TAIL
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.request import digest
from imgbatch.samples.document import Document, Results
from imgbatch.samples.naming import split_key
from imgbatch.samples.sample import Address, Part, Sample
from imgbatch.samples.series import series_of
from imgbatch.sources.base import Container
from imgbatch.sources.files import Files
from imgbatch.sources.shards import Shards
from imgbatch.sources.tars import Tars, set_aside
from imgbatch.steps.base import Step
from imgbatch.storage.archive import TarStore
from imgbatch.storage.span import SPAN_BYTES, Span
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.tars import is_gzipped, read_members

_GLIMPSED = 32
_MOST_TRIED = 4  # tars of a split; more are shards, of which the first tells


class _Archive(Files):
    """One tar, like the folder that it holds."""

    def __init__(
        self, tar: Container, listing: Listing, steps: tuple[Step, ...], settings: Settings
    ) -> None:
        assert isinstance(listing.store, TarStore)
        super().__init__(listing, steps, settings)
        self._dataset.tar, self._tar, self._store = tar.name, tar, listing.store
        self.has_images = bool(self._dataset.images)  # even if none is chosen

    def container(self) -> Container:
        samples = list(map(self._located, self))
        reading = f"+{digest([sample.stamp for sample in samples])}"
        return self._tar._replace(samples=samples, reading=reading, documents=self.documents)

    def is_needed(self) -> bool:
        """A stream does as well if each label is next to its image, and says what it is."""
        neighbours = itertools.groupby(self._store.in_order(), lambda name: split_key(name)[0])
        group_of = {name: number for number, (_, names) in enumerate(neighbours) for name in names}
        return any(not document.stamp for document in self.documents) or any(
            (part.role == "yolo" and not part.name.endswith(YOLO_TAIL))
            or group_of.get(part.name) != group_of[image]
            for image, parts in self._dataset.labels.items()
            for part in parts
            if part.role != "sidecar"
        )

    def _located(self, sample: Sample) -> Sample:
        """With the place of each part, since two tars may have members of one name."""
        span = self._store.span
        parts = (
            part if part.root or part.data is not None else part._replace(data=span(part.name))
            for part in sample.parts
        )
        return sample._replace(parts=tuple(parts))


class Archives(Shards):
    def __init__(
        self, archives: Sequence[_Archive], tars: Tars, listing: Listing, settings: Settings
    ) -> None:
        super().__init__(listing, [archive.container() for archive in archives], settings)
        self._archives = archives
        self.listed = [sample for each in self.containers for sample in each.samples]
        self.stores = [listing.store, *archives[0].stores[1:]]
        self.keypoints = archives[0].keypoints
        inside = [document for archive in archives for document in archive.documents]
        addresses = {document.address for document in inside}
        beside = [document for document in tars.documents if document.address not in addresses]
        self.documents = _without_repeats([*inside, *beside])
        survey, surveys = self.survey, [archive.survey for archive in archives]
        survey.total = len(self.listed)
        survey.recognised = [
            line if len(archives) == 1 else f"{line} in {tar.name}"
            for tar, each in zip(self.containers, surveys, strict=True)
            for line in each.recognised
        ]
        survey.left_behind = [name for each in (*surveys, tars.survey) for name in each.left_behind]
        survey.orphans = [name for each in surveys for name in each.orphans]

    def identities(self) -> set[int]:
        return super().identities().union(*(archive.identities() for archive in self._archives))

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        position = [each.name for each in self.containers].index(tar or "")
        return self._archives[position].class_names(tar, label)

    def listed_splits(self) -> Mapping[str, str]:
        return dict(pair for each in self._archives for pair in each.listed_splits().items())


def open_archives(
    tars: Tars, listing: Listing, steps: tuple[Step, ...], settings: Settings
) -> Archives | None:
    """None for WebDataset shards, and for a damaged tar alone, which a stream will report."""
    is_named = bool(settings.given(*LABEL_OPTIONS))
    if is_named and len(tars.containers) > 1:
        return None
    if not is_named and settings.given("images_only", "mask_suffix"):
        return None
    opened: dict[str, _Archive] = {}

    def open_one(tar: Container, members: dict[str, tuple[Entry, int]]) -> _Archive:
        store = TarStore(
            listing.store.describe(tar.name), _plain(listing.store, tar, settings), members
        )
        inside = Listing(store, list(store.walk()), into_parquet=listing.into_parquet)
        return opened.setdefault(tar.name, _Archive(tar, inside, steps, settings))

    def is_dataset(tar: Container) -> bool:
        if not is_named and _is_shard(list(itertools.islice(tar.samples, _GLIMPSED))):
            return False
        try:
            members = _members(listing.store, tar)
            if not (is_named or any(map(_may_be_label, members))):
                return False
            archive = open_one(tar, members)
        except SampleError, OSError:
            return False
        return archive.has_images and (is_named or archive.is_needed())

    if not any(map(is_dataset, _worth_trying(tars.containers))):
        return None
    for tar in tars.containers:
        shown = listing.store.describe(tar.name)
        try:
            archive = opened.get(tar.name) or open_one(tar, _members(listing.store, tar))
        except (SampleError, OSError) as error:
            raise UsageError(f"'{shown}' {error}", "mend it, or give the others as IN") from None
        if not archive.has_images:
            remedy = "if it has the labels of another tar, extract both into one folder"
            raise UsageError(f"'{shown}' holds no image", remedy)
    return Archives([opened[tar.name] for tar in tars.containers], tars, listing, settings)


def _worth_trying(tars: Sequence[Container]) -> Iterable[Container]:
    for _, series in itertools.groupby(tars, lambda tar: series_of(tar.name)):
        of_split = list(series)
        yield from of_split if len(of_split) <= _MOST_TRIED else of_split[:1]


def _plain(store: Store, tar: Container, settings: Settings) -> Span:
    if not is_gzipped(store.read_range(tar.name, 0, 2)):
        return Span(store, tar.name, 0, tar.size)
    if settings.ray:
        raise SampleError("is compressed, and Ray's nodes would not see it unpacked in TMPDIR")
    with store.open(tar.name) as stream, gzip.open(stream) as plain:
        return set_aside(iter(lambda: plain.read(SPAN_BYTES), b""))


def _without_repeats(documents: Sequence[Document]) -> list[Document]:
    """Each tar may have its copy of one class list."""
    kept: dict[Address, list[Document]] = {}
    for document in documents:
        namesakes = kept.setdefault(document.address, [])
        if not any(_are_one_copy(document, other) for other in namesakes):
            namesakes.append(document)
    return [document for namesakes in kept.values() for document in namesakes]


def _are_one_copy(first: Document, second: Document) -> bool:
    if not (first.stamp and second.stamp):
        return False
    nothing = Results(tuple, lambda tar: (), None)
    return b"".join(first.make(nothing)) == b"".join(second.make(nothing))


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
    return is_yolo(text) or not text.strip()  # a background image's is empty


def _members(store: Store, tar: Container) -> dict[str, tuple[Entry, int]]:
    def leave(member: str, size: int, offset: int, *rest: Any) -> Span:
        return Span(store, tar.name, offset, size)

    found = {}
    with store.open(tar.name) as stream:
        for member, data, error in read_members(stream, leave=leave):
            start = data.start if isinstance(data, Span) else 0
            version = f"{tar.stamp}@{start}".replace(" ", "")
            error = "is in the tar more than once" if member in found else error
            found[member] = Entry(member, len(data), version, error=error), start
    return found


def _may_be_label(name: str) -> bool:
    return not format_of_name(name) or any(hint in name.lower() for hint in words.MASK_HINTS)
