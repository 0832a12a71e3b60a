"""The boxes in the rows of a table that name one image."""

from typing import NamedTuple

from imgbatch.labels.json_text import Json, load
from imgbatch.labels.output import Output
from imgbatch.labels.row_boxes import Boxes, move_boxes, names_class
from imgbatch.labels.statements import declared_size
from imgbatch.labels.tables import Values
from imgbatch.plan.geometry import Size
from imgbatch.request import digest


class TableBoxes(NamedTuple):
    document: str
    boxes: tuple[Boxes, ...]
    lists_objects: bool  # rather than images, so that a row goes when its box does

    @property
    def columns(self) -> set[str]:
        return {column for each in self.boxes for column in each.columns}

    def needed(self, values: Values) -> Values:
        """What a worker is sent of a row. Its digest names the row, even if others are added."""
        named = self.columns.union(("width", "height"), *(each.parallel for each in self.boxes))
        row = {c: value for c, value in values.row.items() if c in named or names_class(c)}
        return values._replace(row=row)


def move_rows(data: bytes, output: Output, table: TableBoxes) -> Json:
    """An entry for the table, with the changes to each row that stays."""
    rows, as_is = list(map(Values._make, load(data))), output.settings.as_is
    size = _stated_size(rows[0].row, as_is) if table.lists_objects else None
    movers = [output.mover(size) for _ in table.boxes]
    staying = {}
    for values in rows:
        changes: Json = {}
        for boxes, mover in zip(table.boxes, movers, strict=True):
            changes |= move_boxes(values.row, boxes, mover, as_is, values.picture_lists)
        is_gone = changes and not any(each.objects(values.row | changes) for each in table.boxes)
        if not (is_gone and table.lists_objects):
            staying[digest(values)] = changes
    return {"document": table.document, "output": output.image_name, "rows": staying}


def _stated_size(row: Json, as_is: tuple[str, ...]) -> Size | None:
    return None if "width" in as_is else declared_size(row.get("width"), row.get("height"))
