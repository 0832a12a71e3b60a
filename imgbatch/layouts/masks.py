"""Masks and depth maps: named so, and with a size and a content that agree."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.named import named_folders, pair_named
from imgbatch.layouts.pairing import ImageIndex, Match, folder_and_stem
from imgbatch.samples.handfuls import spread
from imgbatch.samples.naming import is_wanted, mask_extension, matches, split_extension
from imgbatch.storage.store import Entry

_TRIED = 7  # files of each kind


class _Kind(NamedTuple):
    """What the names of one kind of mask have in common."""

    folder: str
    prefix: str
    suffix: str
    extension: str

    @property
    def title(self) -> str:
        name = f"{self.prefix}*{self.suffix}{self.extension}"
        return f"{self.folder}/{name}" if self.folder else name

    @property
    def member(self) -> str:
        """What a tar calls it, after its sample's key."""
        return "_".join(words.words_of(self.suffix or self.prefix or self.folder))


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
            member = "_".join(words.words_of(name if words.says_mask(name) else f"mask_{name}"))
            for image in dataset.images:
                if image in found:
                    self._attach(image, found[image], suffix, member, folder.root)
                else:
                    stem = split_extension(image)[0].removesuffix(dataset.suffix_of(image))
                    dataset.faults.setdefault(image, f"has no mask named {stem}{suffix}.*")

    def recognise(self) -> None:
        dataset = self.dataset
        if not (kinds := self._named_as_masks()):
            return
        everything = dataset.index
        kinds = {
            kind: entries
            for kind, entries in kinds.items()
            if self._have_namesakes(kind, entries, everything) and self._hold_masks(kind, entries)
        }
        masks = {entry.name for entries in kinds.values() for entry in entries}
        photos = {name: entry for name, entry in dataset.images.items() if name not in masks}
        index = ImageIndex(photos, self.settings)
        for kind, entries in kinds.items():
            candidates = [(entry, *_find(index, kind, entry)) for entry in entries]
            pairs = [(entry, photos[found[0].image]) for entry, _, found in candidates if found]
            if self._are_asked_for_alone(pairs) or not self._fit(pairs):
                continue
            if 2 * len(pairs) < len(entries) and _may_be_classes(kind, *pairs[0]):
                raise UsageError(
                    f"{kind.title} may be masks or a class of images, and most have no namesake",
                    "for images, add --images-only; for masks, give --masks",
                )
            paired = 0
            for entry, suffix, found in candidates:
                dataset.claim(entry)
                if match := index.one(entry.name, found):
                    dataset.suffixes.update([match] if match.suffix else [])
                    self._attach(match.image, entry, suffix, kind.member)
                    paired += 1
                else:
                    dataset.orphans.append(entry.name)
            title = "depth maps" if words.says_depth(kind.title) else "masks"
            dataset.report(title, f"{paired:,} {kind.title}")

    def _attach(self, image: str, mask: Entry, suffix: str, member: str, root: int = 0) -> None:
        extension = mask_extension(split_extension(mask.name)[1])
        self.dataset.attach(
            image, "mask", mask, root=root, suffix=suffix, extension=extension, about=member
        )

    def _named_as_masks(self) -> dict[_Kind, list[Entry]]:
        kinds: dict[_Kind, list[Entry]] = defaultdict(list)
        names = "\n".join(self.dataset.images).lower()
        if hints := [hint for hint in words.MASK_HINTS if hint in names]:
            for name, entry in self.dataset.images.items():
                if any(map(name.lower().__contains__, hints)) and (kind := _kind_of(name)):
                    kinds[kind] += [] if matches(name, self.settings.exclude) else [entry]
        return kinds

    def _have_namesakes(self, kind: _Kind, entries: list[Entry], index: ImageIndex) -> bool:
        """It spares the reading of a class folder's photos."""
        own = {entry.name for entry in entries}
        return any(
            name not in own
            for entry in entries
            for stem, _ in _stems(kind, entry)
            for name in index.with_stem(stem)
        )

    def _hold_masks(self, kind: _Kind, entries: list[Entry]) -> bool:
        from imgbatch.layouts.evidence import holds_mask

        of_depth, files = words.says_depth(kind.title), self.dataset.peek(entries, _TRIED)
        verdicts = [holds_mask(data, self.settings, of_depth=of_depth) for _, data in files]
        return verdicts.count(True) > verdicts.count(False)

    def _are_asked_for_alone(self, pairs: list[tuple[Entry, Entry]]) -> bool:
        """By --include or --files-from, without their images."""
        chosen = {e.name for e in self.dataset.chosen() if is_wanted(e.name, self.settings)}
        masks, images = ({pair[side].name for pair in pairs} for side in (0, 1))
        return chosen.isdisjoint(images) and not chosen.isdisjoint(masks)

    def _fit(self, pairs: list[tuple[Entry, Entry]]) -> bool:
        """One pair is enough: any other whose sizes differ then fails by name."""
        from imgbatch.layouts.evidence import fits_image

        for mask, image in spread(pairs, _TRIED):
            files = [data for _, data in self.dataset.peek([mask, image], 2)]
            is_named = words.says_image(image.name)
            if len(files) == 2 and fits_image(files[0], files[1], self.settings, is_named):
                return True
        return False


def _may_be_classes(kind: _Kind, mask: Entry, image: Entry) -> bool:
    """As `images/mask/` and `images/hat/` may, which nothing else tells apart."""
    own_folders = set(image.name.split("/")[:-1]) - set(mask.name.split("/"))
    is_named = kind.prefix or kind.suffix or any(map(words.says_image, own_folders))
    return bool(own_folders) and not is_named


def _kind_of(name: str) -> _Kind | None:
    path, stem = folder_and_stem(name)
    prefix = words.prefix_of(stem)
    prefix = prefix if words.says_mask(prefix) else ""
    folder, suffix = words.mask_folder(path), words.mask_suffix(stem)
    if not (folder or prefix or suffix):
        return None
    return _Kind(folder, prefix, suffix, split_extension(name)[1].lower())


def _stems(kind: _Kind, mask: Entry) -> Iterator[tuple[str, str]]:
    """Those that its image may have, each with what then is the mask's suffix."""
    stem = folder_and_stem(mask.name)[1]
    if kind.suffix:
        yield stem.removesuffix(kind.suffix), kind.suffix
    yield stem, ""
    if kind.prefix:
        yield stem.removeprefix(kind.prefix), ""
    start, joint, end = stem.rpartition("_")
    if kind.folder and start and end[:1].isalpha():  # CamVid's _L
        yield start, joint + end


def _find(index: ImageIndex, kind: _Kind, mask: Entry) -> tuple[str, list[Match]]:
    folder = mask.name.rpartition("/")[0]
    found = ((suffix, index.anywhere(folder, stem)) for stem, suffix in _stems(kind, mask))
    return next((each for each in found if each[1]), ("", []))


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
