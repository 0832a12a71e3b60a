"""Text files that list images: YOLO's `train.txt`, VOC's `ImageSets`; and darknet's `obj.data`."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.errors import UsageError
from imgbatch.labels.bare_numbers import any_may_be_coordinates
from imgbatch.layouts import words
from imgbatch.layouts.base import Layout
from imgbatch.layouts.mentions import Mention, Mentions, readings
from imgbatch.samples.document import Document, Results, made_by
from imgbatch.samples.handfuls import spread
from imgbatch.samples.naming import ANY_SPLIT
from imgbatch.storage.store import Entry

_EXTENSION = "|".join(re.escape(each) for known in FORMATS.values() for each in known.extensions)
# The first path of a line may hold spaces. A line with none has a stem, and perhaps some numbers.
# Flickr8k numbers its captions: a.jpg#0.
_FIRST_PATH = re.compile(
    rf"""([\s"]*)([^\t,"]*?(?:{_EXTENSION}))(?=[\s,;"]|#\d\t|$)""", re.IGNORECASE
)
_LATER_PATH = re.compile(
    rf"""(?<![^\s,;"])([^\s,;"]+(?:{_EXTENSION}|\.txt|\.xml|\.json))(?![^\s,;"])""", re.IGNORECASE
)
_STEM = re.compile(r"(\s*)(\S.*?)((?:[\s,]+-?[\d.]+)*\s*)")
_SETTING = re.compile(rf"^(\s*(?:{ANY_SPLIT}|names|labels)\s*=\s*)(.*\S)", re.MULTILINE)
_HEADING = re.compile(r"\w+[,\t]\w+")  # as in image,caption
_COUNT = re.compile(r"0|[1-9]\d*")
_ONLY_NUMBERS = re.compile(r"[\s,.-]*\d[\d\s,.-]*")
_LINES_TRIED = 1000


class _Row(NamedTuple):
    pieces: list[str]  # of its line: every second one is a path
    mentions: list[Mention | None]  # one for each path

    @property
    def image(self) -> str | None:
        return first.image if self.mentions and (first := self.mentions[0]) else None

    @property
    def path(self) -> str:
        """The first, if it is a picture's by its extension."""
        return self.pieces[1] if self.mentions and format_of_name(self.pieces[1]) else ""


class Lists(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        self._mentions = Mentions(dataset)
        for entry in dataset.with_extension(".data"):
            for _, data in dataset.peek([entry], 1):
                if _SETTING.search(text := _text(data)):
                    self._take_darknet_data(entry, text)
        named = [
            dataset.others[name] for name in sorted(dataset.list_files & dataset.others.keys())
        ]
        sets = [e for e in dataset.with_extension(".txt") if "imagesets" in e.name.lower()]
        certain = dict.fromkeys([*named, *sets])
        for entry in certain:
            self._take(entry, rows_of(self._mentions, entry.name, dataset.read(entry)))
        for entry in dataset.documents_among(".txt", ".csv"):
            if entry not in certain and self._lists_images(entry):
                self._take(entry, rows_of(self._mentions, entry.name, dataset.read(entry)))

    def _lists_images(self, entry: Entry) -> bool:
        """A split's name says much. Any other file must have a picture's name on every line."""
        is_text = entry.name.lower().endswith(".txt")  # a CSV file with a heading is a table
        is_split = is_text and words.names_a_split(entry.name)
        data = self.dataset.read(entry) if is_split else self.dataset.guess_at(entry)
        lines = [line for line in _text(data).splitlines() if line.strip()]
        if is_text and lines and _HEADING.fullmatch(lines[0]):
            del lines[0]
        lines = spread(lines, _LINES_TRIED)
        if not (is_split or all(map(_FIRST_PATH.match, lines))):
            return False
        paths = [_pieces(line)[1] for line in lines]
        if not words.names_only_a_split(entry.name):  # train_log.txt counts epochs, not images
            paths = [path for path in paths if not _COUNT.fullmatch(path)]
        return any(self._mentions.find(entry.name, path) for path in paths)

    def _take(self, entry: Entry, rows: list[_Row]) -> None:
        dataset = self.dataset
        if _may_hold_coordinates(rows) or any(self._pairs_with_outside(entry, r) for r in rows):
            return
        for row in rows:
            dataset.share_draws(each.image for each in row.mentions if each)
            if row.path and not row.image:
                self._note_absent(entry, row.path)
        self._add(entry, functools.partial(self._rewritten, entry, rows), "lists of images")

    def _pairs_with_outside(self, entry: Entry, row: _Row) -> bool:
        """Its image would move, and that file would not."""
        folder = posixpath.dirname(entry.name)
        later = zip(row.pieces[3::2], row.mentions[1:], strict=True)
        return any(self._mentions.outside(folder, path) for path, mention in later if not mention)

    def _note_absent(self, entry: Entry, path: str) -> None:
        shown = self.dataset.shown(entry)
        other = self._mentions.outside(posixpath.dirname(entry.name), path)
        if other and entry.name in self.dataset.list_files:
            raise not_in_in(shown, other)
        self.dataset.orphans.append(f"{shown}: {path}")

    def _add(self, entry: Entry, make: Callable[[Results], Iterable[bytes]], title: str) -> None:
        self.dataset.claim(entry)
        self.dataset.documents.append(Document((0, entry.name), make))
        self.dataset.report(title, entry.name)

    def _take_darknet_data(self, entry: Entry, text: str) -> None:
        others, folder = set(self.dataset.others), posixpath.dirname(entry.name)

        def respelled(setting: re.Match[str], results: Results) -> str:
            key, path = setting.groups()
            if name := next((name for name in readings(folder, path) if name in others), None):
                path = self._mentions.spelled(entry.name, path, name, name, results)
            return key + path

        def make(results: Results) -> list[bytes]:
            return [_bytes(_SETTING.sub(lambda setting: respelled(setting, results), text))]

        self._add(entry, make, "YOLO")

    def _rewritten(self, entry: Entry, rows: list[_Row], results: Results) -> Iterator[bytes]:
        """A line for each output. One of several pictures pairs their outputs in order."""
        for row in rows:
            if not row.image:
                yield b"" if row.path else _bytes("".join(row.pieces))  # it would lead to no output
                continue
            columns = {
                position: self._paths(entry, row.pieces[position], mention, results)
                for position, mention in zip(
                    range(1, len(row.pieces), 2), row.mentions, strict=True
                )
                if mention
            }
            for paths in zip(*columns.values(), strict=False):
                pieces = dict(enumerate(row.pieces)) | dict(zip(columns, paths, strict=True))
                yield _bytes("".join(pieces.values()).removesuffix("\n") + "\n")

    def _paths(self, entry: Entry, path: str, mention: Mention, results: Results) -> list[str]:
        home = entry.name[: entry.name.rfind("/") + 1]
        # ultralytics reads ./ as the list's folder, so that the copy can be moved.
        if (
            entry.name in self.dataset.list_files
            and format_of_name(path)
            and mention.name.startswith(home)
        ):
            outputs = self.dataset.outputs_of(mention.image, mention.label, results)
            return ["./" + each.name.removeprefix(home) for each in outputs]
        return [each.name for each in self._mentions.outputs(mention, entry.name, path, results)]


def rows_of(mentions: Mentions, name: str, data: bytes) -> list[_Row]:
    lines = map(_pieces, _text(data).splitlines(keepends=True))
    return [_Row(each, [mentions.find(name, path) for path in each[1::2]]) for each in lines]


def list_for_shards(name: str, data: bytes, results: Results) -> Iterator[bytes]:
    """A YAML file's list of images, which are members of the tars beside it."""
    folder, outputs = posixpath.dirname(name), defaultdict[str, list[str]](list)
    for record, output in made_by(results.outcomes()):
        outputs[record.input].append(output.name)
    for path in paths_listed(data):
        member = next(filter(outputs.__contains__, readings(folder, path)), "")
        for each in outputs.get(member, ()):
            yield _bytes(f"./{posixpath.relpath(each, folder or '.')}\n")


def paths_listed(data: bytes) -> Iterator[str]:
    return (found[2] for found in map(_FIRST_PATH.match, _text(data).splitlines()) if found)


def not_in_in(shown: str, path: str) -> UsageError:
    remedy = "mend the path, give the YAML file as IN, or add --images-only"
    return UsageError(f"'{shown}' leads to '{path}', which is not in IN", remedy)


def _may_hold_coordinates(rows: list[_Row]) -> bool:
    """After a path, or on lines of their own below it."""
    lines = ("".join(row.pieces) for row in rows if not row.image)
    if any(row.path for row in rows) and any(map(_ONLY_NUMBERS.fullmatch, lines)):
        return True
    return any_may_be_coordinates([" ".join(row.pieces[::2]) for row in rows if row.mentions])


def _pieces(line: str) -> list[str]:
    if first := _FIRST_PATH.match(line):
        return [*first.groups(), *_LATER_PATH.split(line[first.end() :])]
    return [*stem.groups()] if (stem := _STEM.fullmatch(line)) else [line]


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
