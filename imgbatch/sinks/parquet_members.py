"""Files go into Parquet as they would into a tar: a row for each key, a column for each member."""

import json
import posixpath
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.labels.json_text import Json
from imgbatch.layouts import words
from imgbatch.layouts.columns import features_of
from imgbatch.layouts.table_rows import ROW_TAIL
from imgbatch.layouts.webdataset import packable
from imgbatch.samples.naming import split_folder, split_key
from imgbatch.samples.sample import File, Part, Sample
from imgbatch.sinks.lone_file import Write
from imgbatch.sinks.packers import Unfit, refuse_raw_names
from imgbatch.sources.base import Source
from imgbatch.storage.parquet import RowGroups
from imgbatch.storage.span import pieces_of

_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_TEXTS = (".txt", ".text", ".caption", ".cls", ".json", ".xml", ".tags")
_GLIMPSED = 100  # samples of a stream, which show what members there are


def schema_for(source: Source) -> Any:
    listed = source.listed
    samples = source.glimpse(_GLIMPSED) if listed is None else (packable(s, "") for s in listed)
    kinds, rows = {"image": _IMAGE}, []
    for sample in samples:
        for part in sample.parts[1:]:
            if part.role == "row":
                rows.append(json.loads(part.content))
            elif part.stem:
                kinds.setdefault(_column_of("key" + part.tail), _kind_of(part))
    features: Json = {name: {"_type": "Image"} for name, kind in kinds.items() if kind == _IMAGE}
    if rows:
        kinds |= _table_columns(rows, kinds)
    elif "label" not in kinds and (classes := _classes(listed or ())):
        kinds["label"], features["label"] = pa.int64(), {"names": classes, "_type": "ClassLabel"}
    return pa.schema(kinds, {"huggingface": json.dumps({"info": {"features": features}})})


class MembersAsColumns:
    def __init__(self, schema: Any, write: Write, name: str) -> None:
        self._schema = schema
        self._kinds = dict(zip(schema.names, schema.types, strict=True))
        classes = features_of(schema).get("label", {}).get("names", ())
        self._labels = {name: number for number, name in enumerate(classes)}
        large = [name for name, kind in self._kinds.items() if kind in (_IMAGE, pa.binary())]
        self._groups = RowGroups(write, schema, large, self._table)

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        refuse_raw_names(files)
        by_key: dict[str, list[File]] = {}
        for file in files:
            by_key.setdefault(split_key(file.name)[0], []).append(file)
        rows = [
            (row, members) for members in by_key.values() for row in self._rows(sample, members)
        ]
        for row, members in rows:
            self._groups.add(row, sum(len(file.data) for file in members))

    def finish(self) -> None:
        self._groups.finish()

    def _rows(self, sample: Sample, members: list[File]) -> list[Json]:
        """One, unless a table names the image several times."""
        row, from_table = {}, []
        for number, file in enumerate(members):
            data = b"".join(pieces_of(file.data))
            if file.name.endswith(ROW_TAIL):
                from_table.append(json.loads(data))
                continue
            column = "image" if number == 0 and sample.has_image else _column_of(file.name)
            if column not in self._kinds or column in row:
                cause = f"'{file.name}' has no column, since the first samples have no such member"
                raise Unfit(cause, "unpack the tars, and pack the folder")
            row[column] = self._value(column, file.name, data)
        if self._labels:
            row["label"] = self._labels[_folder_of(sample.name)]
        return [row | each for each in from_table] or [row]

    def _value(self, column: str, name: str, data: bytes) -> object:
        if self._kinds[column] == _IMAGE:
            return {"bytes": data, "path": name}
        try:
            return data.decode("utf-8-sig") if self._kinds[column] == pa.string() else data
        except UnicodeDecodeError:
            raise Unfit(f"'{name}' is not UTF-8, as text in Parquet must be") from None

    def _table(self, rows: list[Json]) -> Any:
        return pa.Table.from_pylist(rows, self._schema)


def _column_of(name: str) -> str:
    """Such as `masks` for a.masks.png, and `json` for a.json."""
    *inner, extension = split_key(name)[1].lower().split(".")[1:] or ["data"]
    return "_".join(inner) or ("text" if extension == "txt" else extension)


def _kind_of(part: Part) -> Any:
    if part.role in ("image", "mask") or (part.tail[-4:] != ".npy" and format_of_name(part.tail)):
        return _IMAGE
    return pa.string() if part.tail.lower().endswith(_TEXTS) else pa.binary()


def _table_columns(rows: list[Json], taken: Iterable[str]) -> dict[str, Any]:
    kinds = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        if name in taken:
            cause = f"the table's column {name} would have the name of a column of files"
            raise UsageError(cause, "rename it")
        try:
            kinds[name] = pa.array([row.get(name) for row in rows]).type
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise UsageError(f"the table's column {name} has no one type ({error})") from None
    return kinds


def _classes(samples: Iterable[Sample]) -> list[str]:
    """The folders' names, where `datasets` and torchvision would take them for classes."""
    places = {(sample.name.count("/"), _folder_of(sample.name)) for sample in samples}
    names = sorted({name for _, name in places})
    are_classes = all(n and not split_folder(f"{n}/") and not words.holds_images(n) for n in names)
    return names if are_classes and len(places) == len(names) > 1 else []


def _folder_of(name: str) -> str:
    return posixpath.basename(posixpath.dirname(name))
