"""No coordinate stays in the old frame: find those in the fields that nothing moves."""

import fnmatch
import functools
import re
import shlex
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import as_number
from imgbatch.labels.mover import Mover
from imgbatch.labels.sides import CAMEL_JOINT

# Each of these is matched against whole words of a name.
_BOX = re.compile(r".*box(es)?|rect(angle)?s?|rois?|[oh]bbs?|bounds|xyxyn?|xywhn?|ltrb|tlbr")
_POINTS = re.compile(
    r".*(points?|kpts?|polygons?|landmarks?)|kps|pts|joints|polys?|polylines?|quads?|contours?"
    r"|outlines?|vertices|corners|cent(er|re|roid)s?|coord(inate)?s?|segmentations?|xy"
)
_EVERYDAY = re.compile(
    r"(mail|in|out|sand|tool|drop|letter|gear|juke|x)box(es)?|(check|end|view|break|data|set)points?"
)
_ABOUT_SHAPES = re.compile(  # after a shape's word, as in box_scores
    r"counts?|ids?|idx|ind(ex|ices)|scores?|conf(idence)?s?|probs?|weights?|labels?|class(es)?"
    r"|categor(y|ies)|types?|areas?|colou?rs?|embeddings?|feat(ure)?s?|valid|visibility|sigmas?"
)
_ELSEWHERE = re.compile(r"exif|gps|geo|lat(itude)?|lo?ng?|longitude|latlo?ng?|utm|wgs|world|3d")
_NO_PLACE = re.compile(r"num|resolution|dimension|dpi|density|scale|spacing|scores?|ids?")
_X_AXIS = re.compile(r"c?x(min|max|center|c|tl|br|s)?|(min|max|center)x|left")
_PART_OF_SHAPE = re.compile(r"c?[xy]_?(\d*|min|max)|[ltrbwh]|left|top|right|bottom|width|height")

_WORD = re.compile(r"[23]d(?![a-z])|[a-z]+|\d+")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NUMERIC_TEXT = r"[-+\d.eE,;\s\[\]()]+"
_FIELD_IN_TEXT = re.compile(rf"""["'](\w+)["']\s*:({_NUMERIC_TEXT})""")

TO_SETTLE_BOXES = "give them an area, or make them corners named xyxy"
_FARTHEST = 100_000  # past this, and past the picture, numbers are metres or times
_LARGEST_FRACTION = 1.1  # shapes overhang a little
_VISIBILITIES = {0, 1, 2}


class Found(NamedTuple):
    path: tuple[str, ...]  # the names that lead to it
    numbers: list[float]


class _Name(NamedTuple):
    """What a field's name suggests."""

    words: tuple[str, ...]
    least: int = 0  # numbers that make its shape; 0 if it names none
    is_other: bool = False  # nothing under it is in the picture
    y_words: tuple[str, ...] | None = None  # of its partner, if it is an x
    z_words: tuple[str, ...] | None = None


def refuse_coordinates(
    value: object,
    mover: Mover,
    as_is: Sequence[str],
    known: Container[str] = (),
    *,
    in_row: bool = False,
) -> None:
    """Fail if moving the picture would make `value` untrue. Its `known` fields are moved.

    Boxes `in_row` would be among those, if their convention were certain.
    """
    if mover.is_still:
        return
    if known and isinstance(value, dict):
        value = {name: each for name, each in value.items() if name not in known}
    farthest = max(_FARTHEST, *mover.source[:2])
    stale = {
        found.path[-1]: None
        for found in find_coordinates(value, as_is)
        if any(0 < number <= farthest for number in found.numbers)  # 0 and -1 stand for none
        and not (mover.only_scales and _are_fractions(found.numbers))
    }
    if not stale:
        return
    options = " ".join(f"--as-is {shlex.quote(name)}" for name in stale)
    remedy = f"only if they are not positions in this picture, give {options} to copy them"
    if in_row and any(_BOX.fullmatch(word) for name in stale for word in _read_name(name).words):
        remedy = f"to have boxes in pixels moved, {TO_SETTLE_BOXES}; {remedy}"
    raise SampleError(f"the coordinates in {', '.join(stale)} would stay in the old frame", remedy)


def find_coordinates(value: object, as_is: Sequence[str]) -> Iterator[Found]:
    """The fields, at any depth, whose names and numbers both look like coordinates."""
    for found in _search(value, ()):
        names = (*found.path, ".".join(found.path))
        if not any(p == name or fnmatch.fnmatchcase(name, p) for p in as_is for name in names):
            yield found


