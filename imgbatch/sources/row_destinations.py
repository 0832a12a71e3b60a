"""Into which folders the rows of each Parquet file go, so that no two names meet."""

import contextlib
import functools
import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence

from imgbatch.errors import SampleError
from imgbatch.layouts.rows import Destination, Form, key_of, name_of_row
from imgbatch.layouts.unpacked_table import METADATA, make_table
from imgbatch.samples.document import Document
from imgbatch.sources.row_file import RowFile, by_series
from imgbatch.storage.parquet import read_batches

_MOST_NAMES_COMPARED = 2_000_000
_NUMBER = re.compile(r"\d+")


def direct_rows(files: Sequence[RowFile], form: Form) -> list[Document]:
    """Say where the rows of each file go. Gives the tables that unpacked rows go into."""
    all_series, tables = by_series(files), []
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


def _numbers(files: Sequence[RowFile]) -> list[str]:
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


def _have_distinct_names(files: Sequence[RowFile]) -> bool:
    """Between the files. Only the columns that name the rows are read."""
    if sum(file.count for file in files) > _MOST_NAMES_COMPARED:
        return False
    readable, taken = [file for file in files if not file.error], set[int]()
    for keys in files[0].span.store.each(_keys_in, readable):
        if not taken.isdisjoint(keys):
            return False
        taken |= keys
    return True


def _keys_in(file: RowFile) -> set[int]:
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
