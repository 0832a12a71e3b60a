"""An imagefolder's table on its way into Parquet: each row goes with its image."""

import contextlib
import hashlib
import posixpath
import re

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.json_text import Json
from imgbatch.layouts.base import Layout
from imgbatch.layouts.card import take_card
from imgbatch.request import digest
from imgbatch.samples.sample import Part
from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry

ROW_TAIL = ".row"
_TABLE = re.compile(r"(.*/)?metadata\.(jsonl|csv|parquet)")


class TableRows(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        if not dataset.listing.into_parquet:
            return
        take_card(dataset, keeps_columns=False, keeps_names=False)
        files = dataset.with_extension(".jsonl", ".csv", ".parquet")
        if tables := [entry for entry in files if _TABLE.fullmatch(entry.name)]:
            self._take(tables)

    def _take(self, tables: list[Entry]) -> None:
        from imgbatch.labels.rows import RowFacts
        from imgbatch.layouts.columns import as_json
        from imgbatch.layouts.table_boxes import boxes_of_tables, described

        dataset, rows = self.dataset, {entry.name: self._by_image(entry) for entry in tables}
        found = boxes_of_tables(dataset, rows)
        for entry in (entry for entry in tables if rows[entry.name]):
            boxes, shown = found[entry.name], dataset.shown(entry)
            facts, reading = (RowFacts(boxes), digest(boxes).encode()) if boxes else (None, b"")
            for image, row in rows[entry.name]:
                data = as_json(row).encode()
                version = hashlib.blake2b(reading + data, digest_size=8).hexdigest()
                part = Part("row", 0, shown, len(data), version, "row", ROW_TAIL, data, facts)
                dataset.add(image, part)
            dataset.claim(entry)
            dataset.report("tables", described(entry.name, boxes))

    def _by_image(self, entry: Entry) -> list[tuple[str, Json]]:
        """Its rows, less the columns that name files."""
        from imgbatch.labels.table_files import names_files

        dataset, shown, rows = self.dataset, self.dataset.shown(entry), []
        masks = {p.name for parts in dataset.labels.values() for p in parts if p.role == "mask"}
        for row in self._rows(entry):
            values = [row.pop(column) for column in list(row) if names_files(column)]
            listed = [name for v in values for name in (v if isinstance(v, list) else [v]) if name]
            paths = [_path(entry, str(name)) for name in listed]
            if len(images := [path for path in paths if path not in masks]) > 1:
                cause = f"a row of '{shown}' names '{images[0]}' and '{images[1]}'"
                raise UsageError(cause, "only a row of one image and its masks can be packed")
            if images and images[0] in dataset.images:
                rows.append((images[0], row))
            else:
                dataset.orphans += [f"{shown}: {name}" for name in images]
        return rows

    def _rows(self, entry: Entry) -> list[Json]:
        from imgbatch.labels.table_files import CsvFile, JsonLinesFile
        from imgbatch.layouts.columns import plain_rows
        from imgbatch.storage.parquet import read_batches

        dataset, shown = self.dataset, self.dataset.shown(entry)
        if entry.name.endswith(".jsonl"):
            return list(JsonLinesFile(dataset.read(entry), shown).rows())
        if entry.name.endswith(".csv"):
            return _with_numbers(list(CsvFile(dataset.read(entry), shown).rows()))
        batches = read_batches(Span(dataset.stores[0], entry.name, 0, entry.size))
        try:
            return [row for batch in batches for row in plain_rows(batch)]
        except SampleError as error:
            raise UsageError(f"'{shown}' {error}") from None


def _path(table: Entry, listed: str) -> str:
    return posixpath.normpath(
        posixpath.join(posixpath.dirname(table.name), listed.replace("\\", "/"))
    )


def _with_numbers(rows: list[Json]) -> list[Json]:
    """In each column of a CSV file that has nothing else, and loses nothing by it, as 007 would."""
    for column in rows[0] if rows else ():
        texts = {row.get(column, "") for row in rows} - {""}
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                if texts and all(text in (str(kind(text)), f"{kind(text):g}") for text in texts):
                    for row in rows:
                        row[column] = kind(row[column]) if row.get(column) else None
                    break
    return rows
