"""Masks and depth maps: named so, and with a size and a content that agree."""

import functools
import itertools
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.mask_kinds import (
    Kind,
    kinds_beside_namesakes,
    member_name,
    named_kinds,
    unnamed_kinds,
)
from imgbatch.layouts.named import named_folders, pair_named
from imgbatch.layouts.pairing import ImageIndex, Match, folder_and_stem
from imgbatch.samples.handfuls import spread
from imgbatch.samples.naming import is_wanted, mask_extension, matches, split_extension, split_of
from imgbatch.storage.store import Entry

if TYPE_CHECKING:
    from imgbatch.layouts.evidence import Evidence, Pairs

_COMPARED = 7


class _Candidate(NamedTuple):
    mask: Entry
    suffix: str  # of its stem, which its image's lacks
    matches: list[Match]


class Masks(Layout):
    def take_named(self) -> None:
        dataset, suffixes = self.dataset, self.settings.mask_suffix
        folders = []
        for number, folder in enumerate(named_folders(dataset, "masks")):
            suffix = suffixes[number] if len(suffixes) > 1 else "".join(suffixes)
            pictures = [e for e in folder.entries if format_of_name(e.name)]
            masks = [e for e in pictures if split_extension(e.name)[0].endswith(suffix)]
            if not suffix and dataset.stores[folder.root].resolved == dataset.stores[0].resolved:
                masks = _masks_among_images(masks, self.settings.image_suffix)
            folders.append((folder._replace(entries=masks), suffix))
            for mask in masks:  # all first, or one kind would be the other's images
                dataset.claim(mask, folder.root)
        for folder, suffix in folders:
            found, _ = pair_named(dataset, folder, suffix)
            name = suffix or dataset.stores[folder.root].resolved.rpartition("/")[2]
            member = member_name(name)
            for image in dataset.images:
                if image in found:
                    self._attach(image, found[image], suffix, member, folder.root)
                else:
                    stem = split_extension(image)[0].removesuffix(dataset.suffix_of(image))
                    dataset.faults.setdefault(image, f"has no mask named '{stem}{suffix}.*'")

    def recognise(self) -> None:
        self._paired: list[tuple[Kind, _Candidate, str]] = []
        named = named_kinds(self._free())
        self._take_named_kinds(named)
        self._take_lone(named)
        self._take_unnamed_kinds()
        self._take_mattes()
        self._take_lone(self._named_by_in())
        for kind, (mask, suffix, _), image in self._paired:  # now that images' suffixes are known
            self._attach(image, mask, suffix, kind.member)

    def _take_named_kinds(self, kinds: dict[Kind, list[Entry]]) -> None:
        images = self.dataset.images
        masks = {entry.name for entries in kinds.values() for entry in entries}
        unnamed = [entry for entry in images.values() if entry.name not in masks] if kinds else []
        kinds = {
            kind: entries
            for kind, entries in kinds.items()
            if self._have_namesakes(kind, entries)
            and self._evidence.are_masks(entries, unnamed, of_depth=kind.is_depth)
        }
        if not kinds:
            return
        index = self._index_without([entry for entries in kinds.values() for entry in entries])
        for kind, entries in kinds.items():
            candidates = [_candidate(index, kind, entry) for entry in entries]
            if not self._fit(pairs := self._pairs(candidates)):
                continue
            may_be_classes = _may_be_classes(kind, *pairs[0])
            if may_be_classes and not kind.is_depth and self._are_grey_photos(entries, pairs):
                continue
            if may_be_classes and 2 * len(pairs) < len(entries):
                raise UsageError(
                    f"{kind.title} may be masks or a class of images, and most have no namesake",
                    "for images, add --images-only; for masks, give --masks",
                )
            self._take(kind, candidates)

    def _are_grey_photos(self, entries: list[Entry], pairs: Pairs) -> bool:
        """Rather than soft mattes."""
        evidence = self._evidence
        return evidence.may_be_photos(entries) and not evidence.trace_their_images(pairs)

    def _take_unnamed_kinds(self) -> None:
        """With no word to go by, all must be plain class maps, with namesakes that are not."""
        for kind, entries in unnamed_kinds(self._free()).items():
            is_free = all(entry.name in self.dataset.images for entry in entries)
            if not (is_free and self._evidence.are_class_maps(entries)):
                continue
            if not any(self._evidence.unlike(self._with_any(entries, entries))):
                continue  # all of IN is like them
            index = self._index_without(entries)
            candidates = [_candidate(index, kind, entry) for entry in entries]
            pairs = [pair for pair in self._pairs(candidates) if not _are_two_images(*pair)]
            namesakes = [image for _, image in pairs]
            if not (self._evidence.are_unlike(pairs) and self._evidence.has_photo(namesakes)):
                continue
            # Classes that are numbered alike have namesakes too.
            is_doubtful = 2 * len(pairs) <= len(entries) or self._evidence.may_be_drawings(entries)
            if is_doubtful and not self._evidence.trace_their_images(pairs):
                continue
            if all(len(each.matches) < 2 for each in candidates) and self._fit(pairs):
                self._take(kind, [each for each in candidates if each.matches])
            self._leave_lone(kind, entries)

    def _take_mattes(self) -> None:
        """Masks with soft edges are no class maps, but lying beside their photos tells as much."""
        kinds = kinds_beside_namesakes(self._free())
        if not kinds:
            return
        index = self._index_without([*itertools.chain(*kinds.values())])
        for kind, entries in kinds.items():
            beside = (_Candidate(e, "", index.beside(*folder_and_stem(e.name))) for e in entries)
            candidates = [each for each in beside if each.matches]
            if self._evidence.are_mattes(pairs := self._pairs(candidates)) and self._fit(pairs):
                self._take(kind, candidates)

    def _take_lone(self, kinds: dict[Kind, list[Entry]]) -> None:
        """Those that have found no image must not be blended either."""
        dataset, pools = self.dataset, defaultdict[Kind, list[Entry]](list)
        for kind, entries in kinds.items():  # of which there may be one for each file
            pool = Kind(words.mask_word(kind.title), "", "", kind.extension)
            pools[pool] += [entry for entry in entries if entry.name in dataset.images]
        for pool, entries in pools.items():
            if entries and self._evidence.are_lone_masks(entries, of_depth=pool.is_depth):
                pairs = self._with_any(entries, [*itertools.chain(*pools.values())])
                if not pairs or self._evidence.are_unlike(pairs):
                    self._leave_lone(pool, entries)

    def _with_any(self, masks: list[Entry], passing_over: list[Entry]) -> list[tuple[Entry, Entry]]:
        """A few, each with some other image, to be compared with."""
        names = {entry.name for entry in passing_over}
        others = [entry for entry in self._free() if entry.name not in names]
        return [*zip(itertools.cycle(spread(masks, _COMPARED)), spread(others, _COMPARED))]

    def _named_by_in(self) -> dict[Kind, list[Entry]]:
        """IN may itself be a folder of masks, or a split of one."""
        above, _, name = self.dataset.stores[0].resolved.rpartition("/")
        name = above.rpartition("/")[2] if split_of(name) else name
        if self.dataset.claimed or not words.mask_word(name):
            return {}
        return named_kinds(self._free(), within=name)

    def _leave_lone(self, kind: Kind, entries: list[Entry]) -> None:
        named_as = "depth" if kind.is_depth else "mask"
        self.dataset.lone_masks |= {entry.name: named_as for entry in entries}

    def _take(self, kind: Kind, candidates: list[_Candidate]) -> None:
        dataset, before = self.dataset, len(self._paired)
        for each in candidates:
            if image := dataset.image_among(each.mask, each.matches):
                self._paired.append((kind, each, image))
            else:
                dataset.orphans.append(each.mask.name)
        for each in candidates:
            dataset.claim(each.mask)
        title = "depth maps" if kind.is_depth else "masks"
        dataset.report(title, f"{len(self._paired) - before:,} {kind.title}")

    def _attach(self, image: str, mask: Entry, suffix: str, member: str, root: int = 0) -> None:
        extension = mask_extension(split_extension(mask.name)[1])
        self.dataset.attach(
            image, "mask", mask, root=root, suffix=suffix, extension=extension, about=member
        )

    @functools.cached_property
    def _evidence(self) -> Evidence:
        from imgbatch.layouts.evidence import Evidence

        return Evidence(self.dataset)

    def _free(self) -> list[Entry]:
        images, excluded = self.dataset.images.values(), self.settings.exclude
        return [e for e in images if not matches(e.name, excluded)] if excluded else [*images]

    def _index_without(self, masks: list[Entry]) -> ImageIndex:
        names = {entry.name for entry in masks} | self.dataset.lone_masks.keys()
        photos = {name: entry for name, entry in self.dataset.images.items() if name not in names}
        return ImageIndex(photos, self.settings)

    def _have_namesakes(self, kind: Kind, entries: list[Entry]) -> bool:
        """It spares the reading of a class folder's photos."""
        own, index = {entry.name for entry in entries}, self.dataset.index
        stems = {stem for entry in entries for stem, _ in kind.stems(entry.name)}
        return any(name not in own for stem in stems for name in index.with_stem(stem))

    def _pairs(self, candidates: list[_Candidate]) -> list[tuple[Entry, Entry]]:
        images = self.dataset.images
        return [(each.mask, images[each.matches[0].image]) for each in candidates if each.matches]

    def _fit(self, pairs: list[tuple[Entry, Entry]]) -> bool:
        """One pair is enough: any other whose sizes differ then fails by name."""
        if not pairs or self._are_asked_for_alone(pairs):
            return False
        if self._evidence.any_fits(pairs):
            return True
        if self._evidence.are_unlike(pairs) and (apart := self._evidence.cut_apart(pairs)):
            raise UsageError(
                f"'{apart[0].name}' has another size than '{apart[1].name}', "
                "so these steps would take different parts of them",
                "first resize both to one size, or add --images-only",
            )
        return False

    def _are_asked_for_alone(self, pairs: list[tuple[Entry, Entry]]) -> bool:
        """By --include or --files-from, without their images."""
        chosen = {e.name for e in self.dataset.chosen() if is_wanted(e.name, self.settings)}
        masks, images = ({pair[side].name for pair in pairs} for side in (0, 1))
        return chosen.isdisjoint(images) and not chosen.isdisjoint(masks)


