"""A row of a Parquet file as a sample."""

import dataclasses
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.signatures import format_of_content
from imgbatch.journal.names import folded
from imgbatch.labels.json_text import Json
from imgbatch.labels.rows import Name, RowFacts, TableEntry, TextKind
from imgbatch.labels.statements import base_name, is_absolute, with_slashes
from imgbatch.layouts import words
from imgbatch.layouts.columns import YOLO_COLUMN, Cell, Columns, PictureColumn, as_json, plain_rows
from imgbatch.layouts.per_image import is_labelme, is_voc
from imgbatch.layouts.unpacked_table import METADATA
from imgbatch.options.settings import Settings
from imgbatch.request import digest
from imgbatch.samples import naming
from imgbatch.samples.sample import Clues, Part, Role, Sample
from imgbatch.storage.lists import leads_outside

Form = Literal["rows", "members", "files"]  # in Parquet, in tars, or beside a table


class Destination(NamedTuple):
    """What the rows of one file become."""

    form: Form
    folder: str = ""  # of that table. Each folder here ends in a slash.
    subfolder: str = ""  # if names would otherwise meet those of another file
    unnamed: str = ""  # goes before the number of a row with no path


@dataclasses.dataclass
class Original:
    """A row as it was read, for the sink. No worker is sent it."""

    others: Any  # the batch that has its other columns
    index: int  # in that batch
    other_bytes: int  # roughly
    cells: Sequence[list[Cell]]  # for each column of pictures

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


@dataclasses.dataclass
class Rows:
    """Makes samples of the rows of one file."""

    file: str
    columns: Columns
    to: Destination
    settings: Settings
    classes: Mapping[str, str] | None = None  # if objects are cropped

    def samples(self, batches: Iterable[Any]) -> Iterator[Sample]:
        taken: set[int] = set()
        for number, (row, original) in enumerate(self._each(batches)):
            path = next((cell.path for cells in original.cells for cell in cells), None)
            name = name_of_row(path, row.get("key")) or f"{self.to.unnamed}{number:06}"
            while (key := hash(key_of(name))) in taken:  # or they would share their draws too
                stem, extension = split_image_extension(name)
                name = f"{stem}_{number}{extension}"
            taken.add(key)
            sample = self._sample(name, number, row, original)
            if naming.is_wanted(sample.name, self.settings):
                yield sample

    def _each(self, batches: Iterable[Any]) -> Iterator[tuple[Json, Original]]:
        columns, others = self.columns, self.columns.others
        for batch in batches:
            rest = batch.select(others)
            other_bytes = rest.nbytes // max(1, batch.num_rows)
            rows = plain_rows(rest.select(columns.fields) if self.to.form == "rows" else rest)
            cells = [map(c.cells, batch.column(c.name).to_pylist()) for c in columns.pictures]
            for index, own in enumerate(zip(*cells, strict=True)):
                yield rows[index], Original(rest, index, other_bytes, own)

    def _sample(self, name: str, number: int, row: Json, original: Original) -> Sample:
        columns, to = self.columns, self.to
        stem, parts, error = self._stem(name), list[Part](), None
        files: dict[str, Name | list[Name] | None] = {}
        for column, cells in zip(columns.pictures, original.cells, strict=True):
            names = []
            for item, cell in enumerate(cells):
                if cell.data is not None:
                    parts.append(self._picture(name, stem, column, item, cell, len(parts)))
                    names.append((stem.removeprefix(to.folder), parts[-1].tail))
                elif cell.path:
                    error = f"has only a path in {column.name}; embed it, as push_to_hub does"
            files[_file_column(column, columns)] = (
                names if column.is_list else next(iter(names), None)
            )
        if self.classes is not None:
            del parts[1:]  # a class's folder is no place for masks
        if parts and parts[-1].role == "mask" and parts[0].about:
            parts[0] = parts[0]._replace(about=Clues(may_be_class_map=False))
        name = parts[0].name if parts else name
        left_out = () if parts or to.form == "rows" else ("no image",)
        if to.form != "members" or columns.others or not parts:
            parts.append(
                self._fields(row, stem, TableEntry(to.folder + METADATA, number, files), original)
            )
        return Sample(name, tuple(parts), error, self.file, left_out=left_out)

    def _stem(self, name: str) -> str:
        to = self.to
        folder, slash, base = split_image_extension(name)[0].removeprefix(to.folder).rpartition("/")
        base = base.replace(".", "_") if to.form == "members" else base
        return to.folder + to.subfolder + folder + slash + base

    def _picture(
        self, name: str, stem: str, column: PictureColumn, item: int, cell: Cell, position: int
    ) -> Part:
        """The first has the row's name. The others add their column's, as in a.mask.png."""
        bare, extension = split_image_extension(name)
        word, said = "", ""
        if position:
            word = "." + re.sub(r"\W", "_", column.name) + (f"_{item}" if column.is_list else "")
            said = "depth" if words.says_depth(word) else words.mask_word(word) and "mask"
        if position or not extension:
            extension = _extension(cell)
        role: Role = "mask" if column.holds_masks and position else "image"
        about: object = column.name
        if role == "mask":
            tail = word + naming.mask_extension(extension)
        else:
            tail = word + naming.image_extension(extension, self.settings.format)
            about = None if self.settings.images_only else Clues(named_as=said)
        name, size = bare + word + extension, len(cell.data or b"")
        return Part(role, 0, name, size, None, stem, tail, cell.data, about, position)

    def _fields(self, row: Json, stem: str, entry: TableEntry, original: Original) -> Part:
        facts = RowFacts(self.columns.boxes, self._label_texts(row), self.columns.dialect)
        if self.columns.boxes and self.classes is None:
            each = zip(self.columns.pictures, original.cells, strict=True)
            facts = facts._replace(picture_lists={c.name: len(all) for c, all in each if c.is_list})
        version = None
        if self.to.form == "files":
            facts, stem, version = facts._replace(entry=entry), "", f"{entry.number}{self._reading}"
        elif self.to.form == "rows":
            facts = facts._replace(gives_changes=True, original=original)
        data, last = as_json(row).encode(), sum(map(len, original.cells))
        return Part(
            "row", 0, "its row", len(data), version, stem, ".json", data, facts, last, self.classes
        )

    @functools.cached_property
    def _reading(self) -> str:
        return f"+{digest(self.columns[1:])}"

    def _label_texts(self, row: Json) -> tuple[tuple[str, TextKind], ...]:
        """Such as those that label files became when they were packed."""
        if self.settings.images_only:
            return ()
        texts = ((name, row[name]) for name in self.columns.fields if isinstance(row[name], str))
        return tuple((name, kind) for name, text in texts if (kind := _text_kind(name, text)))


