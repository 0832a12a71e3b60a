"""Read and write Parquet as streams."""

import contextlib
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from imgbatch.errors import SampleError
from imgbatch.storage.outlet import Outlet
from imgbatch.storage.span import Span
from imgbatch.storage.store import reason
from imgbatch.storage.zips import ZipStore

_GROUP_BYTES, _MOST_GROUP_ROWS = 8 << 20, 4096  # readers hold a whole group
_AHEAD_BYTES = 4 << 20  # the small columns of a row group then come with one request
_BUFFER_BYTES = 1 << 18  # for each column; with none, pyarrow reads the whole row group
_BATCH_BYTES = 2 << 20
_MOST_BATCH_ROWS = 128  # the file's sizes do not count a picture that repeats


def read_footer(file: Span) -> tuple[Any, int]:
    """The schema, and the number of rows. Here and below, damage raises SampleError."""
    with _opened(file) as opened:
        return opened.schema_arrow, opened.metadata.num_rows


def read_batches(file: Span, columns: Sequence[str] | None = None) -> Iterator[Any]:
    """A few megabytes each. Memory holds one page of each column, whatever the row groups."""
    with _opened(file, sparsely=columns is not None) as opened:
        for group in range(opened.num_row_groups):
            about = opened.metadata.row_group(group)
            rows = about.num_rows * _BATCH_BYTES // max(1, about.total_byte_size)
            rows = _MOST_BATCH_ROWS if columns else min(max(1, rows), _MOST_BATCH_ROWS)
            count = 0
            for batch in opened.iter_batches(rows, [group], columns, use_threads=False):
                batch.validate(full=True)
                count += batch.num_rows
                yield batch
            if count != about.num_rows:  # pyarrow takes some damaged pages for the end
                raise ValueError(f"a group of {about.num_rows} rows has {count}")


@contextlib.contextmanager
def _opened(file: Span, *, sparsely: bool = True) -> Iterator[Any]:
    try:
        with _stream(file, sparsely) as data:
            yield parquet.ParquetFile(
                data, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
    except (pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise SampleError(f"cannot be read: {reason(error)}") from None
        cause = " ".join(str(error).split()).rstrip(".")
        raise SampleError(f"is a damaged or truncated Parquet file ({cause})") from None


@contextlib.contextmanager
def _stream(file: Span, sparsely: bool) -> Iterator[IO[bytes]]:
    """Reading columns side by side seeks back and forth."""
    if isinstance(file.store, ZipStore) and file.store.is_packed(file.name):
        with tempfile.TemporaryFile() as unpacked:
            unpacked.writelines(file)
            yield unpacked
    elif file.store.remote:
        yield file.open() if sparsely else file.open(_AHEAD_BYTES)
    else:
        with file.store.open(file.name) as stream:  # which copies less than a span's
            yield stream


class RowGroups[T]:
    """Writes the same bytes for the same rows. `as_table` is given those of one group."""

    def __init__(
        self,
        write: Callable[[bytes], object],
        schema: Any,
        large: Collection[str],
        as_table: Callable[[list[T]], Any],
    ) -> None:
        self._outlet, self._as_table = Outlet(write), as_table
        self._rows: list[T] = []
        self._size = 0
        # Statistics and a dictionary of pictures would be large, slow and of no use.
        small = [name for name in schema.names if name not in large]
        self._writer = parquet.ParquetWriter(
            self._outlet,
            schema,
            use_dictionary=small,
            write_statistics=small,
            write_page_checksum=True,
        )

    def add(self, row: T, size: int) -> None:
        self._rows.append(row)
        self._size += size
        if self._size >= _GROUP_BYTES or len(self._rows) >= _MOST_GROUP_ROWS:
            self._write_group()

    def finish(self) -> None:
        if self._rows:
            self._write_group()
        self._writer.close()
        self._outlet.pass_on()

    def _write_group(self) -> None:
        try:
            self._writer.write_table(self._as_table(self._rows))
        except (pa.ArrowException, UnicodeError) as error:
            raise SampleError(f"cannot be written as Parquet ({error})") from None
        self._rows, self._size = [], 0
        self._outlet.pass_on()
