"""Rows of Parquet go back into Parquet, with every other column as it was."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.json_text import Json
from imgbatch.labels.statements import base_name, path_from_label
from imgbatch.layouts.columns import Cell, Columns, features_of
from imgbatch.layouts.rows import Original, split_image_extension
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import File, Part, Sample
from imgbatch.sinks.lone_file import Write
from imgbatch.sinks.packers import Unfit
from imgbatch.sources.base import Container
from imgbatch.storage.parquet import RowGroups


class _Row(NamedTuple):
    others: Any  # the batch that has its other columns
    place: int  # in that batch
    values: Json  # of its pictures, and of the columns that have changed


def shared_columns(containers: Sequence[Container]) -> Columns:
    """Of files whose rows are to be poured together. A damaged one has none."""
    first, *others = [each for each in containers if each.columns.pictures] or containers
    columns: Columns = first.columns
    for other in others:
        schemas = columns.schema, other.columns.schema
        if schemas[0] != schemas[1] or features_of(schemas[0]) != features_of(schemas[1]):
            cause = f"'{first.name}' and '{other.name}' differ in their columns or classes"
            raise UsageError(cause, "give each as IN by itself")
    return columns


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
        in_order = sorted(files, key=lambda file: file.rank)
        outputs = [list(each) for _, each in itertools.groupby(in_order, lambda f: f.rank[0])]
        if any(len(output) != len(sample.parts) for output in outputs):
            raise Unfit("has pictures that give different numbers of outputs")
        for *made, changes in outputs:
            assert isinstance(changes.data, bytes)
            values = json.loads(changes.data) if pictures else {}
            values |= self._pictures(original, pictures, made)
            size = sum(len(file.data) for file in made) + original.other_bytes
            self._groups.add(_Row(original.others, original.index, values), size)

    def finish(self) -> None:
        self._groups.finish()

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
        kept = pa.Table.from_batches([each for run in runs for each in _slices(run)])
        changed = {column for row in rows for column in row.values}
        schema = self._columns.schema
        arrays = [
            _changed(field, rows, kept) if field.name in changed else kept.column(field.name)
            for field in schema
        ]
        return pa.Table.from_arrays(arrays, schema=schema)


def _slices(rows: list[_Row]) -> list[Any]:
    """Of the one batch that they come from. Unlike `take`, a slice works for every type."""
    batch, places = rows[0].others, [row.place for row in rows]
    if places == list(range(places[0], places[0] + len(places))):
        return [batch.slice(places[0], len(places))]
    return [batch.slice(place, 1) for place in places]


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
