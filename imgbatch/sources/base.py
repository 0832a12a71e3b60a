"""What a source is."""

import dataclasses
import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from imgbatch.request import digest
from imgbatch.samples.document import Document
from imgbatch.samples.handfuls import spread
from imgbatch.samples.mapped import Mapped
from imgbatch.samples.sample import Sample
from imgbatch.storage.store import Store


@dataclasses.dataclass
class Survey:
    """What a run found in IN and OUT."""

    total: int | None = None  # images; unknown in tars
    recognised: list[str] = dataclasses.field(default_factory=list)  # "YOLO: 128 labels"
    left_behind: list[str] = dataclasses.field(default_factory=list)  # files of no known kind
    orphans: list[str] = dataclasses.field(default_factory=list)  # labels with no image
    gone: list[str] = dataclasses.field(default_factory=list)  # outputs whose input has gone
    removed: int = 0  # outputs of earlier runs that this one's replace
    of_other_options: int = 0  # outputs of earlier runs that stay
    of_other_inputs: int = 0

    @property
    def others(self) -> int:
        return len(self.left_behind)


class Container(NamedTuple):
    """A file that holds samples. One that is damaged ends with a sample that has no parts."""

    name: str
    size: int
    stamp: object  # changes with its content
    samples: Iterable[Sample]
    reading: str = ""  # changes with how its labels are read


Notes = Mapping[str, tuple[str, ...]]  # by a sample's name


@dataclasses.dataclass
class _Marked:
    """A worker can be sent this, if it can be sent the samples."""

    samples: Iterable[Sample]
    notes: Notes

    def __iter__(self) -> Iterator[Sample]:
        return (_marked(sample, self.notes) for sample in self.samples)


def _marked(sample: Sample, notes: Notes) -> Sample:
    return sample._replace(left_out=notes[sample.name]) if sample.name in notes else sample


class Source(ABC):
    refuses: tuple[str, ...] = ()  # options
    occasion = ""  # on which it refuses them
    is_one_image = False  # rather than a dataset, which may happen to have one
    is_pipe = False
    is_folder = False  # rather than some files that are named
    # Of a source whose samples are known before they are read. They are made whenever they are
    # needed, since a list of them would be most of a run's memory.
    listed: Sequence[Sample] | None = None
    containers: Sequence[Container] = ()
    documents: Sequence[Document] = ()
    keypoints: object = (None, None, False)  # of `--yolo`: they are part of a run's fingerprint
    jpeg_bytes = 0

    def __init__(self, stores: Sequence[Store]) -> None:
        self.stores = stores  # by root
        self.origin = digest(stores[0].resolved if stores else None)
        self.survey = Survey()

    def __iter__(self) -> Iterator[Sample]:
        if self.listed is not None:
            return iter(self.listed)
        return itertools.chain.from_iterable(each.samples for each in self.containers)

    @abstractmethod
    def identities(self) -> set[int]:
        """Of every file that it reads."""

    def keys(self) -> Collection[str] | None:
        """Of all that IN holds, also what this run leaves out; None if that is not known."""
        return None

    def label_keys(self) -> Collection[str]:
        """Those that its labels would have, if they were taken for images."""
        return ()

    def leave_out(self, by_tar: Mapping[str | None, Notes]) -> None:
        """These samples still come, so that they are recorded, but they give no output."""
        if self.listed is not None:
            self.listed = Mapped(lambda s: _marked(s, by_tar.get(s.tar, {})), self.listed)
        self.containers = [
            each._replace(
                samples=_Marked(each.samples, notes), reading=f"{each.reading}+{digest(notes)}"
            )
            if (notes := by_tar.get(each.name))
            else each
            for each in self.containers
        ]

    def glimpse(self, count: int) -> list[Sample]:
        """A few samples: from all over a list, or else the first."""
        if (listed := self.listed) is None:
            return list(itertools.islice((sample for sample in self if sample.has_image), count))
        return spread(listed, count)
