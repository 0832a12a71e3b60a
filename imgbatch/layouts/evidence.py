"""Look into a few pictures. A bad one is no evidence; its sample will report it."""

import contextlib
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from imgbatch.codecs.picture import Picture, ReadOptions
from imgbatch.errors import SampleError
from imgbatch.labels.class_maps import (
    is_class_map,
    is_grey,
    is_matte_of,
    is_on_paper,
    looks_like_mask,
    may_be_class_map,
    traces,
)
from imgbatch.labels.masks import open_mask
from imgbatch.layouts import words
from imgbatch.layouts.dataset import Dataset
from imgbatch.plan.geometry import Size
from imgbatch.samples.handfuls import spread
from imgbatch.steps.planner import Planner, may_draw
from imgbatch.storage.store import Entry

_TRIED = 7  # files of each kind
_ROUNDING = 0.02  # of a side, by which two plans may differ
Pairs = Sequence[tuple[Entry, Entry]]  # a mask and an image
Peek = Callable[[Sequence[Entry], int], Iterable[tuple[str, bytes]]]


class _Seen(NamedTuple):
    entry: Entry
    data: bytes
    picture: Picture
    size: Size
    may_be_class_map: bool

    @property
    def is_photo(self) -> bool:
        return not (self.may_be_class_map and is_class_map(self.picture, self.data))

    @property
    def is_blank(self) -> bool:
        """One colour all over says nothing."""
        first = self.picture.pixels[0, 0, 0]
        return len(first) > 1 and bool(first[:3].any() and (self.picture.pixels == first).all())

    def looks_like_mask(self, *, any_grey: bool = False, has_image: bool = True) -> bool:
        return looks_like_mask(self.picture, any_grey=any_grey, has_image=has_image)


class Evidence:
    def __init__(self, dataset: Dataset, peek: Peek | None = None) -> None:
        """`peek` is for pictures that are not the dataset's files."""
        self._dataset = dataset
        self._peek = peek or dataset.peek

    def has_photo(self, entries: Sequence[Entry]) -> bool:
        return any(seen.is_photo for seen in self._some(entries))

    def are_masks(
        self, entries: Sequence[Entry], photos: Sequence[Entry], *, of_depth: bool
    ) -> bool:
        """They are named so, and have namesakes. Beside colour photos, a soft matte will do."""

        def look_so(any_grey: bool) -> bool:
            return _most(seen.looks_like_mask(any_grey=any_grey) for seen in self._telling(entries))

        if look_so(any_grey=of_depth):
            return True
        return look_so(any_grey=True) and _most(not is_grey(s.picture) for s in self._some(photos))

    def are_lone_masks(self, entries: Sequence[Entry], *, of_depth: bool) -> bool:
        """They are named so, and no more."""
        tried = self._telling(entries)
        return _most(seen.looks_like_mask(any_grey=of_depth, has_image=False) for seen in tried)

    def are_class_maps(self, entries: Sequence[Entry]) -> bool:
        """Their content alone must show it."""
        count = 0
        for seen in self._telling(entries):
            if not is_class_map(seen.picture, seen.data):
                return False
            count += 1
        return count > 0

    def are_mattes(self, pairs: Pairs) -> bool:
        count = 0
        for mask, image in self._some_pairs(pairs):
            if not is_matte_of(mask.picture, image.picture):
                return False
            count += 1
        return count > 0

    def may_be_drawings(self, entries: Sequence[Entry]) -> bool:
        return _most(is_on_paper(seen.picture) for seen in self._telling(entries))

    def may_be_photos(self, entries: Sequence[Entry]) -> bool:
        return _most(not seen.looks_like_mask() for seen in self._telling(entries))

    def trace_their_images(self, pairs: Pairs) -> bool:
        seen = self._some_pairs(pairs)
        return _most(traces(mask.picture, image.picture) for mask, image in seen)

    def any_fits(self, pairs: Pairs) -> bool:
        """Two have one size, in either orientation, and are not merely two of a kind."""
        return any(
            sorted(mask.size[:2]) == sorted(image.size[:2]) and _are_unlike(mask, image)
            for mask, image in self._some_pairs(pairs)
        )

    def unlike(self, pairs: Pairs) -> Iterator[bool]:
        return (_are_unlike(*pair) for pair in self._some_pairs(pairs))

    def are_unlike(self, pairs: Pairs) -> bool:
        return _most(self.unlike(pairs))

    def cut_apart(self, pairs: Pairs) -> tuple[Entry, Entry] | None:
        """Two that show one scene at different scales, of which the steps take different parts."""
        planner = Planner(self._dataset.steps)
        for mask, image in () if planner.needs_objects else self._some_pairs(pairs):
            ratios = [each.size.width / each.size.height for each in (mask, image)]
            if abs(ratios[0] / ratios[1] - 1) > _ROUNDING:
                continue
            if may_draw(self._dataset.steps):
                return mask.entry, image.entry
            with contextlib.suppress(SampleError):
                ours, theirs = (_parts_taken(planner, each.size) for each in (mask, image))
                slack = _ROUNDING + 1 / min(mask.size[:2])
                differences = (abs(a - b) for a, b in zip(ours, theirs, strict=False))
                if len(ours) != len(theirs) or max(differences, default=0) > slack:
                    return mask.entry, image.entry
        return None

    def _telling(self, entries: Sequence[Entry]) -> Iterator[_Seen]:
        return (seen for seen in self._some(entries) if not seen.is_blank)

    def _some_pairs(self, pairs: Pairs) -> Iterator[tuple[_Seen, _Seen]]:
        for pair in spread(pairs, _TRIED):
            if len(seen := [*self._some(pair)]) == 2:
                yield seen[0], seen[1]

    def _some(self, entries: Sequence[Entry]) -> Iterator[_Seen]:
        settings = self._dataset.settings
        for name, data in self._peek(entries, _TRIED):
            try:
                reader = open_mask(data, ReadOptions(settings.layout))
                header = reader.header
                if header.size.pixels * header.frames > settings.max_pixels:
                    continue
                picture = reader.decode()
            except SampleError:
                continue
            yield _Seen(Entry(name), data, picture, header.size, may_be_class_map(header))


