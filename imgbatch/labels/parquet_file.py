"""A table in Parquet. Columns that do not change keep their values and types exactly."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from imgbatch.errors import UsageError
from imgbatch.labels.json_text import Json
from imgbatch.labels.table_files import Edit

_ROWS_AT_ONCE = 1024
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # as they are read, and as they are asked for


class ParquetFile:
    def __init__(self, data: bytes, shown: str) -> None:
        self._shown = shown
        try:
            file = parquet.ParquetFile(pa.BufferReader(data))
            self._table = file.read(use_threads=False)
            self._table.validate(full=True)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise UsageError(f"'{shown}' is not a readable Parquet file: {error}") from None
        has_data = file.num_row_groups and file.metadata.num_columns
        codec = file.metadata.row_group(0).column(0).compression if has_data else "SNAPPY"
        self._codec = _CODECS.get(codec, codec)

    def rows(self) -> Iterator[Json]:
        read = [at for at, field in enumerate(self._table.schema) if not _is_opaque(field.type)]
        try:
            for batch in self._table.select(read).to_batches(_ROWS_AT_ONCE):
                yield from batch.to_pylist()
        except (ValueError, OverflowError) as error:
            raise UsageError(f"cannot read the values in '{self._shown}': {error}") from None

    def written(self, edits: Iterable[Edit]) -> bytes:
        listed = list(edits)
        table = self._table.take(pa.array([edit.row for edit in listed], pa.int64()))
        for column in {column for edit in listed for column in edit.changes}:
            at = table.schema.names.index(column)
            old = table.column(at).to_pylist()
            values = [
                edit.changes.get(column, each) for edit, each in zip(listed, old, strict=True)
            ]
            array = _array(values, table.field(at).type)
            table = table.set_column(at, table.field(at).with_type(array.type), array)
        sink = pa.BufferOutputStream()
        parquet.write_table(table, sink, compression=self._codec)
        return bytes(sink.getvalue())


def _is_opaque(kind: Any) -> bool:
    """Neither names nor coordinates; and Python has no value for a time in nanoseconds."""
    return bool(pa.types.is_temporal(kind) or pa.types.is_binary(kind))


def _array(values: list[Any], kind: Any) -> Any:
    try:
        return pa.array(values, kind)
    except pa.ArrowInvalid, OverflowError:  # a side has outgrown its type
        return pa.array(values)
