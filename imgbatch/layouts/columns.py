"""What the columns of a Parquet file are: pictures, masks, boxes, or other values."""

import base64
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from imgbatch.codecs.signatures import format_of_content
from imgbatch.errors import UsageError
from imgbatch.labels.coordinates import find_coordinates
from imgbatch.labels.json_text import Json
from imgbatch.labels.row_boxes import Boxes, names_class
from imgbatch.layouts import words
from imgbatch.layouts.box_columns import find_boxes, may_hold_boxes, size_of
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.yolo import dialect_from
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import Size
from imgbatch.samples.naming import matches

YOLO_COLUMN = "yolo"
_IMG2DATASET = ("jpg", "png", "webp")


class Cell(NamedTuple):
    """One picture of a row."""

    data: bytes | None
    path: str | None


class PictureColumn(NamedTuple):
    name: str
    is_list: bool
    has_paths: bool  # as the Image of `datasets` has; otherwise it is plain bytes
    holds_masks: bool = False

    def cells(self, value: Any) -> list[Cell]:
        """A list that is null has one empty cell."""
        items = value if self.is_list and value is not None else (value,)
        if self.has_paths:
            return [Cell(each["bytes"], each["path"]) if each else _EMPTY for each in items]
        return [Cell(each, None) for each in items]

    def value(self, cells: Sequence[Cell]) -> Any:
        items = [
            {"bytes": data, "path": path} if self.has_paths and data is not None else data
            for data, path in cells
        ]
        if not self.is_list:
            return items[0]
        return None if items == [None] else items


_EMPTY = Cell(None, None)


class Columns(NamedTuple):
    schema: Any
    pictures: tuple[PictureColumn, ...] = ()  # masks come last
    boxes: tuple[Boxes, ...] = ()
    fields: tuple[str, ...] = ()  # the others, of those that may be untrue once a picture moves
    dialect: Any = None  # of a column of YOLO labels

    @property
    def others(self) -> list[str]:
        pictures = {column.name for column in self.pictures}
        return [name for name in self.schema.names if name not in pictures]

    @property
    def has_labels(self) -> bool:
        return bool(self.boxes or self.dialect or any(each.holds_masks for each in self.pictures))

    def classes(self) -> dict[str, str]:
        """The names of the boxes' classes, by their numbers."""
        features = features_of(self.schema)
        holders = [features.get(each.holder) for each in self.boxes if each.holder]
        names = class_names([*holders, *(v for name, v in features.items() if names_class(name))])
        return {str(number): name for number, name in enumerate(names)}

    def summary(self) -> str:
        named = [f"{c.name} (masks)" if c.holds_masks else c.name for c in self.pictures]
        return ", ".join([*named, *map(str, self.boxes)])


