"""The other columns of a row that holds an image."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_captions import true_statements
from imgbatch.labels.json_text import Json, load
from imgbatch.labels.output import Output
from imgbatch.labels.row_boxes import Boxes, move_boxes

Name = tuple[str, str]  # of a picture's outputs: what comes before their tag, and after it


class TableEntry(NamedTuple):
    """Where an unpacked row goes."""

    document: str
    number: int  # in its file
    files: Mapping[str, Name | list[Name] | None]  # by column; from the document's folder


class RowFacts(NamedTuple):
    boxes: tuple[Boxes, ...] = ()
    entry: TableEntry | None = None
    original: Any = None  # for the sink, which writes the columns that do not change


def move_row(data: bytes, output: Output, facts: RowFacts) -> bytes | Json:
    """The very same bytes if nothing has to change; or else, unpacked, an entry for its table."""
    row, as_is = load(data), output.settings.as_is
    changes = true_statements(row, output)
    for boxes in facts.boxes:
        changes |= move_boxes(row, boxes, output.mover(), as_is)
    if not output.settings.images_only:
        moved = {column for boxes in facts.boxes for column in boxes.columns}
        refuse_coordinates(row, output.mover(), as_is, moved)
    key = row.get("key")  # img2dataset's
    if output.tag and isinstance(key, str) and f"{key}{output.tag}." in output.image_name:
        changes["key"] = key + output.tag
    if entry := facts.entry:
        names = {column: _tagged(name, output.tag) for column, name in entry.files.items()}
        others = {column: value for column, value in (row | changes).items() if column not in names}
        return {"document": entry.document, "number": entry.number, "names": names, "row": others}
    return json.dumps(row | changes).encode() if changes else data


def _tagged(name: Name | list[Name] | None, tag: str) -> object:
    if isinstance(name, list):
        return [_tagged(each, tag) for each in name]
    return name and name[0] + tag + name[1]
