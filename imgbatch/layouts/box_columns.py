"""Find the boxes among a table's columns, where their convention is certain."""

import re
from collections.abc import Iterator, Sequence

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json, as_number
from imgbatch.labels.row_boxes import Boxes, Convention, corners_of
from imgbatch.plan.geometry import Size
from imgbatch.samples.naming import matches

Sized = Sequence[tuple[Json, Size]]  # rows, with the sizes of their upright images
_Seen = list[tuple[list[float], object, Size]]  # each box's numbers, area and image

_BOX = re.compile(r"(.*_)?(b?box(es)?|xyxy|xywh)(_.*)?", re.IGNORECASE).fullmatch
_CORNERS = ("xmin ymin xmax ymax", "x_min y_min x_max y_max", "x1 y1 x2 y2")
_OF_OBJECTS = re.compile(r"label|class|categor|score|area|ids?$|crowd", re.IGNORECASE).search
_CONVENTIONS: tuple[Convention, ...] = ("xywh", "xyxy", "cxcywh")
_FEW, _MANY = 0.03, 0.1  # shares of boxes that do not fit their image
_LEAST_BOXES = 10


def may_hold_boxes(description: str) -> bool:
    """By a text that has all the names in a schema."""
    return bool(re.search("box|xyxy|xywh|x_?min|x1", description, re.IGNORECASE))


def find_boxes(rows: Sized, as_is: tuple[str, ...]) -> tuple[Boxes, ...]:
    found = []
    for holder in [None, *(rows[0][0] if rows else ())]:
        held = [value for row, _ in rows if (value := row[holder] if holder else row)]
        for candidate in _candidates(holder, held):
            names = (holder or "", *candidate.keys, f"{holder}.{candidate.keys[0]}")
            if not any(matches(name, as_is) for name in names):
                found.append(_judged(candidate, rows))
    certain = [boxes for boxes in found if boxes]
    # Of two kinds of box that share their lists, either might drop an object that the other keeps.
    shared = [column for boxes in certain for column in (*boxes.columns, *boxes.parallel)]
    return tuple(certain) if len(set(shared)) == len(shared) else ()


def _candidates(holder: str | None, held: list[Json | list[Json]]) -> Iterator[Boxes]:
    structs = [each for value in held for each in (value if isinstance(value, list) else [value])]
    if not (structs := [each for each in structs if isinstance(each, dict)]):
        return
    spelled = {name.lower(): name for name in structs[0]}
    corners = (words.split() for words in _CORNERS if spelled.keys() >= {*words.split()})
    fours = [tuple(map(spelled.__getitem__, words)) for words in corners]
    for keys in [*((name,) for name in structs[0] if _BOX(name)), *fours]:
        value = next((each[keys[0]] for each in structs if each[keys[0]]), None)
        is_many = isinstance(value, list) and (len(keys) == 4 or isinstance(value[0], list))
        if is_many and isinstance(held[0], dict):
            boxed = [each for each in structs if each[keys[0]] is not None]
            counts = [len(each[keys[0]]) for each in boxed]
            yield Boxes(holder, keys, lists=_lists_of(boxed, counts) if holder else keys)
        elif value is not None and not is_many:
            yield Boxes(holder, keys)


def _lists_of(structs: Sequence[Json], counts: Sequence[int]) -> tuple[str, ...]:
    """Those that have so many items in each struct in which they are not null."""

    def is_aligned(name: str) -> bool:
        pairs = zip((each[name] for each in structs), counts, strict=True)
        fits = [isinstance(v, list) and len(v) == count for v, count in pairs if v is not None]
        return bool(fits) and all(fits)

    return tuple(filter(is_aligned, structs[0]))


def _judged(boxes: Boxes, rows: Sized) -> Boxes | None:
    try:
        objects = [(row, each, size) for row, size in rows if (each := boxes.objects(row))]
        fours = [(boxes.numbers_of(o), o.get("area"), s) for _, each, s in objects for o in each]
        seen = [(list(four), area, size) for four, area, size in fours if four]
    except SampleError, TypeError:
        return None
    if not seen or any(len(four) != 4 or None in map(as_number, four) for four, _, _ in seen):
        return None
    if any(isinstance(number, str) for number in seen[0][0]):
        return None
    counts = [len(each) for _, each, _ in objects]
    alike = _lists_of([row for row, _, _ in objects], counts)
    parallel = tuple(name for name in alike if name not in boxes.columns)
    if len(set(counts)) == 1 and not all(map(_OF_OBJECTS, parallel)):
        return None  # the lengths may agree by chance
    convention = _convention(boxes, seen)
    return boxes._replace(convention=convention, parallel=parallel) if convention else None


def _convention(boxes: Boxes, seen: _Seen) -> Convention | None:
    if max(max(four) for four, _, _ in seen) <= 2:
        return None  # fractions of the picture
    misfits = {each: _share_of_misfits(seen, each) for each in _CONVENTIONS}
    said = [each for each in _CONVENTIONS[:2] if _agrees_with_areas(seen, each)]
    if len(boxes.keys) == 4 or "xyxy" in boxes.keys[0].lower():
        said = ["xyxy"]
    if len(said) == 1:
        return said[0] if misfits[said[0]] < _MANY else None
    best, *others = sorted(misfits, key=misfits.__getitem__)
    y_first = [([four[1], four[0], four[3], four[2]], area, size) for four, area, size in seen]
    rivals = [*map(misfits.__getitem__, others), _share_of_misfits(y_first, best)]
    is_alone = len(seen) >= _LEAST_BOXES and misfits[best] <= _FEW and min(rivals) >= _MANY
    return best if is_alone and _reach_across(seen, best) else None


def _share_of_misfits(seen: _Seen, convention: Convention) -> float:
    def fits(four: list[float], size: Size) -> bool:
        left, top, right, bottom = corners_of(four, convention)
        slack = 1 + max(size[:2]) / 50
        across = -slack <= left <= right <= size.width + slack
        return across and -slack <= top <= bottom <= size.height + slack

    return sum(not fits(four, size) for four, _, size in seen) / len(seen)


def _agrees_with_areas(seen: _Seen, convention: Convention) -> bool:
    def agrees(four: list[float], area: object) -> bool:
        left, top, right, bottom = corners_of(four, convention)
        stated = as_number(area)
        return bool(stated and abs((right - left) * (bottom - top) - stated) <= 1 + stated / 100)

    return sum(agrees(four, area) for four, area, _ in seen) >= (1 - _MANY) * len(seen)


def _reach_across(seen: _Seen, convention: Convention) -> bool:
    """Hundredths or thousandths of a large picture would fit inside it too."""
    ends = ((corners_of(four, convention)[2:], size) for four, _, size in seen)
    return any(
        max(right / size.width, bottom / size.height) > 0.9 for (right, bottom), size in ends
    )