def _search(value: object, path: tuple[str, ...]) -> Iterator[Found]:
    if isinstance(value, dict):
        yield from _search_fields(value, path)
    elif isinstance(value, list | tuple):
        if not (value and isinstance(value[0], float)):  # an embedding is long
            for each in value:
                yield from _search(each, path)
    elif isinstance(value, str) and value.startswith(("{", "[{")):
        # A cell of a CSV file may hold JSON, or what Python printed.
        fields: dict[str, list[str]] = {}
        for name, text in _FIELD_IN_TEXT.findall(value):
            fields.setdefault(name, []).append(text)
        yield from _search_fields(fields, path)


def _search_fields(fields: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[Found]:
    for key, value in fields.items():
        name = _read_name(key)
        if name.is_other:
            continue
        if name.least and _make_shapes(name, numbers := list(_numbers_in(value))):
            yield Found((*path, key), numbers)
        elif name.y_words and (pair := _with_its_y(key, name, fields)):
            yield from (Found((*path, each), numbers) for each, numbers in pair.items())
        elif isinstance(value, dict | list | tuple | str):
            yield from _search(value, (*path, key))


@functools.lru_cache(maxsize=4096)
def _read_name(key: str) -> _Name:
    words = tuple(_WORD.findall(CAMEL_JOINT.sub("_", re.sub(r"(?<=\d)D", "d", key)).lower()))
    if any(map(_ELSEWHERE.fullmatch, words)):
        return _Name(words, is_other=True)
    least = 0
    for word in words:
        if _EVERYDAY.fullmatch(word):
            continue
        if _BOX.fullmatch(word):
            least = 4
        elif _POINTS.fullmatch(word):
            least = 2
        elif least and (_ABOUT_SHAPES.fullmatch(word) or (least, word) == (2, "visible")):
            return _Name(words, is_other=True)
    if any(map(_NO_PLACE.fullmatch, words)) and (not least or words[0] == "num"):
        return _Name(words)
    # The last one, since left_eye_x is an x.
    axes = [at for at, word in enumerate(words) if _X_AXIS.fullmatch(word)]
    if not axes:
        return _Name(words, least)
    before, x, after = words[: axes[-1]], words[axes[-1]], words[axes[-1] + 1 :]
    y = "top" if x == "left" else re.sub("(?<!ma)x", "y", x)
    return _Name(words, least, False, (*before, y, *after), (*before, "z", *after))


def _with_its_y(key: str, name: _Name, fields: Mapping[str, Any]) -> dict[str, list[float]]:
    """An x and the y beside it, such as xmin and ymin. With a z they are a place in space."""
    keys = {_read_name(other).words: other for other in fields}
    if name.y_words not in keys or name.z_words in keys:
        return {}
    pair = {each: list(_numbers_in(fields[each])) for each in (key, keys[name.y_words])}
    # Classes called x and y, in a table with a column for each, hold only these.
    are_flags = {number for numbers in pair.values() for number in numbers} <= {0, 1}
    return pair if all(pair.values()) and not are_flags else {}


def _numbers_in(value: object) -> Iterator[float]:
    if isinstance(value, str):
        if re.fullmatch(_NUMERIC_TEXT, value):
            yield from _numbers_of(_NUMBER.findall(value))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _numbers_in(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            # Lone numbers count only as sides, or `box: {weight: 3, price: 5}` would.
            is_lone = as_number(each) is not None
            is_place = _PART_OF_SHAPE.fullmatch(key.lower()) if is_lone else _may_hold_shapes(key)
            if is_place:
                yield from _numbers_in(each)
    else:
        yield from _numbers_of([value])


def _may_hold_shapes(key: str) -> bool:
    name = _read_name(key)
    return not (name.is_other or any(map(_ABOUT_SHAPES.fullmatch, name.words[-1:])))


def _numbers_of(values: Iterable[object]) -> Iterator[float]:
    return (number for number in map(as_number, values) if number is not None)


def _make_shapes(name: _Name, numbers: list[float]) -> bool:
    if len(numbers) < name.least:
        return False
    is_on_earth = (
        name.words[-1].startswith("coord")
        and len(numbers) == 2
        and not _are_fractions(numbers)
        and all(abs(number) <= 180 and round(number, 2) != number for number in numbers)
    )
    return not is_on_earth


def _are_fractions(numbers: list[float]) -> bool:
    """Keypoints have visibilities among them."""
    placed = [number for number in numbers if number not in _VISIBILITIES] or numbers
    return max(placed) <= _LARGEST_FRACTION
