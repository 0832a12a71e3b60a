"""A row of a Parquet file as a sample."""

import dataclasses
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.signatures import format_of_content
from imgbatch.journal.names import folded
from imgbatch.labels.rows import Name, RowFacts, TableEntry
from imgbatch.labels.statements import base_name, is_absolute, with_slashes
from imgbatch.layouts import words
from imgbatch.layouts.columns import Cell, Columns, PictureColumn, as_json, plain_rows
from imgbatch.options.settings import Settings
from imgbatch.samples import naming
from imgbatch.samples.sample import Clues, Part, Sample
from imgbatch.storage.lists import leads_outside

METADATA = "metadata.jsonl"
_NOT_EMBEDDED = "has only a path in {}, and no picture; embed it, as push_to_hub does"


class Destination(NamedTuple):
    """What the rows of one file become."""

    form: Literal["rows", "members", "files"]  # in Parquet, in tars, or beside a table
    folder: str = ""  # of that table. Each folder here ends in a slash.
    subfolder: str = ""  # if names would otherwise meet those of another file
    unnamed: str = ""  # goes before the number of a row with no path


@dataclasses.dataclass
class Original:
    """A row as it was read, less its pictures. No worker is sent it."""

    columns: Columns
    others: Any  # the batch that has its other columns
    index: int  # in that batch
    other_bytes: int  # roughly
    cells: list[list[Cell]]  # for each column of pictures

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


def samples_of(
    batches: Iterable[Any], file: str, columns: Columns, to: Destination, settings: Settings
) -> Iterator[Sample]:
    taken: set[int] = set()
    number, others = 0, columns.others
    for batch in batches:
        rest = batch.select(others)
        other_bytes = rest.nbytes // max(1, batch.num_rows)
        rows = plain_rows(rest.select(columns.fields) if to.form == "rows" else rest)
        values = [batch.column(column.name).to_pylist() for column in columns.pictures]
        for index, row in enumerate(rows):
            cells = [c.cells(each[index]) for c, each in zip(columns.pictures, values, strict=True)]
            paths = (cell.path for each in cells for cell in each)
            name = name_of_row(next(paths, None), row.get("key")) or f"{to.unnamed}{number:06}"
            while hash(key_of(name)) in taken:  # or they would share their draws too
                stem, extension = split_image_extension(name)
                name = f"{stem}_{number}{extension}"
            taken.add(hash(key_of(name)))
            original = Original(columns, rest, index, other_bytes, cells)
            sample = _sample(name, number, as_json(row).encode(), original, to, settings)
            if naming.is_wanted(sample.name, settings):
                yield sample._replace(tar=file)
            number += 1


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


def _sample(
    name: str, number: int, fields: bytes, original: Original, to: Destination, settings: Settings
) -> Sample:
    columns, (bare, extension) = original.columns, split_image_extension(name)
    folder, slash, base = bare.removeprefix(to.folder).rpartition("/")
    base = base.replace(".", "_") if to.form == "members" else base
    stem = to.folder + to.subfolder + folder + slash + base
    parts: list[Part] = []
    error, files = None, dict[str, Name | list[Name] | None]()
    for column, cells in zip(columns.pictures, original.cells, strict=True):
        start = len(parts)
        for item, cell in enumerate(cells):
            if cell.data is None:
                error = error or (cell.path and _NOT_EMBEDDED.format(column.name))
                continue
            if not parts:
                word, own = "", extension or _extension(cell)
            else:
                word = "." + re.sub(r"\W", "_", column.name) + f"_{item}" * column.is_list
                own = _extension(cell)
            part = Part("image", 0, bare + word + own, len(cell.data), None, stem, word, cell.data)
            parts.append(_picture(part._replace(position=len(parts)), own, column, settings))
        names = [(stem.removeprefix(to.folder), part.tail) for part in parts[start:]]
        files[_file_column(column, columns)] = names if column.is_list else next(iter(names), None)
    if parts and parts[-1].role == "mask" and parts[0].about:
        parts[0] = parts[0]._replace(about=Clues(may_be_class_map=False))
    name = parts[0].name if parts else name
    left_out = () if parts or to.form == "rows" else ("no image",)
    row = Part("row", 0, "its row", len(fields), None, stem, ".json", fields, position=len(parts))
    if to.form == "files":
        entry = TableEntry(to.folder + METADATA, number, files)
        parts.append(row._replace(stem="", about=RowFacts(columns.boxes, entry)))
    elif to.form == "rows" or columns.others or not parts:
        parts.append(row._replace(about=RowFacts(columns.boxes, original=original)))
    return Sample(name, tuple(parts), error or None, left_out=left_out)


def _extension(cell: Cell) -> str:
    if extension := split_image_extension(cell.path or "")[1]:
        return extension
    return FORMATS[format_of_content(cell.data or b"") or "jpeg"].extensions[0]


def _picture(part: Part, extension: str, column: PictureColumn, settings: Settings) -> Part:
    if column.holds_masks and part.position:
        tail = part.tail + naming.mask_extension(extension)
        return part._replace(role="mask", tail=tail, about=column.name)
    said = "depth" if words.says_depth(column.name) else "mask" * words.says_mask(column.name)
    clues = None if settings.images_only else Clues(named_as=said if part.position else "")
    tail = part.tail + naming.image_extension(extension, settings.format)
    return part._replace(tail=tail, about=clues)


def _file_column(column: PictureColumn, columns: Columns) -> str:
    """`datasets` reads it back as the column's own name; and `file_name` as `image`."""
    is_usual = column.name == "image" or (len(columns.pictures) == 1 and not column.has_paths)
    return ("" if is_usual else f"{column.name}_") + "file_name" + "s" * column.is_list
