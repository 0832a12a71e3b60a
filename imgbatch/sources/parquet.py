"""Parquet files whose rows hold pictures, read as streams."""

import contextlib
import dataclasses
import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import pyarrow as pa

from imgbatch.errors import SampleError
from imgbatch.layouts.card import take_card
from imgbatch.layouts.columns import Columns, features_of, find_columns
from imgbatch.layouts.copies import AsIs, Copies
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.rows import METADATA, Destination, key_of, name_of_row, samples_of
from imgbatch.options.settings import LABEL_OPTIONS, Settings
from imgbatch.request import digest
from imgbatch.samples.document import Document, Results
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Outcome, Sample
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


@dataclasses.dataclass
class _File:
    """A worker can be sent this, and read the file for itself."""

    span: Span
    settings: Settings
    error: str | None = None
    rows: int = 0
    columns: Columns = Columns(None, ())  # noqa: RUF009
    destination: Destination = Destination("rows")  # noqa: RUF009

    def __iter__(self) -> Iterator[Sample]:
        name, error = self.span.name, self.error
        try:
            if not error:
                batches = read_batches(self.span)
                yield from samples_of(batches, name, self.columns, self.destination, self.settings)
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
        form: Literal["rows", "members", "files"],
        steps: tuple[Step, ...],
        settings: Settings,
    ) -> None:
        """Has no containers if none of the `entries` holds pictures."""
        files = list(listing.store.each(functools.partial(_opened, listing, settings), entries))
        _find_columns(files, settings)
        chosen = [
            (e, f) for e, f in zip(entries, files, strict=True) if f.error or f.columns.pictures
        ]
        files = [file for _, file in chosen]
        documents = _direct(files, form) if form != "rows" else []
        containers = [
            Container(
                name=entry.name,
                size=entry.size,
                stamp=(entry.size, entry.version),
                samples=file,
                reading=f"+{digest([file.columns[1:], file.destination])}",
                columns=file.columns,
            )
            for entry, file in chosen
        ]
        super().__init__(listing, containers, settings)
        self.rows = sum(file.rows for file in files)
        names = {entry.name for entry, _ in chosen}
        loose = [entry for entry in listing.entries if entry.name not in names]
        dataset = Dataset(listing._replace(entries=loose, around=()), steps, settings)
        AsIs(dataset).take_named()
        if not settings.images_only:
            take_card(dataset, keeps_columns=form == "rows", keeps_names=not settings.shard_size)
            Copies(dataset).recognise()
        made = {document.address for document in documents}
        self.documents = documents + [d for d in dataset.documents if d.address not in made]
        summaries = dict.fromkeys(file.columns.summary() for file in files if not file.error)
        title = f"Parquet: {counted(len(files), 'file')} with {'; '.join(summaries)}"
        self.survey.recognised = [title] * bool(summaries) + dataset.summary()
        self.survey.left_behind = [*dataset.images, *dataset.others]
        if not settings.given("include", "exclude", "files_from", "shard"):
            self.survey.total = self.rows


def _opened(listing: Listing, settings: Settings, entry: Entry) -> _File:
    file = _File(Span(listing.store, entry.name, 0, entry.size), settings)
    try:
        if entry.error:
            raise SampleError("does not exist" if entry.error == MISSING else entry.error)
        schema, file.rows = read_footer(file.span)
        file.columns = Columns(schema, ())
    except SampleError as error:
        file.error = str(error)
    return file


def _find_columns(files: Sequence[_File], settings: Settings) -> None:
    """Files with one schema are judged together, since a test split may have no labels."""
    alike: dict[str, list[_File]] = defaultdict(list)
    for file in files:
        if not file.error:
            alike[file.columns.schema.remove_metadata().to_string()].append(file)
    for group in alike.values():
        span, schema = group[0].span, group[0].columns.schema
        first_rows = functools.partial(_first_rows, group)
        columns = find_columns(schema, first_rows, span.store.describe(span.name), settings)
        for file in group:
            file.columns = columns._replace(schema=file.columns.schema)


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


def _direct(files: Sequence[_File], form: Literal["members", "files"]) -> list[Document]:
    """Say where the rows of each file go. Gives the documents that go with them."""
    all_series, documents = _by_series(files), []
    shared = _shared_folders(all_series)
    for series, members in all_series.items():
        own = series.removeprefix(shared).rstrip("-/")
        folder = f"{own}/" if own and len(all_series) > 1 else ""
        are_apart = len(members) == 1 or _have_distinct_names(members)
        for number, file in enumerate(members):
            subfolder = "" if are_apart else f"{number:05}/"
            unnamed = f"{number:05}_" if len(members) > 1 else ""
            file.destination = Destination(form, folder, subfolder, unnamed)
        if form == "files":
            table = functools.partial(_table, folder + METADATA)
            documents.append(Document((0, folder + METADATA), table))
    return documents + _class_lists(files)


def _shared_folders(all_series: Iterable[str]) -> str:
    """Such as data/."""
    levels = zip(*(series.rstrip("/").split("/")[:-1] for series in all_series), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, levels)
    return "".join(f"{names[0]}/" for names in shared)


def _have_distinct_names(files: Sequence[_File]) -> bool:
    """Between the files. Only the columns that name the rows are read."""
    if sum(file.rows for file in files) > _MOST_NAMES_COMPARED:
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


def _table(name: str, results: Results) -> Iterator[bytes]:
    def file_of(outcome: Outcome) -> str | None:
        return outcome.records[0].tar

    own = (o for o in results.outcomes() if o.entries and o.entries[0]["document"] == name)
    for _, outcomes in itertools.groupby(own, file_of):
        lines = ((outcome.entries[0]["number"], _lines(outcome, name)) for outcome in outcomes)
        yield from (line for _, line in sorted(lines))


def _lines(outcome: Outcome, table: str) -> bytes:
    """A class map may have got another extension than its entry foresaw."""
    outputs = (
        r.output.removeprefix(table.removesuffix(METADATA)) for r in outcome.records if r.output
    )
    by_stem = {split_extension(output)[0]: output for output in outputs}

    def true(name: Any) -> Any:
        if isinstance(name, list):
            return list(map(true, name))
        return name and by_stem.get(split_extension(name)[0], name)

    rows = ({c: true(name) for c, name in e["names"].items()} | e["row"] for e in outcome.entries)
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _class_lists(files: Sequence[_File]) -> list[Document]:
    """Outside Parquet, only these say what the numbers of a ClassLabel mean."""
    lists: dict[str, bytes] = {}
    for file in files:
        for column, feature in features_of(file.columns.schema).items():
            names = feature.get("names") if isinstance(feature, dict) else None
            if isinstance(names, list) and column.isidentifier():
                text = "".join(f"{name}\n" for name in names).encode(errors="backslashreplace")
                lists.setdefault(f"{column}.names", text)
    return [
        Document((0, name), functools.partial(lambda text, results: [text], text))
        for name, text in lists.items()
    ]
