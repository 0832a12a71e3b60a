"""The other columns of a row that holds an image."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_captions import move_json, true_statements
from imgbatch.labels.json_text import Json, load
from imgbatch.labels.output import Output
from imgbatch.labels.row_boxes import Boxes, move_boxes
from imgbatch.labels.yolo import Dialect, move_yolo

Name = tuple[str, str]  # of a picture's outputs: what comes before their tag, and after it
TextKind = Literal["yolo", "voc", "json"]


class TableEntry(NamedTuple):
    """Where an unpacked row goes."""

    document: str
    number: int  # in its file
    files: Mapping[str, Name | list[Name] | None]  # by column; from the document's folder


class RowFacts(NamedTuple):
    boxes: tuple[Boxes, ...] = ()
    texts: tuple[tuple[str, TextKind], ...] = ()  # columns that hold a whole label file
    dialect: Dialect | None = None
    picture_lists: Mapping[str, int] = {}  # their lengths; an item may belong to each box
    entry: TableEntry | None = None
    gives_changes: bool = False  # alone, since the sink has the rest
    original: Any = None  # that rest


def move_row(data: bytes, output: Output, facts: RowFacts) -> bytes | Json:
    """A file or, unpacked, an entry for its table."""
    row = load(data)
    changes = _changes(row, output, facts)
    if facts.gives_changes:
        return json.dumps(changes).encode()
    if entry := facts.entry:
        names = {column: _tagged(name, output.tag) for column, name in entry.files.items()}
        others = {column: value for column, value in (row | changes).items() if column not in names}
        return {"document": entry.document, "number": entry.number, "names": names, "row": others}
    return json.dumps(row | changes).encode() if changes else data


def _changes(row: Json, output: Output, facts: RowFacts) -> Json:
    as_is = output.settings.as_is
    changes = true_statements(row, output)
    for boxes in facts.boxes:
        changes |= move_boxes(row, boxes, output.mover(), as_is, facts.picture_lists)
    for column, kind in facts.texts:
        changes[column] = _moved_text(row[column].encode(), kind, output, facts).decode()
    if not output.settings.images_only:
        moved = {column for boxes in facts.boxes for column in boxes.columns}
        known = moved.union(dict(facts.texts))
        refuse_coordinates(row, output.mover(), as_is, known, in_row=True)
    key = row.get("key")  # img2dataset's
    if output.tag and isinstance(key, str) and f"{key}{output.tag}." in output.image_name:
        changes["key"] = key + output.tag
    return changes


def _moved_text(text: bytes, kind: TextKind, output: Output, facts: RowFacts) -> bytes:
    match kind:
        case "yolo":
            return move_yolo(text, output, facts.dialect or Dialect())
        case "voc":
            from imgbatch.labels.voc import move_voc

            return move_voc(text, output)
    return move_json(text, output)


def _tagged(name: Name | list[Name] | None, tag: str) -> object:
    if isinstance(name, list):
        return [_tagged(each, tag) for each in name]
    return name and name[0] + tag + name[1]