def _text_kind(column: str, text: str) -> TextKind | None:
    if column == YOLO_COLUMN:
        return "yolo"
    if text.startswith("<"):
        return "voc" if is_voc(text.encode()) else None
    if text.startswith("{"):
        is_file = column == "json" or '"annotations"' in text or is_labelme(text.encode())
        return "json" if is_file else None
    return None


def name_of_row(path: str | None, key: object) -> str:
    """Empty if neither can name a file inside OUT."""
    given = path or (key if isinstance(key, str) else "")
    name = posixpath.normpath(with_slashes(given.partition("::")[0]))  # zip://a.jpg::https://...
    if is_absolute(name) or leads_outside(name):
        name = base_name(name).partition("?")[0]
    return "" if "/." in f"/{name}" or "\0" in name else name


def key_of(name: str) -> str:
    """Two names with one key would collide in some OUT."""
    folder, slash, stem = split_image_extension(name)[0].rpartition("/")
    return folded(folder + slash + stem.replace(".", "_"))


def split_image_extension(name: str) -> tuple[str, str]:
    return naming.split_extension(name) if format_of_name(name) else (name, "")


def _extension(cell: Cell) -> str:
    if extension := split_image_extension(cell.path or "")[1]:
        return extension
    return FORMATS[format_of_content(cell.data or b"") or "jpeg"].extensions[0]


def _file_column(column: PictureColumn, columns: Columns) -> str:
    """`datasets` reads it back as the column's own name; and `file_name` as `image`."""
    is_usual = column.name == "image" or (len(columns.pictures) == 1 and not column.has_paths)
    return ("" if is_usual else f"{column.name}_") + "file_name" + "s" * column.is_list
