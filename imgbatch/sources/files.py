"""Images that are files of their own, with the labels that layouts find for them."""

import itertools
from collections.abc import Collection, Mapping

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.layouts.classes import Classes
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.recognising import recognise
from imgbatch.options.settings import Settings
from imgbatch.samples.mapped import Mapped
from imgbatch.samples.naming import is_wanted
from imgbatch.samples.sample import Part
from imgbatch.sources.base import Source
from imgbatch.steps.base import Step
from imgbatch.storage.archive import ArchiveStore


class Files(Source):
    refuses: tuple[str, ...] = ("unpack",)
    occasion = "unless IN is a zip, tars or Parquet"

    def __init__(self, listing: Listing, steps: tuple[Step, ...], settings: Settings) -> None:
        settings.refuse_without("mask_suffix", "masks")
        if isinstance(listing.store, ArchiveStore):
            self.refuses = ()
        self._listing = listing
        self._dataset = dataset = recognise(listing, steps, settings)
        super().__init__(dataset.stores)
        self._classes = Classes(dataset)
        images = [image for image in dataset.chosen() if is_wanted(image.name, settings)]
        self.listed = Mapped(dataset.sample, images)
        self.is_folder = not listing.is_named
        self.is_one_image = listing.is_named and len(listing.entries) == 1
        self.documents, self.keypoints = dataset.documents, dataset.keypoints
        jpegs = (image for image in images if format_of_name(image.name) is FORMATS["jpeg"])
        self.jpeg_bytes = sum(jpeg.size for jpeg in jpegs)
        self.survey.total, self.survey.recognised = len(images), dataset.summary()
        if listing.is_whole:
            self.survey.left_behind, self.survey.orphans = list(dataset.others), dataset.orphans
        else:
            self.survey.left_behind = [e.name for e in listing.entries if e.name in dataset.others]

    def identities(self) -> set[int]:
        return {e.identity for e in itertools.chain(self._listing.entries, self._dataset.elsewhere)}

    def keys(self) -> Collection[str] | None:
        is_whole = self._listing.is_whole and not self._listing.config
        return self._dataset.images if is_whole else None

    def label_keys(self) -> Collection[str]:
        return self._dataset.claimed

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        return self._classes.names_for(label)

    def listed_splits(self) -> Mapping[str, str]:
        return self._classes.listed_splits()
