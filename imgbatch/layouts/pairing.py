"""Find the image that a label belongs to, by its stem and by the words of its folder."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from posixpath import commonpath, dirname
from typing import NamedTuple

from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import is_wanted, split_extension
from imgbatch.storage.store import Entry


class Match(NamedTuple):
    image: str
    suffix: str  # of the image's stem, which the label's lacks


def folder_and_stem(name: str) -> tuple[str, str]:
    folder, _, base = split_extension(name)[0].rpartition("/")
    return folder, base


class ImageIndex:
    def __init__(self, images: Mapping[str, Entry], settings: Settings) -> None:
        self._images = images
        self._settings = settings
        self._by_folder: dict[str, dict[str, list[str]]] = defaultdict(dict)  # and then by stem
        for name in images:
            folder, stem = folder_and_stem(name)
            self._by_folder[folder].setdefault(stem, []).append(name)
        self._nearest: dict[str, list[str]] = {}

    def beside(self, folder: str, stem: str) -> list[Match]:
        """The images in `folder` with this stem, or with it and `--image-suffix`."""
        stems, suffix = self._by_folder.get(folder, {}), self._settings.image_suffix or ""
        if names := stems.get(stem + suffix) if suffix else None:
            return [Match(name, suffix) for name in names]
        return [Match(name, "") for name in stems.get(stem, ())]

    def anywhere(self, folder: str, stem: str) -> list[Match]:
        """In the folders that are most like `folder`, which may be a label's."""
        if found := self._in(folder, stem):
            return found
        alike = self._folders_by_words.get(words.common_words(folder))
        # Where a folder has the very same words, a label with no image there is an orphan.
        holding = self._folders_by_stem.get(stem) or self._folders_by_stem.get(_bare(stem), [])
        if alike:
            candidates = _deepest_with(folder, [each for each in alike if self._in(each, stem)])
            if not candidates and alike == [""]:  # the root may hold no more than a preview
                candidates = self._closest(folder, [*filter(words.holds_images, holding)])
        else:  # there may be a folder for each of 10,000 films, all with the same stems
            candidates = [each for each in self._nearest.get(folder, ()) if self._in(each, stem)]
            candidates = candidates or self._closest(folder, holding)
            self._nearest[folder] = candidates
        return [match for each in _of_images(candidates) for match in self._in(each, stem)]

    def one(self, label: str, matches: list[Match]) -> Match | None:
        images = self._distinct([match.image for match in matches])
        if len(images) > 1:
            raise UsageError(
                f"{label} may belong to {images[0]} or to {images[1]}",
                "leave one out with --exclude, or add --images-only",
            )
        return next((match for match in matches if match.image in images), None)

    def likeliest(self, path: str, images: list[str]) -> list[str]:
        """Of images with one name, those that the file at `path` may mean."""
        folders = _of_images(self._closest(split_extension(path)[0], [*map(dirname, images)]))
        return self._distinct([name for name in images if dirname(name) in folders])

    def _distinct(self, images: list[str]) -> list[str]:
        if len(images) < 2:
            return images
        images = [name for name in images if is_wanted(name, self._settings)] or images[:1]
        identities = {self._images[name].identity for name in images}
        is_one_file = len(identities) == 1 and 0 not in identities  # by way of links
        return [min(images, key=len)] if is_one_file else images

    def _closest(self, path: str, folders: Collection[str]) -> list[str]:
        """Those that share most words with `path`, and have fewest of their own."""
        own = words.common_words(path)
        splits = words.splits_of(own)

        def splits_in(folder: str) -> set[str]:
            return words.splits_of(words.common_words(folder))

        def likeness(folder: str) -> tuple[int, int, int]:
            theirs = words.common_words(folder)
            return len(splits & splits_in(folder)), len({*own} & {*theirs}), -len(theirs)

        # Splits reuse names, so a label is never paired across them.
        allowed = [
            folder for folder in folders if not splits or splits & (splits_in(folder) or splits)
        ]
        allowed = _deepest_with(path, allowed)
        best = max(map(likeness, allowed), default=None)
        return [folder for folder in allowed if likeness(folder) == best]

    def with_stem(self, stem: str) -> list[str]:
        folders = self._folders_by_stem.get(stem) or self._folders_by_stem.get(_bare(stem), [])
        return [match.image for folder in folders for match in self._in(folder, stem)]

    def ending_with(self, path: str) -> list[str]:
        """The images whose names end with `path`; or else the one that `path` ends with."""
        names = self.with_stem(folder_and_stem(path)[1])
        longer = [name for name in names if f"/{name}".endswith(f"/{path}")]
        return longer or [name for name in endings(path) if name in self._images][:1]

    def _in(self, folder: str, stem: str) -> list[Match]:
        if found := self.beside(folder, stem):
            return found
        return self._by_bare_stem.get((folder, _bare(stem)), [])

    @functools.cached_property
    def _by_bare_stem(self) -> dict[tuple[str, str], list[Match]]:
        """The images whose stems say that they are images: `a_rgb`, `image_7`."""
        found: dict[tuple[str, str], list[Match]] = defaultdict(list)
        for folder, stems in self._by_folder.items():
            for stem, names in stems.items():
                suffix = words.image_suffix(stem)
                if (bare := _bare(stem.removesuffix(suffix))) != stem:
                    found[folder, bare] += [Match(name, suffix) for name in names]
        return found

    @functools.cached_property
    def _folders_by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        suffix = self._settings.image_suffix or ""
        for folder, stems in self._by_folder.items():
            for stem in {*stems, *(stem.removesuffix(suffix) for stem in stems)}:
                found[stem].append(folder)
        for folder, stem in self._by_bare_stem:
            if stem not in self._by_folder[folder]:
                found[stem].append(folder)
        return found

    @functools.cached_property
    def _folders_by_words(self) -> dict[tuple[str, ...], list[str]]:
        found: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for folder in self._by_folder:
            found[words.common_words(folder)].append(folder)
        return found


def endings(path: str) -> Iterator[str]:
    """The path, and then less and less of it."""
    folders = path.split("/")
    return ("/".join(folders[start:]) for start in range(len(folders)))


def _of_images(folders: list[str]) -> list[str]:
    """`JPEGImages` rather than `Visualization`."""
    if len(folders) < 2:
        return folders
    return [folder for folder in folders if words.holds_images(folder)] or folders


def _deepest_with(path: str, folders: list[str]) -> list[str]:
    """Those that part from `path` last."""
    if len(folders) < 2:
        return folders
    depths = [len(commonpath([path, folder])) for folder in folders]
    deepest = max(depths)
    return [folder for folder, depth in zip(folders, depths, strict=True) if depth == deepest]


def _bare(stem: str) -> str:
    return stem.removeprefix(words.prefix_of(stem))
