"""Find the image that a label belongs to, by its stem and by the words of its folder."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from posixpath import basename, dirname, join
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.layouts import words
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import is_wanted, split_extension
from imgbatch.storage.store import Entry

_MOST_COMPARED = 64  # folders, for one file; 10,000 films may all have the same stems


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

    def beside(self, folder: str, stem: str) -> list[Match]:
        """The images in `folder` with this stem, or with it and `--image-suffix`."""
        stems, suffix = self._by_folder.get(folder, {}), self._settings.image_suffix or ""
        if names := stems.get(stem + suffix) if suffix else None:
            return [Match(name, suffix) for name in names]
        return [Match(name, "") for name in stems.get(stem, ())]

    def anywhere(self, folder: str, stem: str) -> list[Match]:
        """In the folders that are most like `folder`, which may be a label's."""
        return [match for each in self._homes(folder, stem) for match in self._in(each, stem)]

    def named_in(self, document: str, path: str) -> list[str]:
        """The images that a file such as a list may mean by `path`, which may lack an extension."""
        folder, _, base = path.rpartition("/")
        has_extension = bool(format_of_name(base))
        stem = split_extension(base)[0] if has_extension else base

        def images_in(folders: Iterable[str]) -> list[str]:
            names = (match.image for each in folders for match in self._in(each, stem))
            return [name for name in names if not has_extension or basename(name) == base]

        home, title = folder_and_stem(document)
        if not folder:
            extension = base.removeprefix(stem)
            return self._distinct(images_in(self._nearest(home, title, stem, extension)))
        *_, top = self._up_to_own_set(home)
        found = _under(top, images_in(self._folders_by_ending.get(folder.lstrip("/"), ())))
        if len(found) > 1:
            found = images_in(_closest(home, title, tuple(dict.fromkeys(map(dirname, found)))))
        # The path may start on another machine.
        return self._distinct(found) or [n for n in endings(path) if n in self._images][:1]

    def one(self, label: str, matches: list[Match]) -> Match | None:
        images = self._distinct([match.image for match in matches])
        if len(images) > 1:
            raise UsageError(
                f"'{label}' may belong to '{images[0]}' or to '{images[1]}'",
                "if one is a mask, give --masks; or leave one out with --exclude, "
                "or add --images-only",
            )
        return next((match for match in matches if match.image in images), None)

    @functools.cached_property
    def splits(self) -> set[str]:
        """That have folders of their own."""
        return {split for folder in self._by_folder for split in words.splits_in(folder)}

    def with_stem(self, stem: str) -> Iterator[str]:
        return (match.image for each in self._with_stem(stem) for match in self._in(each, stem))

    def _distinct(self, images: list[str]) -> list[str]:
        if len(images) < 2:
            return images
        images = [name for name in images if is_wanted(name, self._settings)] or images[:1]
        identities = {self._images[name].identity for name in images}
        is_one_file = len(identities) == 1 and 0 not in identities  # by way of links
        return [min(images, key=len)] if is_one_file else images

    def _homes(self, folder: str, stem: str) -> list[str]:
        """A folder's twins have all its words but those for roles: `val/images`, `val/labels`."""
        if self._in(folder, stem):
            return [folder]
        twins = self._folders_by_words.get(words.common_words(folder), [])
        if not twins:
            return self._nearest(folder, "", stem)
        if holding := self._holding(twins, stem):
            return _of_images(_deepest_with(folder, holding))
        if twins == [""]:  # the root may hold no more than a preview
            return [*filter(words.holds_images, self._nearest(folder, "", stem))]
        return []  # its images' folder is there, so it is an orphan

    def _nearest(self, home: str, title: str, stem: str, extension: str = "") -> list[str]:
        """Of the folders that hold `stem`, those that a file in `home` most likely means."""
        for top in self._up_to_own_set(home):
            for folders in self._shortlists(top, home, title, stem):
                holding = self._holding(_under(top, folders), stem)
                if extension:
                    holding = [f for f in holding if join(f, stem + extension) in self._images]
                if holding and (closest := _closest(home, title, tuple(holding))):
                    return closest
        return []

    def _up_to_own_set(self, home: str) -> Iterator[str]:
        """A file in `dogs/`, which has its own `images/`, is not about those in `cats/`."""
        for top in upwards(home):
            yield top
            if top in self._sets:
                return

    def _shortlists(self, top: str, home: str, title: str, stem: str) -> Iterator[list[str]]:
        """The folders with the file's own name; then the others, unless they are a crowd."""
        if name := words.common_words(title) or words.common_words(basename(home)):
            yield self._folders_under.get((top, name), [])
        others = min(self._folders_under.get((top, ()), []), self._with_stem(stem), key=len)
        if len(others) > _MOST_COMPARED:
            sharing = map(self._folders_by_word.get, words.common_words(join(home, title)))
            others = min(filter(None, sharing), key=len, default=others)
        if len(others) <= _MOST_COMPARED:
            yield others

    def _holding(self, folders: Iterable[str], stem: str) -> list[str]:
        return [folder for folder in folders if self._in(folder, stem)]

    def _with_stem(self, stem: str) -> list[str]:
        return self._folders_by_stem.get(stem) or self._folders_by_stem.get(_bare(stem), [])

    def _in(self, folder: str, stem: str) -> list[Match]:
        if found := self.beside(folder, stem):
            return found
        return self._by_bare_stem.get((folder, _bare(stem)), [])

    @functools.cached_property
    def _sets(self) -> set[str]:
        """The folders with a name of their own that hold an `images/` or its like."""
        folders = {each for folder in self._by_folder for each in upwards(folder)}
        parents = {dirname(each) for each in folders if words.holds_images(basename(each))}
        return {each for each in parents if words.common_words(basename(each))}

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
        return _grouped(self._by_folder, lambda folder: [words.common_words(folder)])

    @functools.cached_property
    def _folders_by_word(self) -> dict[str, list[str]]:
        return _grouped(self._by_folder, lambda folder: {*words.common_words(folder)})

    @functools.cached_property
    def _folders_under(self) -> dict[tuple[str, tuple[str, ...]], list[str]]:
        """By each folder above them: with the words of their own name, and with none."""

        def keys(folder: str) -> set[tuple[str, tuple[str, ...]]]:
            return {*itertools.product(upwards(folder), [words.common_words(basename(folder)), ()])}

        return _grouped(self._by_folder, keys)

    @functools.cached_property
    def _folders_by_ending(self) -> dict[str, list[str]]:
        return _grouped(self._by_folder, endings)


