"""Find the boxes among a table's columns, where their convention is certain."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json, as_number
from imgbatch.labels.row_boxes import Boxes, Convention, corners_of, is_area_of
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import Size
from imgbatch.samples.naming import matches

Sized = Sequence[tuple[Json, Size]]  # rows, with the sizes of their upright images
_Seen = list[tuple[list[float], object, Size]]  # each box's numbers, area and image

FIRST_ROWS, FIRST_BYTES = 256, 32 << 20  # of each split, to tell what its columns are
_BOX = re.compile(r"(.*_)?(b?box(es)?|xyxy|xywh)(_.*)?", re.IGNORECASE).fullmatch
_CORNERS = ("xmin ymin xmax ymax", "x_min y_min x_max y_max", "x1 y1 x2 y2")
_OF_OBJECTS = re.compile(r"label|class|categor|score|area|ids?$|crowd", re.IGNORECASE).search
_FOLLOW_A_BOX = ("area", "segmentation")
_CONVENTIONS: tuple[Convention, ...] = ("xywh", "xyxy", "cxcywh")
_FEW, _MANY = 0.03, 0.1  # shares of boxes that do not fit their image
_LEAST_BOXES = 10


def may_hold_boxes(description: str) -> bool:
    """By a text that has all the names in a schema."""
    return bool(re.search("box|xyxy|xywh|x_?min|x1", description, re.IGNORECASE))


def size_of(image: bytes, settings: Settings) -> Size | None:
    """Of the picture that its labels refer to. None if it is bad."""
    from imgbatch.codecs.picture import ReadOptions
    from imgbatch.codecs.reading import open_image

    try:
        header = open_image(image, ReadOptions()).header
    except SampleError:
        return None
    is_turned = header.orientation > 4 and settings.auto_orient
    is_turned &= settings.label_frame == "upright"
    return Size(*header.size[1::-1]) if is_turned else header.size


def find_boxes(rows: Sized, as_is: tuple[str, ...]) -> tuple[Boxes, ...]:
    found = []
    for holder in [None, *_names_in([row for row, _ in rows])]:
        held = [value for row, _ in rows if (value := row.get(holder) if holder else row)]
        for candidate in _candidates(holder, held, as_is):
            names = (holder or "", *candidate.keys, f"{holder}.{candidate.keys[0]}")
            if not any(matches(name, as_is) for name in names):
                found.append(_judged(candidate, rows))
    certain = [boxes for boxes in found if boxes]
    # Of two kinds of box that share their lists, either might drop an object that the other keeps.
    shared = [column for boxes in certain for column in (*boxes.columns, *boxes.parallel)]
    return tuple(certain) if len(set(shared)) == len(shared) else ()


def _names_in(structs: Sequence[Json]) -> list[str]:
    """In JSON, each may lack some."""
    return list(dict.fromkeys(name for each in structs for name in each))


def _candidates(
    holder: str | None, held: list[Json | list[Json]], as_is: tuple[str, ...]
) -> Iterator[Boxes]:
    structs = [each for value in held for each in (value if isinstance(value, list) else [value])]
    if not (structs := [each for each in structs if isinstance(each, dict)]):
        return
    names = _names_in(structs)
    spelled = {name.lower(): name for name in names}
    following = [name for name in _FOLLOW_A_BOX if name in names and not matches(name, as_is)]
    corners = (words.split() for words in _CORNERS if spelled.keys() >= {*words.split()})
    fours = [tuple(map(spelled.__getitem__, words)) for words in corners]
    for keys in [*((name,) for name in names if _BOX(name)), *fours]:
        values = [each[keys[0]] for each in structs if each.get(keys[0]) not in (None, [])]
        value = values[0] if values else None
        is_many = isinstance(value, list) and (len(keys) == 4 or isinstance(value[0], list))
        if is_many and isinstance(held[0], dict):
            boxed = [each for each in structs if isinstance(each.get(keys[0]), list)]
            lists = _lists_of(boxed, [len(each[keys[0]]) for each in boxed])
            own = (*keys, *(name for name in following if name in lists))
            yield Boxes(holder, keys, lists=lists if holder else own)
        elif value is not None and not is_many:
            yield Boxes(holder, keys, beside=() if holder else tuple(following))


def _lists_of(structs: Sequence[Json], counts: Sequence[int]) -> tuple[str, ...]:
    """Those that have so many items in each struct in which they are not null."""

    def is_aligned(name: str) -> bool:
        pairs = zip((each.get(name) for each in structs), counts, strict=True)
        fits = [isinstance(v, list) and len(v) == count for v, count in pairs if v is not None]
        # A faulty row must fail alone, and not part every other row's classes from their boxes.
        return 2 * sum(fits) > len(fits) if _OF_OBJECTS(name) else bool(fits) and all(fits)

    return tuple(filter(is_aligned, _names_in(structs)))


def _judged(boxes: Boxes, rows: Sized) -> Boxes | None:
    objects = []
    for row, size in rows:
        with contextlib.suppress(SampleError):  # which fails that row when it is moved
            objects += [(row, each, size)] if (each := boxes.objects(row)) else []
    fours = [(boxes.numbers_of(o), o.get("area"), s) for _, each, s in objects for o in each]
    seen = [(four, area, size) for four, area, size in fours if four and _is_a_box(four)]
    if 2 * len(seen) <= sum(bool(four) for four, _, _ in fours):
        return None
    counts = [len(each) for _, each, _ in objects]
    alike = _lists_of([row for row, _, _ in objects], counts)
    parallel = tuple(name for name in alike if name not in boxes.columns)
    if len(set(counts)) == 1 and not all(map(_OF_OBJECTS, parallel)):
        return None  # the lengths may agree by chance
    convention = _convention(boxes, seen)
    return boxes._replace(convention=convention, parallel=parallel) if convention else None


def _is_a_box(four: Sequence[object]) -> bool:
    return len(four) == 4 and not any(isinstance(n, str) or as_number(n) is None for n in four)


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
    agreeing = sum(is_area_of(four, convention, area) for four, area, _ in seen)
    return agreeing >= (1 - _MANY) * len(seen)


def _reach_across(seen: _Seen, convention: Convention) -> bool:
    """Hundredths or thousandths of a large picture would fit inside it too."""
    ends = ((corners_of(four, convention)[2:], size) for four, _, size in seen)
    return any(
        max(right / size.width, bottom / size.height) > 0.9 for (right, bottom), size in ends
    )
