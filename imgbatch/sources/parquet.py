"""Parquet files whose rows hold pictures, read as streams."""

import contextlib
import dataclasses
import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from imgbatch.errors import SampleError
from imgbatch.layouts.card import take_card
from imgbatch.layouts.columns import Columns, class_names, features_of, find_columns
from imgbatch.layouts.copies import AsIs, Copies
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.rows import Destination, Form, Rows, key_of, name_of_row
from imgbatch.layouts.unpacked_table import METADATA, make_table
from imgbatch.options.drop_rules import UNLABELLED, no_labels
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.request import digest
from imgbatch.samples.document import Document
from imgbatch.samples.sample import Part, Sample
from imgbatch.samples.series import series_of
from imgbatch.sources.base import Container
from imgbatch.sources.shards import Shards
from imgbatch.steps.base import Step
from imgbatch.storage.lists import MISSING
from imgbatch.storage.parquet import read_batches, read_footer
from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry
from imgbatch.wording import counted

_FIRST_ROWS, _FIRST_BYTES = 256, 32 << 20  # of each split, to tell what its columns are
_MOST_NAMES_COMPARED = 2_000_000
_NUMBER = re.compile(r"\d+")


@dataclasses.dataclass
class _File:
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


class Parquets(Shards):
    refuses, occasion = (*LABEL_OPTIONS, "sidecars"), "when IN is Parquet"
    kind = "parquet"

    def __init__(
        self,
        listing: Listing,
        entries: list[Entry],
        form: Form,
        steps: tuple[Step, ...],
        settings: Settings,
    ) -> None:
        """Has no containers if none of the `entries` holds pictures."""
        files = list(listing.store.each(functools.partial(_opened, listing, settings), entries))
        _find_columns(files, Dataset(listing._replace(entries=[]), steps, settings))
        files = [file for file in files if file.error or file.columns.pictures]
        if UNLABELLED in settings.drop and files and not any(f.columns.has_labels for f in files):
            raise no_labels(listing.store.location)
        by_name = {file.span.name: file for file in files}
        loose = [entry for entry in listing.entries if entry.name not in by_name]
        dataset = Dataset(listing._replace(entries=loose, around=()), steps, settings)
        tables = _direct(files, form)
        for file in files if dataset.crops_objects else ():
            file.rows.classes = file.columns.classes()
        containers = [_container(e, by_name[e.name]) for e in entries if e.name in by_name]
        super().__init__(listing, containers, settings)
        self.row_count = sum(file.count for file in files)
        AsIs(dataset).take_named()
        if not settings.images_only:
            take_card(dataset, keeps_columns=form == "rows", keeps_names=not settings.shard_size)
            Copies(dataset).recognise()
        own = [] if form == "rows" or dataset.crops_objects else tables + _class_lists(files)
        taken = {document.address for document in own}
        self.documents = own + [each for each in dataset.documents if each.address not in taken]
        if found := dict.fromkeys(file.columns.summary() for file in files if not file.error):
            self.survey.recognised = [
                f"Parquet: {counted(len(files), 'file')} with {'; '.join(found)}"
            ]
        self.survey.recognised += dataset.summary()
        self.survey.left_behind = [*dataset.images, *dataset.others]
        if not settings.given("include", "exclude", "files_from", "shard"):
            self.survey.total = self.row_count
        self._classes = functools.cache(lambda name: by_name[name].columns.classes())

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        return self._classes(tar)


def _opened(listing: Listing, settings: Settings, entry: Entry) -> _File:
    span = Span(listing.store, entry.name, 0, entry.size)
    schema, count, error = (
        pa.schema([]),
        0,
        "does not exist" if entry.error == MISSING else entry.error,
    )
    try:
        if not error:
            schema, count = read_footer(span)
    except SampleError as cause:
        error = str(cause)
    return _File(
        span, Rows(entry.name, Columns(schema), Destination("rows"), settings), count, error
    )


def _container(entry: Entry, file: _File) -> Container:
    reading = f"+{digest([file.columns[1:], file.rows.to])}"
    stamp = entry.size, entry.version
    return Container(entry.name, entry.size, stamp, file, reading, columns=file.columns)


