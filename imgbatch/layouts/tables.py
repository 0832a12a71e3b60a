"""Tables with a row for each image: Hugging Face's, Roboflow's, img2dataset's and Kaggle's."""

import contextlib
import functools
import hashlib
import importlib.util
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.layouts.base import Layout
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.mentions import Mention, Mentions
from imgbatch.request import digest
from imgbatch.samples.document import Document, Made, Results
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Part
from imgbatch.storage.store import Entry

if TYPE_CHECKING:
    from imgbatch.labels.table_boxes import TableBoxes
    from imgbatch.labels.tables import Moved, Table, Values

TABLE = re.compile(
    r"(.*/)?(metadata\.(jsonl|csv|parquet)|_(classes|annotations)\.csv|\d+\.parquet)"
)
_OF_STEMS = re.compile(r"(image|img|file|photo)?[-_ ]?(id|name|code)?", re.IGNORECASE).fullmatch
_OF_THE_ORIGINAL = re.compile(r"orig|url", re.IGNORECASE).search
_TENSORFLOW = {"filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"}
_LINKS = ("http://", "https://")
_ROWS_TRIED = 100
Rows = list[dict[str, Any]]
Find = Callable[[str], Mention | None]


def open_table(dataset: Dataset, entry: Entry) -> Table | None:
    from imgbatch.labels.tables import read_table

    # No loader needs img2dataset's, so they can be left behind.
    if entry.name[: -len(".parquet")][-1:].isdigit() and not importlib.util.find_spec("pyarrow"):
        return None
    return read_table(dataset.read(entry), dataset.shown(entry), dataset.settings.as_is)


class _Found(NamedTuple):
    entry: Entry
    table: Table
    find: Find


