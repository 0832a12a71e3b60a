"""One Parquet file whose rows hold pictures, read as a stream."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from imgbatch.errors import SampleError
from imgbatch.layouts.columns import Columns
from imgbatch.layouts.rows import Destination, Rows
from imgbatch.options.settings import Settings
from imgbatch.samples.sample import Sample
from imgbatch.samples.series import series_of
from imgbatch.storage.lists import MISSING
from imgbatch.storage.parquet import read_batches, read_footer
from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry, Store


@dataclasses.dataclass
class RowFile:
    """A worker can be sent this, and read the file for itself."""

    span: Span
    rows: Rows
    count: int = 0  # of rows
    error: str | None = None

    @property
    def columns(self) -> Columns:
        return self.rows.columns

    def __iter__(self) -> Iterator[Sample]:
        name, error = self.span.name, self.error
        try:
            if not error:
                yield from self.rows.samples(read_batches(self.span))
                return
        except (SampleError, ValueError, OverflowError) as cause:
            error = str(cause) if isinstance(cause, SampleError) else f"cannot be read: {cause}"
        yield Sample(name, (), error)


def open_file(store: Store, settings: Settings, entry: Entry) -> RowFile:
    """Its columns are not yet judged."""
    span = Span(store, entry.name, 0, entry.size)
    error = "does not exist" if entry.error == MISSING else entry.error
    schema, count = pa.schema([]), 0
    try:
        if not error:
            schema, count = read_footer(span)
    except SampleError as cause:
        error = str(cause)
    rows = Rows(entry.name, Columns(schema), Destination("rows"), settings)
    return RowFile(span, rows, count, error)


def by_series(files: Iterable[RowFile]) -> dict[str, list[RowFile]]:
    found: dict[str, list[RowFile]] = defaultdict(list)
    for file in files:
        found[series_of(file.span.name)].append(file)
    return found
