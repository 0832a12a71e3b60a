"""A dataset in Parquet files."""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.coordinates import TO_SETTLE_BOXES
from imgbatch.layouts.box_columns import FIRST_BYTES, FIRST_ROWS
from imgbatch.layouts.card import take_card
from imgbatch.layouts.columns import class_names, features_of, find_columns
from imgbatch.layouts.copies import AsIs, Copies
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.rows import Form
from imgbatch.options.drop_rules import UNLABELLED, no_labels
from imgbatch.options.settings import LABEL_OPTIONS, SUBSET_OPTIONS, Settings
from imgbatch.request import digest
from imgbatch.samples.document import Document
from imgbatch.samples.sample import Part
from imgbatch.sources.base import Container
from imgbatch.sources.row_destinations import direct_rows
from imgbatch.sources.row_file import RowFile, by_series, open_file
from imgbatch.sources.shards import Shards
from imgbatch.steps.base import Step
from imgbatch.storage.parquet import read_batches
from imgbatch.storage.store import Entry
from imgbatch.wording import counted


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
        files = list(
            listing.store.each(functools.partial(open_file, listing.store, settings), entries)
        )
        _find_columns(files, Dataset(listing._replace(entries=[]), steps, settings))
        files = [file for file in files if file.error or file.columns.pictures]
        if UNLABELLED in settings.drop and files and not any(f.columns.has_labels for f in files):
            raise no_labels(listing.store.location)
        by_name = {file.span.name: file for file in files}
        loose = [entry for entry in listing.entries if entry.name not in by_name]
        dataset = Dataset(listing._replace(entries=loose, around=()), steps, settings)
        tables = direct_rows(files, form)
        if files and dataset.crops_objects:
            _prepare_crops(files)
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
        if not settings.given(*SUBSET_OPTIONS, "shard"):
            self.survey.total = self.row_count
        self._classes = functools.cache(lambda name: by_name[name].columns.classes())

    def class_names(self, tar: str | None, label: Part) -> Mapping[str, str]:
        return self._classes(tar)


def _container(entry: Entry, file: RowFile) -> Container:
    reading = f"+{digest([file.columns[1:], file.rows.to])}"
    stamp = entry.size, entry.version
    return Container(entry.name, entry.size, stamp, file, reading, columns=file.columns)


def _find_columns(files: Sequence[RowFile], dataset: Dataset) -> None:
    """Files with one schema are judged together, since a test split may have no labels."""
    alike: dict[str, list[RowFile]] = defaultdict(list)
    for file in files:
        alike[file.columns.schema.remove_metadata().to_string()].append(file)
    for group in alike.values():
        span, schema = group[0].span, group[0].columns.schema
        first_rows = functools.partial(_first_rows, group)
        columns = find_columns(schema, first_rows, span.store.describe(span.name), dataset)
        for file in group:
            file.rows.columns = columns._replace(schema=file.columns.schema)


def _first_rows(files: Sequence[RowFile]) -> Any:
    batches = []
    for series in by_series(files).values():
        rows = size = 0
        for batch in _readable_batches(series):
            batches.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if rows >= FIRST_ROWS or size >= FIRST_BYTES:
                break
    return pa.Table.from_batches(batches, files[0].columns.schema)


def _readable_batches(files: Iterable[RowFile]) -> Iterator[Any]:
    for file in files:
        with contextlib.suppress(SampleError):  # which is reported when it is read again
            yield from read_batches(file.span)


def _prepare_crops(files: Sequence[RowFile]) -> None:
    for file in files:
        file.rows.classes = file.columns.classes()
    firsts = (itertools.islice(series[0], FIRST_ROWS) for series in by_series(files).values())
    parts = (part for sample in itertools.chain(*firsts) for part in sample.parts)
    if not any(part.role == "row" and (part.about.boxes or part.about.texts) for part in parts):
        cause = f"found no objects to crop in '{files[0].span.store.describe(files[0].span.name)}'"
        raise UsageError(cause, f"if it has boxes, {TO_SETTLE_BOXES}")


def _class_lists(files: Sequence[RowFile]) -> list[Document]:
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