class Tables(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        self._mentions = Mentions(dataset)
        found = {}
        for entry in dataset.with_extension(".jsonl", ".csv", ".parquet"):
            if TABLE.fullmatch(entry.name) and (table := open_table(dataset, entry)):
                found[entry.name] = self._known(entry, table)
        for entry in dataset.documents_among(".jsonl", ".csv", ".tsv"):
            with contextlib.suppress(UsageError):  # a broken one is left behind
                if entry.name not in found and (unknown := self._unknown(entry)):
                    found[entry.name] = unknown
        if found:
            self._take_all(found)

    def _known(self, entry: Entry, table: Table) -> _Found:
        def by_key(key: str) -> Mention | None:
            """img2dataset keeps 00000.parquet beside the folder 00000."""
            matches = self.dataset.index.beside(split_extension(entry.name)[0], key)
            return Mention(matches[0].image) if matches else None

        by_path = functools.partial(self._mentions.exactly, posixpath.dirname(entry.name))
        if not table.by_key:
            table.columns = _columns_of_paths(table.first_rows(_ROWS_TRIED), by_path)
        return _Found(entry, table, by_key if table.by_key else by_path)

    def _unknown(self, entry: Entry) -> _Found | None:
        """Such as `train.csv`. One with coordinates is left behind, unless it is TensorFlow's."""
        from imgbatch.labels.tables import Table, open_file

        dataset, find = self.dataset, functools.partial(self._mentions.find, entry.name)
        if not (file := open_file(dataset.guess_at(entry), entry.name)):
            return None
        table = Table(file, False, self.settings.as_is)
        rows = table.first_rows(_ROWS_TRIED)
        table.columns = _columns_of_paths(rows, find) or self._column_of_stems(rows, find)
        if table.columns and (not table.may_hold_coordinates() or rows[0].keys() == _TENSORFLOW):
            return _Found(entry, table, find)
        return None

    def _column_of_stems(self, rows: Rows, find: Find) -> list[str]:
        """A table of classes may have ids too, but far fewer than there are images."""
        for column in filter(_OF_STEMS, filter(None, rows[0] if rows else ())):
            if images := {each.image for each in map(find, _texts(rows, column)) if each}:
                folders = {posixpath.dirname(image) for image in images}
                there = sum(posixpath.dirname(name) in folders for name in self.dataset.images)
                if 2 * len(images) > min(there, _ROWS_TRIED):
                    return [column]
        return []

    def _take_all(self, found: dict[str, _Found]) -> None:
        from imgbatch.labels.table_boxes import TableBoxes
        from imgbatch.layouts.table_boxes import boxes_of_tables

        def rows(each: _Found) -> Iterator[tuple[str, dict[str, Any]]]:
            return ((image, values.row) for image, values in _values_by_image(each))

        by_row = {name: list(each.table.by_row()) for name, each in found.items()}
        placed = [name for name in found if any(fields for _, fields in by_row[name])]
        boxes = boxes_of_tables(self.dataset, {name: rows(found[name]) for name in placed})
        for name, each in found.items():
            if boxes.get(name):
                lists_objects = not posixpath.basename(name).startswith("metadata.")
                own = TableBoxes(name, boxes[name], lists_objects and not each.table.by_key)
                self._attach_boxes(each, own)
                self._take(each, each.table.by_row(own.columns), own)
            else:
                self._take(each, by_row[name], None)

    def _attach_boxes(self, found: _Found, boxes: TableBoxes) -> None:
        rows: dict[str, list[Values]] = defaultdict(list)
        for image, values in _values_by_image(found):
            rows[image].append(boxes.needed(values))
        shown, reading = self.dataset.shown(found.entry), digest(boxes).encode()
        for image, own in rows.items():
            data = json.dumps(own).encode()
            version = hashlib.blake2b(reading + data, digest_size=8).hexdigest()
            part = Part("boxes", 0, shown, len(data), version, data=data, about=boxes)
            self.dataset.add(image, part)

    def _take(
        self,
        taken: _Found,
        by_row: Iterable[tuple[list[str], bytes | None]],
        boxes: TableBoxes | None,
    ) -> None:
        from imgbatch.layouts.table_boxes import described

        entry, table, find = taken
        dataset, shown = self.dataset, self.dataset.shown(entry)
        found: dict[str, Mention] = {}
        for names, fields in by_row:
            row = {name: each for name in names if (each := find(name))}
            found |= row
            dataset.share_draws(each.image for each in row.values())
            if fields:
                version = hashlib.blake2b(fields, digest_size=8).hexdigest()
                part = Part("fields", 0, shown, len(fields), version, data=fields)
                for each in row.values():
                    dataset.add(each.image, part)
        if not found:
            return

        def make(results: Results) -> list[bytes]:
            def outputs(name: str) -> list[Made]:
                if name not in found:
                    return []
                return self._mentions.outputs(found[name], entry.name, name, results)

            return [table.rewritten(outputs, boxes and self._moved(boxes, found, results))]

        dataset.claim(entry)
        dataset.documents.append(Document((0, entry.name), make))
        dataset.report("tables", described(entry.name, boxes.boxes if boxes else ()))

    def _moved(self, boxes: TableBoxes, found: dict[str, Mention], results: Results) -> Moved:
        """Workers have moved the boxes, and left the changes with their outcomes."""
        entries = (entry for outcome in results.outcomes() for entry in outcome.entries)
        own = (e for e in entries if e.get("document") == boxes.document and "rows" in e)
        rows = {entry["output"]: entry["rows"] for entry in own}

        def moved(name: str, number: int, values: Values) -> dict[str, Any] | None:
            output = self.dataset.made(results)[found[name].image][number]
            changes: dict[str, dict[str, Any]] = rows.get(output.name, {})
            return changes.get(digest(boxes.needed(values)))

        return moved


def _values_by_image(found: _Found) -> Iterator[tuple[str, Values]]:
    """A row's boxes are those of its first image."""
    for name, values in found.table.values():
        if mention := found.find(name):
            yield mention.image, values


def _columns_of_paths(rows: Rows, find: Find) -> list[str]:
    """Those whose cells name pictures, whatever they are called."""
    columns = dict.fromkeys(column for row in rows for column in row)
    if any(map(format_of_name, columns)):
        return []  # it has no header, and is a list
    return [
        column
        for column in columns
        if not _OF_THE_ORIGINAL(column)
        and any(map(find, filter(format_of_name, _texts(rows, column))))
    ]


def _texts(rows: Rows, column: str) -> list[str]:
    """A link says where a picture came from, and not where it is."""
    cells = (row.get(column) for row in rows)
    return [
        cell for cell in cells if cell and isinstance(cell, str) and not cell.startswith(_LINKS)
    ]
