"""Rows of Parquet go back into Parquet, with every other column as it was."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json
from imgbatch.labels.statements import base_name, path_from_label
from imgbatch.layouts.columns import Cell, Columns
from imgbatch.layouts.rows import Original, split_image_extension
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import File, Part, Sample
from imgbatch.sinks.lone_file import Write
from imgbatch.sinks.packers import Unfit
from imgbatch.storage.parquet import RowGroups


class _Row(NamedTuple):
    others: Any  # the batch that has its other columns
    place: int  # in that batch
    values: Json  # of its pictures, and of the columns that have changed


class RowPacker:
    def __init__(self, columns: Columns, write: Write, name: str) -> None:
        self._columns = columns
        pictures = [column.name for column in columns.pictures]
        self._groups = RowGroups(write, columns.schema, pictures, self._table)

    def add(self, sample: Sample, files: Sequence[File]) -> None:
        if not files:
            return
        *pictures, row = sample.parts
        original: Original = row.about.original
        if not original.columns.schema.equals(self._columns.schema):
            raise Unfit("has other columns than the rows before it", "convert its file by itself")
        in_order = sorted(files, key=lambda file: file.rank)
        outputs = [list(each) for _, each in itertools.groupby(in_order, lambda f: f.rank[0])]
        if any(len(output) != len(sample.parts) for output in outputs):
            raise Unfit("has pictures of different sizes, which give different numbers of outputs")
        for *made, fields in outputs:
            values = self._changes(row, fields) | self._pictures(original, pictures, made)
            size = sum(len(file.data) for file in made) + original.other_bytes
            self._groups.add(_Row(original.others, original.index, values), size)

    def finish(self) -> None:
        self._groups.finish()

    def _changes(self, row: Part, fields: File) -> Json:
        if fields.data == row.data:
            return {}
        assert isinstance(fields.data, bytes)
        old, new = json.loads(row.content), json.loads(fields.data)
        return {column: value for column, value in new.items() if value != old[column]}

    def _pictures(self, original: Original, parts: Sequence[Part], made: Sequence[File]) -> Json:
        new: Iterator[tuple[Part, File]] = zip(parts, made, strict=True)
        return {
            column.name: column.value(
                [c if c.data is None else _cell(c, *next(new)) for c in cells]
            )
            for column, cells in zip(self._columns.pictures, original.cells, strict=True)
        }

    def _table(self, rows: list[_Row]) -> Any:
        runs = (list(run) for _, run in itertools.groupby(rows, lambda row: id(row.others)))
        kept = pa.Table.from_batches(
            [_taken(run[0].others, [r.place for r in run]) for run in runs]
        )
        changed = {column for row in rows for column in row.values}
        schema = self._columns.schema
        arrays = [
            _changed(field, rows, kept) if field.name in changed else kept.column(field.name)
            for field in schema
        ]
        return pa.Table.from_arrays(arrays, schema=schema)


def _taken(batch: Any, indices: list[int]) -> Any:
    is_slice = indices == list(range(indices[0], indices[0] + len(indices)))
    if is_slice:
        return batch.slice(indices[0], len(indices))
    return pa.concat_batches([batch.slice(index, 1) for index in indices])


def _changed(field: Any, rows: list[_Row], kept: Any) -> Any:
    name = field.name
    values = [
        row.values[name] if name in row.values else kept.column(name)[at].as_py()
        for at, row in enumerate(rows)
    ]
    try:
        return pa.array(values, field.type)
    except (pa.ArrowException, OverflowError) as error:
        raise SampleError(f"its column {name} cannot hold the new values ({error})") from None


def _cell(old: Cell, part: Part, file: File) -> Cell:
    """Its path gets the output's tag and extension."""
    assert isinstance(file.data, bytes)
    if not old.path:
        return Cell(file.data, old.path)
    named, extension = split_extension(file.name)
    tag = named[len(part.stem) :].removesuffix(part.tail.rpartition(".")[0])
    stem, own = split_image_extension(base_name(old.path.partition("::")[0]))
    return Cell(file.data, path_from_label(old.path, stem + tag + (own and extension)))