def are_masks_of(pairs: Sequence[tuple[bytes, bytes]], names: Sequence[str], of: Dataset) -> bool:
    """For masks and photos in a container: as files in two folders of these `names` are judged."""
    held: dict[str, bytes] = {}
    entries = []
    for number, both in enumerate(pairs):
        mask, photo = (Entry(f"{name}/{number}") for name in names)
        held[mask.name], held[photo.name] = both
        entries.append((mask, photo))
    if of.settings.images_only or not pairs:
        return False
    evidence = Evidence(of, lambda all, most: [(e.name, held[e.name]) for e in spread(all, most)])
    masks, images = zip(*entries, strict=True)
    look_so = evidence.are_masks(masks, images, of_depth=words.says_depth(names[0]))
    return look_so and evidence.any_fits(entries)


def _are_unlike(mask: _Seen, image: _Seen) -> bool:
    """Two classes of drawings, say, or of 16-bit X-rays, are not."""
    if mask.picture.mode != image.picture.mode:
        return True
    # `images/hat/` is no more a folder of images than `images/mask/` is.
    own = [*words.own_folders(image.entry.name, mask.entry.name)] or image.entry.name.split("/")
    if any(map(words.says_image, [*own, posixpath.basename(image.entry.name)])):
        return True
    return image.is_blank or not image.looks_like_mask() or (image.is_photo and not mask.is_photo)


def _parts_taken(planner: Planner, size: Size) -> list[float]:
    """The sides of what each output shows, as fractions of the picture."""
    boxes = (plan.source_box for plan in planner.plan(size).plans)
    return [side / whole for box in boxes for side, whole in zip(box, size[:2] * 2, strict=True)]


def _most(verdicts: Iterable[bool]) -> bool:
    return sum(1 if verdict else -1 for verdict in verdicts) > 0
