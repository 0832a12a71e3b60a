"""Paths that lists and tables give: which picture each means, and how it is spelled in OUT."""

import functools
import os
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.labels.statements import is_absolute, with_slashes
from imgbatch.layouts import words
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.pairing import ImageIndex, endings, folder_and_stem
from imgbatch.samples.document import Made, Results
from imgbatch.samples.sample import Part
from imgbatch.storage.store import Entry
from imgbatch.system import paths


class Mention(NamedTuple):
    image: str
    label: Part | None = None  # of that image, if it is what is meant

    @property
    def name(self) -> str:
        return self.label.name if self.label else self.image


class Mentions:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._inside = dataset.stores[0].resolved

    def exactly(self, folder: str, path: str) -> Mention | None:
        name = posixpath.normpath(posixpath.join(folder, with_slashes(path)))
        return Mention(name) if name in self._dataset.images else self._labels.get(name)

    def find(self, document: str, path: str) -> Mention | None:
        """`path` may lack its folders or its extension, or start on another machine."""
        folder, path = posixpath.dirname(document), plain(path)
        found = next(self._candidates(document, path), None)
        if found and (other := self.outside(folder, path)):
            own = found.label or self._dataset.images[found.image]
            return found if os.path.getsize(other) == own.size else None  # unless IN has its copy
        return found

    def outside(self, folder: str, path: str) -> str | None:
        """The file on this machine that `path` leads to from `folder`, if it is not in IN."""
        whole = paths.normal(os.path.join(self._inside, folder, plain(path)))
        is_out = not paths.inside(whole, self._inside) and os.path.isfile(whole)
        return whole if is_out else None

    def outputs(self, mention: Mention, document: str, path: str, results: Results) -> list[Made]:
        """Each is named as `path` named its input."""
        outputs = self._dataset.outputs_of(mention.image, mention.label, results)
        if not (mention.label or format_of_name(path)):
            # It is a stem, perhaps without the images' suffix.
            suffix = self._dataset.suffix_of(mention.image)
            suffix = "" if path.endswith(suffix) else suffix
            stems = (folder_and_stem(each.name)[1].removesuffix(suffix) for each in outputs)
            names = [_folders_of(path) + stem for stem in stems]
        else:
            names = [self.spelled(document, path, mention.name, o.name, results) for o in outputs]
        return [each._replace(name=name) for each, name in zip(outputs, names, strict=True)]

    def spelled(self, document: str, path: str, name: str, output: str, results: Results) -> str:
        """A path that holds from OUT as it did from IN stays. Any other leads into OUT."""
        if self._holds_from_out(posixpath.dirname(document), plain(path), name):
            return _folders_of(path) + posixpath.basename(output)
        return f"{results.out}/{output}" if results.out else output

    def _holds_from_out(self, folder: str, path: str, name: str) -> bool:
        if f"/{name}".endswith(f"/{path}"):
            return True
        if os.path.realpath(path) == os.path.realpath(f"{self._inside}/{name}"):
            return False
        if is_absolute(path):  # DAVIS starts with a slash from its own folder
            return f"/{name}".endswith(path) and not os.path.exists(path)
        start = path.removesuffix(name).strip("./") if path.endswith(name) else ""
        return not ((start and self._inside.endswith(f"/{start}")) or self.outside(folder, path))

    def _candidates(self, document: str, path: str) -> Iterator[Mention]:
        for reading in readings(posixpath.dirname(document), path):
            if found := self.exactly("", reading):
                yield found
        index = self._dataset.index
        yield from map(Mention, index.named_in(document, path))
        # A split with no folder of its own may be drawn from another's.
        if words.splits_in(document).isdisjoint(index.splits):
            yield from map(Mention, index.named_in("", path))
        if format_of_name(path):
            yield from (self._labels[name] for name in self._mask_index.named_in(document, path))

    @functools.cached_property
    def _labels(self) -> dict[str, Mention]:
        """Those that are files of their own."""
        labels = self._dataset.labels.items()
        return {p.name: Mention(image, p) for image, parts in labels for p in parts if p.stem}

    @functools.cached_property
    def _mask_index(self) -> ImageIndex:
        masks = {name: Entry(name) for name in self._labels if format_of_name(name)}
        return ImageIndex(masks, self._dataset.settings)


def readings(folder: str, path: str) -> Iterator[str]:
    """Names that it may have in IN. Such paths often start on another machine."""
    for end in endings(plain(path)):
        yield from (posixpath.normpath(posixpath.join(start, end)) for start in (folder, ""))


def plain(path: str) -> str:
    return with_slashes(path).removeprefix("./")


def _folders_of(path: str) -> str:
    return path[: with_slashes(path).rfind("/") + 1]
