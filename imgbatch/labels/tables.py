"""Tables of images: Hugging Face's metadata, img2dataset's Parquet, and CSV files."""

import copy
import itertools
import json
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.labels.bare_numbers import has_box, may_be_coordinates
from imgbatch.labels.coordinates import find_coordinates, refuse_coordinates
from imgbatch.labels.json_text import Json, load
from imgbatch.labels.output import Output
from imgbatch.labels.row_boxes import names_class
from imgbatch.labels.statements import true_size
from imgbatch.labels.table_files import (
    CsvFile,
    Edit,
    JsonLinesFile,
    TableFile,
    names_files,
    value_in,
)
from imgbatch.plan.geometry import Size
from imgbatch.samples.document import Made
from imgbatch.samples.naming import matches, split_extension


class Values(NamedTuple):
    """What a row holds besides its images' names."""

    row: Json
    picture_lists: dict[str, int]  # the lengths of the columns that are lists of such names


# The changes to a row's boxes, by its first image's name and an output's number. None drops it.
Moved = Callable[[str, int, Values], Json | None]


class _Mention(NamedTuple):
    path: tuple[str | int, ...]  # from its row
    name: str


class Table:
    def __init__(self, file: TableFile, by_key: bool, as_is: Sequence[str]) -> None:
        self.by_key = by_key  # its names are the keys of a tar's samples
        self.columns: Sequence[str] = ()  # that name images, though their own names do not say so
        self._file = file
        self._as_is = as_is

    def first_rows(self, count: int) -> list[Json]:
        return list(itertools.islice(self._file.rows(), count))

    def may_hold_coordinates(self) -> bool:
        """By a column's name; or as four numbers in a row, in one cell or in several."""
        # Columns of flags, such as one for each class, may stand between any others.
        others = {c for row in self._file.rows() for c, cell in row.items() if not _is_flag(cell)}
        for row in self._file.rows():
            cells = [str(row[c]) for c in row if c in others and self._is_unknown(c)]
            line = ",".join(cells)
            if any(find_coordinates(row, self._as_is)) or (
                has_box(line) and may_be_coordinates(line)
            ):
                return True
        return False

    def _is_unknown(self, column: str) -> bool:
        return column not in self.columns and not matches(column, tuple(self._as_is))

    def by_row(self, moved: Container[str] = ()) -> Iterator[tuple[list[str], bytes | None]]:
        """The images that each row names, with what `check_fields` must see of it."""
        for row in self._file.rows():
            columns = (each.path[0] for each in find_coordinates(row, self._as_is))
            fields = {column: row[column] for column in columns if column not in moved}
            data = json.dumps(fields, default=str).encode() if fields else None
            yield [mention.name for mention in self._mentions(row)], data

    def values(self) -> Iterator[tuple[str, Values]]:
        """Of each row that names an image, with the first such name."""
        for row in self._file.rows():
            if mentions := self._mentions(row):
                yield mentions[0].name, self._values(row, mentions)

    def _values(self, row: Json, mentions: list[_Mention]) -> Values:
        naming = dict.fromkeys(str(mention.path[0]) for mention in mentions)
        others = {column: value for column, value in row.items() if column not in naming}
        if isinstance(self._file, CsvFile):
            others = {c: cell if names_class(c) else value_in(cell) for c, cell in others.items()}
        elif not isinstance(self._file, JsonLinesFile):
            others = {column: value for column, value in others.items() if _is_json(value)}
        return Values(others, {c: len(row[c]) for c in naming if isinstance(row[c], list)})

    def rewritten(self, made: Callable[[str], Sequence[Made]], moved: Moved | None = None) -> bytes:
        """A row for each output. A row of several images pairs their outputs in order."""

        def edits() -> Iterator[Edit]:
            for index, row in enumerate(self._file.rows()):
                if not (mentions := self._mentions(row)):
                    yield Edit(index, {})
                values = self._values(row, mentions) if moved else Values({}, {})
                each_output = zip(*(made(mention.name) for mention in mentions), strict=False)
                for number, outputs in enumerate(each_output):
                    boxes = moved(mentions[0].name, number, values) if moved else {}
                    if boxes is not None:
                        yield Edit(index, self._changes(row, mentions, outputs) | boxes)

        return self._file.written(edits())

    def _mentions(self, row: Json) -> list[_Mention]:
        if self.by_key:
            was_downloaded = row["key"] and row.get("status", "success") == "success"
            return [_Mention(("key",), str(row["key"]))] if was_downloaded else []
        mentions = _file_names_in(row)
        # The name of a sound or a document beside an image's is only another value.
        mentions = [mention for mention in mentions if format_of_name(mention.name)] or mentions
        cells = ((column, row.get(column)) for column in self.columns)
        more = (
            _Mention((column,), cell) for column, cell in cells if cell and isinstance(cell, str)
        )
        return list(dict.fromkeys([*mentions, *more]))

    def _changes(self, row: Json, mentions: list[_Mention], outputs: Sequence[Made]) -> Json:
        changes: Json = {}
        for (path, name), output in zip(mentions, outputs, strict=True):
            old = Size(output.input_width, output.input_height)
            changes = true_size(row, old, Size(output.width, output.height), self._as_is) | changes
            if output.name != name:
                column = str(path[0])
                holder: Any = changes
                changes.setdefault(column, copy.deepcopy(row[column]))
                for step in path[:-1]:
                    holder = holder[step]
                holder[path[-1]] = output.name
        return changes