def _find_columns(files: Sequence[_File], dataset: Dataset) -> None:
    """Files with one schema are judged together, since a test split may have no labels."""
    alike: dict[str, list[_File]] = defaultdict(list)
    for file in files:
        alike[file.columns.schema.remove_metadata().to_string()].append(file)
    for group in alike.values():
        span, schema = group[0].span, group[0].columns.schema
        first_rows = functools.partial(_first_rows, group)
        columns = find_columns(schema, first_rows, span.store.describe(span.name), dataset)
        for file in group:
            file.rows.columns = columns._replace(schema=file.columns.schema)


def _first_rows(files: Sequence[_File]) -> Any:
    batches = []
    for series in _by_series(files).values():
        rows = size = 0
        for batch in _readable_batches(series):
            batches.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if rows >= _FIRST_ROWS or size >= _FIRST_BYTES:
                break
    return pa.Table.from_batches(batches, files[0].columns.schema)


def _readable_batches(files: Iterable[_File]) -> Iterator[Any]:
    for file in files:
        with contextlib.suppress(SampleError):  # which is reported when it is read again
            yield from read_batches(file.span)


def _by_series(files: Iterable[_File]) -> dict[str, list[_File]]:
    found: dict[str, list[_File]] = defaultdict(list)
    for file in files:
        found[series_of(file.span.name)].append(file)
    return found


def _direct(files: Sequence[_File], form: Form) -> list[Document]:
    """Say where the rows of each file go. Gives the tables that unpacked rows go into."""
    all_series, tables = _by_series(files), []
    shared = _shared_folders(all_series)
    for series, members in all_series.items():
        own = series.removeprefix(shared).rstrip("-/")
        folder = f"{own}/" if own and len(all_series) > 1 and form != "rows" else ""
        are_apart = form == "rows" or len(members) == 1 or _have_distinct_names(members)
        for number, file in zip(_numbers(members), members, strict=True):
            subfolder = "" if are_apart else f"{number}/"
            file.rows.to = Destination(form, folder, subfolder, number and f"{number}_")
        if form == "files":
            table = functools.partial(make_table, folder + METADATA)
            tables.append(Document((0, folder + METADATA), table))
    return tables


def _numbers(files: Sequence[_File]) -> list[str]:
    """That tell them apart. Those in their names stay the same whichever of them are IN."""
    found = [_NUMBER.search(posixpath.basename(file.span.name)) for file in files]
    numbers = [each[0] if each else "" for each in found]
    if len(files) == 1 or (all(numbers) and len(set(numbers)) == len(numbers)):
        return numbers
    return [f"{position:05}" for position in range(len(files))]


def _shared_folders(all_series: Iterable[str]) -> str:
    """Such as data/."""
    levels = zip(*(series.rstrip("/").split("/")[:-1] for series in all_series), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, levels)
    return "".join(f"{names[0]}/" for names in shared)


def _have_distinct_names(files: Sequence[_File]) -> bool:
    """Between the files. Only the columns that name the rows are read."""
    if sum(file.count for file in files) > _MOST_NAMES_COMPARED:
        return False
    readable, taken = [file for file in files if not file.error], set[int]()
    for keys in files[0].span.store.each(_keys_in, readable):
        if not taken.isdisjoint(keys):
            return False
        taken |= keys
    return True


def _keys_in(file: _File) -> set[int]:
    column, keys = file.columns.pictures[0], set[int]()
    paths = f"{column.name}{'.list.element' * column.is_list}.path"
    wanted = [paths] * column.has_paths + ["key"] * ("key" in file.columns.others)
    with contextlib.suppress(SampleError):
        for batch in read_batches(file.span, wanted) if wanted else ():
            for row in batch.to_pylist():
                value = row.get(column.name)
                first = next(iter(value), None) if isinstance(value, list) else value
                if name := name_of_row(first and first["path"], row.get("key")):
                    keys.add(hash(key_of(name)))
    return keys


def _class_lists(files: Sequence[_File]) -> list[Document]:
    """Outside Parquet, only these say what the numbers of a ClassLabel mean."""
    lists: dict[str, bytes] = {}
    for file in files:
        for column, feature in features_of(file.columns.schema).items():
            if (names := class_names(feature)) and column.isidentifier():
                text = "".join(f"{name}\n" for name in names).encode(errors="backslashreplace")
                lists.setdefault(f"{column}.names", text)
    return [
        Document((0, name), functools.partial(lambda text, results: [text], text))
        for name, text in lists.items()
    ]
