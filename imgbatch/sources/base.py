"""What a source is."""

import dataclasses
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from imgbatch.request import digest
from imgbatch.samples.document import Document
from imgbatch.samples.handfuls import spread
from imgbatch.samples.mapped import Mapped
from imgbatch.samples.sample import Part, Sample
from imgbatch.sources.picks import Picks
from imgbatch.storage.containers import Kind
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
    documents: Sequence[Document] = ()  # those of the source's that it holds
    columns: Any = None  # of Parquet


Notes = Mapping[str, tuple[str, ...]]  # by a sample's name
Revise = Callable[[Iterable[Sample]], Iterator[Sample]]


@dataclasses.dataclass
class _Revised:
    """A worker can be sent this, if it can be sent its parts."""

    revise: Revise
    samples: Iterable[Sample]

    def __iter__(self) -> Iterator[Sample]:
        return self.revise(self.samples)


def _revised(container: Container, revise: Revise, stamp: str) -> Container:
    samples = _Revised(revise, container.samples)
    return container._replace(samples=samples, reading=f"{container.reading}+{stamp}")


def _marked(notes: Notes, sample: Sample) -> Sample:
    return sample._replace(left_out=notes[sample.name]) if sample.name in notes else sample


class Source(ABC):
    refuses: tuple[str, ...] = ()  # options
    occasion = ""  # on which it refuses them
    kind: Kind = "tar"  # of the shards that are made from it, unless OUT says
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
    picks: Picks | None = None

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

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        """By their numbers in a label file, if the dataset lists them."""
        return {}

    def listed_splits(self) -> Mapping[str, str]:
        """Of the images whose split is told by a list, and not by their folder."""
        return {}

    def leave_out(self, by_tar: Mapping[str | None, Notes]) -> None:
        """These samples still come, so that they are recorded, but they give no output."""
        if self.listed is not None:
            self.listed = Mapped(lambda s: _marked(by_tar.get(s.tar, {}), s), self.listed)
        self.containers = [
            _revised(each, partial(map, partial(_marked, notes)), digest(notes))
            if (notes := by_tar.get(each.name))
            else each
            for each in self.containers
        ]

    def pick(self, names: Sequence[str]) -> None:
        """Only these of its containers' samples come."""
        self.picks = picks = Picks(names)
        if self.listed is not None:
            self.listed = list(filter(picks.has, self.listed))
            self.survey.total = len(self.listed)
        revise = partial(filter, picks.has)
        self.containers = [_revised(each, revise, picks.stamp) for each in self.containers]

    def escape_names(self) -> None:
        """For an OUT that is a folder on Windows."""
        from imgbatch.samples.escaping import Escaping

        escape = Escaping(
            is_listed=self.listed is not None,
            has_rewritten_documents=not all(document.stamp for document in self.documents),
        )
        if self.listed is not None:
            self.listed = Mapped(escape, self.listed)
        self.containers = [_revised(each, partial(map, escape), "") for each in self.containers]

    def glimpse(self, count: int) -> list[Sample]:
        """A few samples: from all over a list, or else the first."""
        if (listed := self.listed) is None:
            return list(itertools.islice((sample for sample in self if sample.has_image), count))
        return spread(listed, count)
