"""Text files that list images: YOLO's `train.txt`, VOC's `ImageSets`; and darknet's `obj.data`."""

import functools
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.pairing import endings
from imgbatch.samples.document import Document, Results
from imgbatch.samples.naming import split_extension
from imgbatch.storage.store import Entry

# A line with more than this may hold coordinates.
_ROW = re.compile(
    r"(?P<indent>\s*)(?P<image>\S.*?)(?:(?P<gap>(?:(?<=\w\.\w{3})|(?<=\w\.\w{4}))\s+)"
    r"(?P<mask>\S+\.png))?"
    r"(?P<end>(?:\s+-?\d+)?\s*)"
)
_SETTING = re.compile(r"^(\s*(?:train|valid|test|names|labels)\s*=\s*)(.*\S)", re.MULTILINE)
_NUMBERS = re.compile(r"[\s,]-?[\d.]+[\s,]+-?[\d.]+")
_ABSOLUTE = re.compile(r"/|\w+:/")


class _Row(NamedTuple):
    line: str
    image: str | None


class Lists(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        for entry in dataset.with_extension(".data"):
            for _, data in dataset.peek([entry], 1):
                if _SETTING.search(text := _text(data)):
                    self._take_darknet_data(entry, text)
        named = [
            dataset.others[name] for name in sorted(dataset.list_files & dataset.others.keys())
        ]
        for entry in dict.fromkeys([*named, *dataset.with_extension(".txt")]):
            is_certain = entry.name in dataset.list_files or "imagesets" in entry.name.lower()
            if is_certain or (words.names_a_split(entry.name) and not dataset.has_namesake(entry)):
                rows = rows_of(dataset, entry)
                if is_certain or _lists_images(rows):
                    self._add(
                        entry, functools.partial(self._rewritten, entry, rows), "lists of images"
                    )

    def _add(self, entry: Entry, make: Callable[[Results], Iterable[bytes]], title: str) -> None:
        self.dataset.claim(entry)
        self.dataset.documents.append(Document((0, entry.name), make))
        self.dataset.report(title, entry.name)

    def _take_darknet_data(self, entry: Entry, text: str) -> None:
        others, folder = set(self.dataset.others), posixpath.dirname(entry.name)

        def respelled(setting: re.Match[str], results: Results) -> str:
            key, path = setting.groups()
            name = next((name for name in _readings(folder, path) if name in others), None)
            return key + (self._spelled(path, name, name, results) if name else path)

        def make(results: Results) -> list[bytes]:
            return [_bytes(_SETTING.sub(lambda setting: respelled(setting, results), text))]

        self._add(entry, make, "YOLO")

    def _rewritten(self, entry: Entry, rows: list[_Row], results: Results) -> Iterator[bytes]:
        for row in rows:
            if not (row.image and (parts := _ROW.fullmatch(row.line))):
                yield b"" if _is_path(row) else _bytes(row.line)  # it would lead to no output
                continue
            names = self._images(entry, parts["image"], row.image, results)
            masks = self._masks(parts["mask"], row.image, results) or [parts["mask"]] * len(names)
            end = parts["end"] if "\n" in parts["end"] else parts["end"] + "\n"
            for name, mask in zip(names, masks, strict=True):
                yield _bytes(parts["indent"] + name + (parts["gap"] + mask if mask else "") + end)

    def _images(self, entry: Entry, path: str, image: str, results: Results) -> list[str]:
        outputs = [output.name for output in self.dataset.made(results).get(image, ())]
        if not format_of_name(path):  # a stem, perhaps without the images' suffix
            suffix = self.dataset.suffix_of(image)
            suffix = "" if path.endswith(suffix) else suffix
            stems = (split_extension(posixpath.basename(name))[0] for name in outputs)
            return [path[: path.rfind("/") + 1] + stem.removesuffix(suffix) for stem in stems]
        home = entry.name[: entry.name.rfind("/") + 1]
        # ultralytics reads ./ as the list's folder, so that the copy can be moved.
        if entry.name in self.dataset.list_files and image.startswith(home):
            return ["./" + name.removeprefix(home) for name in outputs]
        return [self._spelled(path, image, name, results) for name in outputs]

    def _masks(self, path: str | None, image: str, results: Results) -> list[str]:
        for part in self.dataset.labels.get(image, ()):
            if path and part.role == "mask" and _is_either_an_ending(_plain(path), part.name):
                outputs = self.dataset.outputs_of(image, part, results)
                return [self._spelled(path, part.name, output.name, results) for output in outputs]
        return []

    def _spelled(self, path: str, name: str, output: str, results: Results) -> str:
        """A path that holds from OUT as it did from IN stays. Any other leads into OUT."""
        plain, inside = _plain(path), self.dataset.stores[0].resolved
        start = plain.removesuffix(name).strip("./") if plain.endswith(name) else ""
        names_in = start and inside.endswith(f"/{start}")
        is_original = plain != name and os.path.realpath(plain) == os.path.realpath(
            f"{inside}/{name}"
        )
        if _ABSOLUTE.match(plain) or names_in or is_original:
            return f"{results.out}/{output}" if results.out else output
        return path[: max(path.rfind("/"), path.rfind("\\")) + 1] + posixpath.basename(output)


def rows_of(dataset: Dataset, entry: Entry) -> list[_Row]:
    lines = _text(dataset.read(entry)).splitlines(keepends=True)
    paths = (parts and parts["image"] for parts in map(_ROW.fullmatch, lines))
    return [
        _Row(line, path and _find(dataset, entry, path))
        for line, path in zip(lines, paths, strict=True)
    ]


def _find(dataset: Dataset, entry: Entry, path: str) -> str | None:
    index, path = dataset.index, _plain(path)
    if format_of_name(path):
        readings = _readings(posixpath.dirname(entry.name), path)
        near = next((name for name in readings if name in dataset.images), None)
        found = [near] if near else index.ending_with(path)
    else:
        folder, _, stem = path.rpartition("/")
        named = index.with_stem(stem)
        found = [name for name in named if f"/{posixpath.dirname(name)}".endswith(folder)]
    found = index.likeliest(entry.name, found) or found
    return found[0] if found else None


def _readings(folder: str, path: str) -> Iterator[str]:
    """Such paths often start on another machine."""
    for end in endings(_plain(path)):
        yield from (posixpath.normpath(posixpath.join(start, end)) for start in (folder, ""))


def _lists_images(rows: list[_Row]) -> bool:
    """A line that names an image and says more of it might leave coordinates in the old frame."""
    says_more = any(not (row.image or _is_path(row)) and _NUMBERS.search(row.line) for row in rows)
    return any(row.image for row in rows) and not says_more


def _is_either_an_ending(one: str, other: str) -> bool:
    return one in endings(other) or other in endings(one)


def _is_path(row: _Row) -> bool:
    return bool((parts := _ROW.fullmatch(row.line)) and format_of_name(parts["image"]))


def _plain(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
