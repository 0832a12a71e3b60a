"""Pascal VOC XML. Coordinates are taken as continuous, like every other label's."""

import math
import re
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml
from defusedxml.ElementTree import DefusedXMLParser

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover
from imgbatch.plan.geometry import Size

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def move_voc(data: bytes, mover_for: Callable[[Size | None], Mover], image_name: str) -> bytes:
    root, lines = _parse(data)

    def number(parent: Element, tag: str) -> float:
        child = parent.find(tag)
        text = "" if child is None else child.text or ""
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        line = lines[parent if child is None else child]
        raise SampleError(f"line {line}: <{tag}> is {text.strip() or 'missing'}, not a number")

    size = None
    if (given := root.find("size")) is not None and given.findtext("width", "").strip():
        size = Size(round(number(given, "width")), round(number(given, "height")))
    # Some labelling tools write 0 when they do not know.
    mover = mover_for(size if size and size.pixels else None)

    def move(parent: Element, shape: Element) -> None:
        if (bndbox := shape.find("bndbox")) is None:
            return
        left, top, right, bottom = (number(bndbox, side) for side in _SIDES)
        if left > right or top > bottom:
            raise SampleError(f"line {lines[bndbox]}: the box has a negative size")
        clipped = mover.box((left, top, right, bottom))
        if not mover.keeps(clipped.visible):
            parent.remove(shape)
            return
        mover.draw_box(clipped.box)
        _write_box(bndbox, clipped.box)
        if clipped.visible < 1:
            _set(shape, "truncated", "1")
        for holder in (*shape.findall("point"), *shape.findall("polygon"), *shape.findall("*/pt")):
            for x_tag in [c.tag for c in holder if re.fullmatch(r"x\d*", str(c.tag))]:
                y_tag = "y" + x_tag[1:]
                x, y = mover.clamped(
                    *mover.matrix.apply(number(holder, x_tag), number(holder, y_tag))
                )
                _set(holder, x_tag, _spelled(x, holder.findtext(x_tag, "")))
                _set(holder, y_tag, _spelled(y, holder.findtext(y_tag, "")))
        for part in shape.findall("part"):
            move(shape, part)

    for shape in root.findall("object"):
        move(root, shape)
    _set(root, "size/width", str(mover.size.width))
    _set(root, "size/height", str(mover.size.height))
    _set(root, "filename", image_name.rpartition("/")[2])
    _set(root, "path", image_name)
    return ElementTree.tostring(root, encoding="unicode").encode("utf-8", "replace") + b"\n"


def _parse(data: bytes) -> tuple[Element, dict[Element, int]]:
    """The tree, and the line of each element."""
    lines: dict[Element, int] = {}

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
    return str(round(value) if _is_whole(like) else round(float(value), 3))


def _write_box(bndbox: Element, box: tuple[float, float, float, float]) -> None:
    old = [bndbox.findtext(side, "") for side in _SIDES]
    ends = list(box)
    for low in (0, 1):
        high = low + 2
        if _is_whole(old[low]) and ends[low] < ends[high] and round(ends[low]) == round(ends[high]):
            ends[low], ends[high] = math.floor(ends[low]), math.ceil(ends[high])  # not to nothing
    for side, value, like in zip(_SIDES, ends, old, strict=True):
        _set(bndbox, side, _spelled(value, like))