def features_of(schema: Any) -> Json:
    """As `datasets` describes the columns."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except TypeError, LookupError, ValueError, RecursionError:
        return {}


def find_columns(
    schema: Any, first_rows: Callable[[], Any], shown: str, dataset: Dataset
) -> Columns:
    """`first_rows` gives a table, and is called only if the schema does not tell."""
    settings = dataset.settings
    first_rows, features, pictures = functools.cache(first_rows), features_of(schema), []
    for field in schema:
        if matches(field.name, settings.as_is):
            continue
        is_declared = '"_type": "Image"' in json.dumps(features.get(field.name))
        if column := _picture_column(field):
            if is_declared or field.name in _IMG2DATASET or _holds_pictures(column, first_rows()):
                pictures.append(column)
        elif is_declared:
            raise UsageError(
                f"{shown}: the column {field.name} holds images among other values",
                f"give them a column of their own, or copy it with --as-is {field.name}",
            )
    if pictures and len(set(schema.names)) < len(schema.names):
        raise UsageError(f"'{shown}' has two columns of one name", "rename one")
    if not pictures:
        return Columns(schema)
    columns = Columns(schema, _with_masks_last(pictures, first_rows, dataset))
    unnamed = [name for name in columns.others if not matches(name, settings.as_is)]
    fields = _changeable([schema.field(name) for name in unnamed])
    boxes: tuple[Boxes, ...] = ()
    if not settings.images_only and may_hold_boxes(str(pa.schema(map(schema.field, fields)))):
        boxes = find_boxes(_sized_rows(columns, first_rows(), settings), settings.as_is)
    fields += [name for each in boxes for name in (*each.columns, *each.parallel)]
    dialect = _dialect(columns, first_rows, settings)
    return columns._replace(boxes=boxes, fields=tuple(dict.fromkeys(fields)), dialect=dialect)


def plain_rows(table: Any) -> list[Json]:
    """For `as_json`. Python has no value for a time in nanoseconds, so times become text."""
    for at, field in enumerate(table.schema):
        if pa.types.is_temporal(field.type):
            table = table.set_column(at, field.name, table.column(at).cast(pa.string()))
    rows: list[Json] = table.to_pylist()
    return rows


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


as_json = json.JSONEncoder(default=_as_text, check_circular=False).encode


def _picture_column(field: Any) -> PictureColumn | None:
    kind = field.type.value_type if (is_list := _is_list(field.type)) else field.type
    has_paths = pa.types.is_struct(kind) and {each.name for each in kind} == {"bytes", "path"}
    if _is_binary(kind.field("bytes").type if has_paths else kind):
        return PictureColumn(field.name, is_list, has_paths)
    return None


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_binary(kind: Any) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _firsts(column: PictureColumn, table: Any) -> list[bytes]:
    """One picture for each row; of no bytes where it has none."""
    each_row = map(column.cells, table.column(column.name).to_pylist())
    return [(cells and cells[0].data) or b"" for cells in each_row]


def _holds_pictures(column: PictureColumn, table: Any) -> bool:
    return any(format_of_content(data) not in (None, "npy") for data in _firsts(column, table))


def _with_masks_last(
    columns: list[PictureColumn], first_rows: Callable[[], Any], dataset: Dataset
) -> tuple[PictureColumn, ...]:
    suffixes = dataset.settings.mask_suffix
    named = [c for c in columns if f".{c.name}" in suffixes or words.mask_word(c.name)]
    photos = [column for column in columns if column not in named]
    if not (named and photos):
        return tuple(columns)
    judged = [
        column._replace(
            holds_masks=f".{column.name}" in suffixes
            or _are_masks(column, photos[0], first_rows(), dataset)
        )
        for column in named
    ]
    return (*photos, *sorted(judged, key=lambda column: column.holds_masks))


def _are_masks(column: PictureColumn, photos: PictureColumn, table: Any, dataset: Dataset) -> bool:
    from imgbatch.layouts.evidence import are_masks_of

    pairs = zip(_firsts(column, table), _firsts(photos, table), strict=True)
    return are_masks_of(list(filter(all, pairs)), (column.name, photos.name), dataset)


def _dialect(columns: Columns, first_rows: Callable[[], Any], settings: Settings) -> Any:
    if YOLO_COLUMN not in columns.others or settings.images_only:
        return None
    texts = first_rows().column(YOLO_COLUMN).to_pylist()
    return dialect_from(
        {}, [(YOLO_COLUMN, t.encode()) for t in texts if isinstance(t, str)], settings
    )


def class_names(feature: object) -> list[str]:
    """Of the first ClassLabel in it, at any depth."""
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        return list(map(str, feature.get("names") or ()))
    if isinstance(feature, dict):
        feature = list(feature.values())
    return next(filter(None, map(class_names, feature)), []) if isinstance(feature, list) else []


def _changeable(fields: list[Any]) -> list[str]:
    """Embeddings and bytes are long, and need not go to a worker."""

    def is_numbers(kind: Any) -> bool:
        if _is_list(kind):
            return is_numbers(kind.value_type)
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    arrays = {f.name: [2, 3, 4, 5] for f in fields if _is_list(f.type) and is_numbers(f.type)}
    places = {found.path[0] for found in find_coordinates(arrays, ())}
    readable = (f for f in fields if not (_is_binary(f.type) or pa.types.is_temporal(f.type)))
    return [f.name for f in readable if f.name in places or f.name not in arrays]


def _sized_rows(columns: Columns, table: Any, settings: Settings) -> list[tuple[Json, Size]]:
    """With only those columns that JSON carries there and back."""

    def is_plain(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return all(is_plain(field.type) for field in kind)
        if _is_list(kind):
            return is_plain(kind.value_type)
        return not (_is_binary(kind) or pa.types.is_temporal(kind) or pa.types.is_decimal(kind))

    names = [name for name in columns.others if is_plain(columns.schema.field(name).type)]
    rows, images = table.select(names).to_pylist(), _firsts(columns.pictures[0], table)
    sizes = (size_of(image, settings) for image in images)
    return [(row, size) for row, size in zip(rows, sizes, strict=True) if size]
