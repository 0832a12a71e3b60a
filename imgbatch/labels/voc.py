"""Pascal VOC XML. Coordinates are taken as continuous, like every other label's."""

import contextlib
import math
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml
from defusedxml.ElementTree import DefusedXMLParser

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover
from imgbatch.labels.output import Output
from imgbatch.plan.geometry import Box, Point, Size, bounds, corners

Lines = dict[Element, int]  # where each element starts
_SIDES = ("xmin", "ymin", "xmax", "ymax")


def move_voc(data: bytes, output: Output) -> bytes:
    root, lines = _parse(data)
    image_name = output.image_name
    mover = output.mover(_size(root, lines))
    for shape in root.findall("object"):
        if not _move(shape, mover, lines):
            root.remove(shape)
    _set(root, "size/width", str(mover.size.width))
    _set(root, "size/height", str(mover.size.height))
    _set(root, "filename", image_name.rpartition("/")[2])
    _set(root, "path", image_name)
    return ElementTree.tostring(root, encoding="unicode").encode("utf-8", "replace") + b"\n"


def _size(root: Element, lines: Lines) -> Size | None:
    if (given := root.find("size")) is None or not given.findtext("width", "").strip():
        return None
    size = Size(round(_number(given, "width", lines)), round(_number(given, "height", lines)))
    return size if size.pixels else None  # some labelling tools write 0 when they do not know


def _move(shape: Element, mover: Mover, lines: Lines) -> bool:
    """Change an object or a part of one in place, and say whether it stays."""
    if (turned := shape.find("robndbox")) is not None:
        raise SampleError(f"line {lines[turned]}: a <robndbox> cannot be moved")
    holders = (*shape.findall("point"), *shape.findall("polygon"), *shape.findall("*/pt"))
    points = [_move_point(holder, tag, mover, lines) for holder in holders for tag in _xs(holder)]
    bndbox = shape.find("bndbox")
    if bndbox is not None or points:
        clipped = mover.box(bounds(points) if bndbox is None else _read_box(bndbox, lines))
        if not mover.keeps(clipped):
            return False
        mover.mark(corners(clipped.box))
        if bndbox is not None:
            _write_box(bndbox, clipped.box)
        if clipped.visible < 1:
            _set(shape, "truncated", "1")
    for part in shape.findall("part"):
        if not _move(part, mover, lines):
            shape.remove(part)
    return True


def _xs(holder: Element) -> list[str]:
    return [child.tag for child in holder if re.fullmatch(r"x\d*", str(child.tag))]


def _move_point(holder: Element, x_tag: str, mover: Mover, lines: Lines) -> Point:
    """Returns where it was."""
    tags = x_tag, "y" + x_tag[1:]
    x, y = (_number(holder, tag, lines) for tag in tags)
    for tag, value in zip(tags, mover.clamped(*mover.matrix.apply(x, y)), strict=True):
        _set(holder, tag, _spelled(value, holder.findtext(tag, "")))
    return x, y


def _number(parent: Element, tag: str, lines: Lines) -> float:
    child = parent.find(tag)
    text = "" if child is None else child.text or ""
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    line = lines[parent if child is None else child]
    raise SampleError(f"line {line}: <{tag}> is {text.strip() or 'missing'}, not a number")


def _parse(data: bytes) -> tuple[Element, Lines]:
    lines: Lines = {}

    def located(tag: str, attributes: dict[str, str]) -> Element:
        element = Element(tag, attributes)
        lines[element] = parser.parser.CurrentLineNumber
        return element

    parser = DefusedXMLParser(target=ElementTree.TreeBuilder(located, insert_comments=True))
    try:
        parser.feed(data)
        root: Element = parser.close()
    except defusedxml.DefusedXmlException:
        raise SampleError("declares XML entities, which are not expanded") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SampleError(f"is not well-formed XML: {error}") from None
    if root.tag != "annotation":
        raise SampleError(
            f"line {lines[root]}: a VOC file opens with <annotation>, not <{root.tag}>"
        )
    return root, lines


def _set(parent: Element, path: str, text: str) -> None:
    if (element := parent.find(path)) is not None:
        element.text = text


def _is_whole(text: str) -> bool:
    return text.strip().lstrip("-").isdigit()


def _spelled(value: float, like: str) -> str:
    """Whole numbers stay whole, since many readers accept nothing else."""
    return str(round(value) if _is_whole(like) else round(float(value), 3) + 0.0)


def _read_box(bndbox: Element, lines: Lines) -> Box:
    left, top, right, bottom = (_number(bndbox, side, lines) for side in _SIDES)
    if left > right or top > bottom:
        raise SampleError(f"line {lines[bndbox]}: the box has a negative size")
    return left, top, right, bottom


def _write_box(bndbox: Element, box: Box) -> None:
    old = [bndbox.findtext(side, "") for side in _SIDES]
    ends = list(box)
    for low in (0, 1):
        high = low + 2
        if _is_whole(old[low]) and ends[low] < ends[high] and round(ends[low]) == round(ends[high]):
            ends[low], ends[high] = math.floor(ends[low]), math.ceil(ends[high])  # not to nothing
    for side, value, like in zip(_SIDES, ends, old, strict=True):
        _set(bndbox, side, _spelled(value, like))