def endings(path: str) -> Iterator[str]:
    """The path, and then less and less of it."""
    folders = path.split("/")
    return ("/".join(folders[start:]) for start in range(len(folders)))


def upwards(folder: str) -> Iterator[str]:
    """The folder, and each one above it."""
    yield folder
    while folder:
        yield (folder := dirname(folder))


def shared_depth(one: str, other: str) -> int:
    """The number of folders that both start with."""
    pairs = zip(one.split("/"), other.split("/"), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _under(top: str, paths: list[str]) -> list[str]:
    return [path for path in paths if f"{path}/".startswith(f"{top}/")] if top else paths


def _grouped[K](
    folders: Iterable[str], keys_of: Callable[[str], Iterable[K]]
) -> dict[K, list[str]]:
    found: dict[K, list[str]] = defaultdict(list)
    for folder in folders:
        for key in keys_of(folder):
            found[key].append(folder)
    return found


@functools.lru_cache(maxsize=256)
def _closest(home: str, title: str, folders: tuple[str, ...]) -> list[str]:
    """Those that share most words with a file's folder and `title`, and have fewest others."""
    path = join(home, title)
    own, splits = {*words.common_words(path)}, words.splits_in(path)

    def likeness(folder: str) -> tuple[int, int, int]:
        theirs = words.common_words(folder)
        return len(splits & words.splits_in(folder)), len(own & {*theirs}), -len(theirs)

    allowed = [f for f in folders if not (words.are_rivals(path, f) or words.are_parallel(home, f))]
    return _of_images(_best(_deepest_with(path, allowed), likeness))


def _of_images(folders: list[str]) -> list[str]:
    """`JPEGImages` rather than `Visualization`, and `RGB` rather than `Depth`."""
    return _best(
        folders, lambda folder: (words.holds_images(folder), not words.mask_folder(folder))
    )


def _deepest_with(path: str, folders: list[str]) -> list[str]:
    """Those that part from `path` last."""
    return _best(folders, lambda f: (shared_depth(path, f),))


def _best(folders: list[str], score: Callable[[str], tuple[int, ...]]) -> list[str]:
    if len(folders) < 2:
        return folders
    scores = [*map(score, folders)]
    best = max(scores)
    return [folder for folder, each in zip(folders, scores, strict=True) if each == best]


def _bare(stem: str) -> str:
    return stem.removeprefix(words.prefix_of(stem))