def _may_be_classes(kind: Kind, mask: Entry, image: Entry) -> bool:
    """As `images/mask/` and `images/hat/` may, which nothing else tells apart."""
    own_folders = words.own_folders(image.name, mask.name)
    is_named = kind.prefix or kind.suffix or any(map(words.says_image, own_folders))
    return bool(own_folders) and not is_named


def _are_two_images(mask: Entry, image: Entry) -> bool:
    """As `rgb_1.png` and `photo_1.jpg` say that they are."""
    own, other = (words.prefix_of(folder_and_stem(each.name)[1]) for each in (mask, image))
    return own != other and words.says_image(own)


def _candidate(index: ImageIndex, kind: Kind, mask: Entry) -> _Candidate:
    folder = mask.name.rpartition("/")[0]
    for stem, suffix in kind.stems(mask.name):
        if found := index.anywhere(folder, stem):
            return _Candidate(mask, suffix, found)
    return _Candidate(mask, "", [])


def _masks_among_images(pictures: list[Entry], image_suffix: str | None) -> list[Entry]:
    """Those that lack the images' suffix; or `a.png` beside `a.jpg`; or those named as masks."""
    named = [(entry, *split_extension(entry.name)) for entry in pictures]
    if image_suffix:
        return [entry for entry, stem, _ in named if not stem.endswith(image_suffix)]
    photos = {stem for _, stem, extension in named if extension.lower() != ".png"}
    beside = [e for e, stem, extension in named if extension.lower() == ".png" and stem in photos]
    return beside or [
        entry for entry in pictures if words.mask_folder(folder_and_stem(entry.name)[0])
    ]
