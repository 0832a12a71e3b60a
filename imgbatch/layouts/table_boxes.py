"""Judge the boxes of tables whose images are files, as those of Parquet are judged."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from imgbatch.labels.coordinates import find_coordinates
from imgbatch.labels.json_text import Json
from imgbatch.labels.row_boxes import Boxes
from imgbatch.layouts.box_columns import FIRST_BYTES, FIRST_ROWS, Sized, find_boxes, size_of
from imgbatch.layouts.dataset import Dataset
from imgbatch.samples.naming import split_of

Rows = Iterable[tuple[str, Json]]  # each with its image


def boxes_of_tables(dataset: Dataset, tables: Mapping[str, Rows]) -> dict[str, tuple[Boxes, ...]]:
    """The splits of one dataset are judged together, since one may have too few boxes to tell."""
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in tables:
        alike[tuple(folder for folder in name.split("/") if not split_of(folder))].append(name)
    found: dict[str, tuple[Boxes, ...]] = {}
    for names in alike.values():
        sized = [row for name in names for row in _sized(dataset, tables[name])]
        found |= dict.fromkeys(names, find_boxes(sized, dataset.settings.as_is))
    return found


def described(table: str, boxes: tuple[Boxes, ...]) -> str:
    return f"{table} with {', '.join(map(str, boxes))}" if boxes else table


def _sized(dataset: Dataset, rows: Rows) -> Sized:
    """The first that have coordinates, since a table may start with its backgrounds."""
    placed = (each for each in rows if any(find_coordinates(each[1], dataset.settings.as_is)))
    first = list(itertools.islice(placed, FIRST_ROWS))
    entries, total = [], 0
    for image in dict.fromkeys(image for image, _ in first):
        if total < FIRST_BYTES:
            entries.append(dataset.images[image])
            total += entries[-1].size
    read = dataset.stores[0].each(dataset.guess_at, entries)
    sizes = {e.name: size_of(data, dataset.settings) for e, data in zip(entries, read, strict=True)}
    return [(row, size) for image, row in first if (size := sizes.get(image))]