def open_file(data: bytes, shown: str) -> TableFile | None:
    """The extension of `shown` tells the format."""
    match split_extension(shown)[1].lower():
        case ".csv" | ".tsv":
            return CsvFile(data, shown)
        case ".jsonl":
            return JsonLinesFile(data, shown)
        case ".parquet":
            return _open_parquet(data, shown)
    return None


def read_table(data: bytes, shown: str, as_is: Sequence[str]) -> Table | None:
    """None if no column's name says that it names images."""
    if (file := open_file(data, shown)) is None:
        return None
    if isinstance(file, CsvFile) and not any(
        c == "filename" or names_files(c) for c in file.columns
    ):
        return None  # whatever else is wrong with it
    if shown.lower().endswith(".parquet"):
        # img2dataset copies its input's columns, so any file names there are not its own.
        first = next(file.rows(), {})
        if "key" in first and ("status" in first or not _names_images(file)):
            return Table(file, True, as_is)
    return Table(file, False, as_is) if _names_images(file) else None


def check_fields(data: bytes, output: Output) -> None:
    """`data` is what `Table.by_row` gave with this image."""
    refuse_coordinates(load(data), output.mover(), output.settings.as_is, in_row=True)


def _is_json(value: object) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


def _is_flag(cell: object) -> bool:
    return str(cell).removesuffix(".0") in ("", "0", "1", "-1")


def _open_parquet(data: bytes, shown: str) -> TableFile:
    try:
        from imgbatch.labels.parquet_file import ParquetFile
    except ModuleNotFoundError:
        raise UsageError(
            f"reading '{shown}' needs pyarrow", "install imgbatch's parquet extra"
        ) from None
    return ParquetFile(data, shown)


def _names_images(file: TableFile) -> bool:
    return any(format_of_name(each.name) for row in file.rows() for each in _file_names_in(row))


def _file_names_in(row: Json) -> list[_Mention]:
    def search(value: object, path: tuple[str | int, ...], named: bool) -> Iterator[_Mention]:
        if isinstance(value, dict):
            for key, each in value.items():
                yield from search(each, (*path, key), names_files(key))
        elif isinstance(value, list) and not (value and isinstance(value[0], int | float)):
            for index, each in enumerate(value):
                yield from search(each, (*path, index), named)
        elif named and isinstance(value, str) and value.strip():
            yield _Mention(path, value)

    mentions = list(search(row, (), False))
    if not mentions and isinstance(name := row.get("filename"), str) and name.strip():  # Roboflow's
        return [_Mention(("filename",), name)]
    return mentions
