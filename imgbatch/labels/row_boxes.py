"""Boxes in the columns of a row."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.labels.coco_shapes import move_shape
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, as_number, numbers
from imgbatch.labels.mover import Mover
from imgbatch.plan.geometry import Box

Convention = Literal["xywh", "xyxy", "cxcywh"]
names_class = re.compile(r"(categor(y|ies)|labels?|class(es)?)(_(id|name)s?)?").fullmatch


class Boxes(NamedTuple):
    """Where a row's objects are: a list of structs, a struct of lists, or one struct."""

    holder: str | None  # their column; None if their fields are columns themselves
    keys: tuple[str, ...]  # one field with four numbers, or four fields
    convention: Convention = "xyxy"
    lists: tuple[str, ...] = ()  # in the holder, with an item for each object
    parallel: tuple[str, ...] = ()  # other columns that have one
    beside: tuple[str, ...] = ()  # columns that describe a row's only box, such as its area

    def __str__(self) -> str:
        return f"{'.'.join(filter(None, (self.holder, self.keys[0])))} ({self.convention})"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.holder,) if self.holder else self.lists or (*self.keys, *self.beside)

    def objects(self, row: Json) -> list[Json]:
        """Copies of them."""
        held = row.get(self.holder) if self.holder else row
        structs = held if isinstance(held, list) else [held]
        if not all(isinstance(each, dict) for each in structs if each):
            raise SampleError(f"{self.holder} does not hold objects, as in other rows")
        if isinstance(held, list):
            return [dict(each or {}) for each in held]
        if not held or all(held.get(key) in (None, []) for key in self.keys):
            return []
        if not self.lists:
            return [dict(held) if self.holder else {c: held[c] for c in self.columns if c in held}]
        names = [name for name in self.lists if held.get(name) is not None]
        are_lists = all(isinstance(held[name], list) for name in names)
        if not are_lists or len({len(held[name]) for name in names}) > 1:
            raise SampleError(f"{', '.join(names)} are not of one length")
        items = zip(*(held[name] for name in names), strict=True)
        return [dict(zip(names, each, strict=True)) for each in items]

    def numbers_of(self, one: Json) -> list[Any] | None:
        four = one.get(self.keys[0]) if len(self.keys) == 1 else list(map(one.get, self.keys))
        listed = four if isinstance(four, list) else [four]
        return listed if any(each is not None for each in listed) else None


def corners_of(four: Sequence[float], convention: str) -> Box:
    a, b, c, d = four
    match convention:
        case "xywh":
            return a, b, a + c, b + d
        case "cxcywh":
            return a - c / 2, b - d / 2, a + c / 2, b + d / 2
    return a, b, c, d


def is_area_of(four: Sequence[float], convention: Convention, area: object) -> bool:
    stated = as_number(area)
    return bool(stated and abs(_area_of(four, convention) - stated) <= 1 + stated / 100)


def _area_of(four: Sequence[float], convention: Convention) -> float:
    left, top, right, bottom = corners_of(four, convention)
    return (right - left) * (bottom - top)


def move_boxes(
    row: Json, boxes: Boxes, mover: Mover, as_is: Sequence[str], picture_lists: Mapping[str, int]
) -> Json:
    """The columns that change. `picture_lists` has the lengths of the row's lists of pictures."""
    objects = boxes.objects(row)
    held: Any = row.get(boxes.holder) if boxes.holder else {}
    parallel = {name: row[name] for name in boxes.parallel if objects and row.get(name) is not None}
    for name, items in parallel.items():
        if not isinstance(items, list) or len(items) != len(objects):
            raise SampleError(f"{name} does not have one item for each box")
    if isinstance(held, dict):  # which may have more than its objects' fields
        refuse_coordinates(held, mover, as_is, objects[0].keys() if objects else ())
    numbered = mover.objects(enumerate(objects), lambda each: _class_of(*each, row, parallel))
    kept = [number for number, one in numbered if _move(one, boxes, mover, as_is)]
    if mover.is_still or not objects:
        return {}
    for name, length in picture_lists.items():
        if length == len(objects) > len(kept):
            raise SampleError(f"a box would leave the picture, and its item in {name} would stay")
    moved: Any
    if isinstance(held, list):
        moved = [objects[number] for number in kept]
    elif boxes.lists:
        moved = held | {name: [objects[number][name] for number in kept] for name in objects[0]}
    else:
        moved = objects[0] if kept else objects[0] | dict.fromkeys(boxes.keys)
    changes = {name: [items[number] for number in kept] for name, items in parallel.items()}
    return {**changes, **({boxes.holder: moved} if boxes.holder else moved)}


def _class_of(number: int, one: Json, row: Json, parallel: Json) -> str | None:
    beside = {name: items[number] for name, items in parallel.items()}
    scalars = {name: value for name, value in row.items() if isinstance(value, int | str)}
    fields = (*one.items(), *beside.items(), *scalars.items())
    return next((str(value) for name, value in fields if names_class(name)), None)


def _move(one: Json, boxes: Boxes, mover: Mover, as_is: Sequence[str]) -> bool:
    """Change it in place, and say whether it stays. Whole numbers stay whole, for their type."""
    shape = {"area": one["area"]} if one.get("area") else {}
    if "segmentation" not in as_is and _is_outline(one.get("segmentation")):
        shape["segmentation"] = one["segmentation"]
    refuse_coordinates(one, mover, as_is, {*boxes.keys, *shape})
    if four := boxes.numbers_of(one):
        if len(four) != 4:
            raise SampleError(f"{boxes.keys[0]} does not have four numbers")
        four = numbers(four, boxes.keys[0], 4)
        left, top, right, bottom = corners_of(four, boxes.convention)
        shape["bbox"] = [left, top, right - left, bottom - top]
    if not move_shape(shape, mover):
        return False
    if four:
        spelled = _typed_like(four, _spelled(shape.pop("bbox"), boxes.convention, four))
        # It must go on agreeing with a rounded or turned box, since it tells the convention.
        if "segmentation" not in shape and is_area_of(four, boxes.convention, one.get("area")):
            shape["area"] = _area_of(spelled, boxes.convention)
        one |= zip(boxes.keys, [spelled] if len(boxes.keys) == 1 else spelled, strict=True)
    one |= {key: _typed_like(one[key], value) for key, value in shape.items()}
    return True


def _is_outline(value: object) -> bool:
    if isinstance(value, dict):
        return "counts" in value
    return isinstance(value, list) and all(isinstance(part, list) for part in value)


def _spelled(bbox: list[float], convention: Convention, old: list[Any]) -> list[float]:
    # Rounding the corners, rather than the size, keeps the box inside the picture.
    exact = corners_of(bbox, "xywh")
    ends = _typed_like(old, list(exact))
    for low, high in ((0, 2), (1, 3)) if _is_whole(old) else ():
        if ends[low] == ends[high] and exact[low] < exact[high]:  # trainers reject an empty box
            ends[low], ends[high] = math.floor(exact[low]), math.ceil(round(exact[high], 3))
    left, top, right, bottom = ends
    match convention:
        case "xywh":
            return [left, top, right - left, bottom - top]
        case "cxcywh":
            return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    return [left, top, right, bottom]


def _typed_like(old: Any, new: Any) -> Any:
    is_whole = _is_whole(old)

    def typed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(typed, value))
        if isinstance(value, dict):
            return value
        return round(value) if is_whole else round(float(value), 3)

    return typed(new)


def _is_whole(value: object) -> bool:
    """Unlike Parquet, JSON may mix whole numbers with others."""
    return all(map(_is_whole, value)) if isinstance(value, list) else isinstance(value, int)
