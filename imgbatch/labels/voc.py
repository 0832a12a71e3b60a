"""Pascal VOC XML."""

import math
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from imgbatch.errors import SampleError
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import as_number
from imgbatch.labels.oriented import move_turned_box
from imgbatch.labels.output import Output
from imgbatch.labels.sides import other_side
from imgbatch.labels.statements import base_name, declared_size
from imgbatch.labels.xml_text import Lines, as_fields, parse
from imgbatch.plan.geometry import Box, Point, Size, bounds, corners

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_COORDINATE = re.compile(r"[xy](\d*|min|max)")


def move_voc(data: bytes, output: Output) -> bytes:
    root, lines = parse(data)
    if root.tag != "annotation":
        raise SampleError(
            f"line {lines[root]}: a VOC file opens with <annotation>, not <{root.tag}>"
        )
    objects = _Objects(root, lines, output)
    mover = objects.mover
    refuse_coordinates(as_fields(root), mover, output.settings.as_is, known=("object",))
    near = mover.objects(root.findall("object"), lambda shape: shape.findtext("name", "").strip())
    kept = {shape for shape in near if objects.move(shape)}
    root[:] = [child for child in root if child.tag != "object" or child in kept]
    if mover.is_still:
        root, _ = parse(data)
    _set(root, "size/width", str(mover.size.width))
    _set(root, "size/height", str(mover.size.height))
    _set(root, "filename", base_name(output.image_name))
    _set(root, "path", output.image_name)
    return ElementTree.tostring(root, encoding="unicode").encode("utf-8", "replace") + b"\n"


class _Objects:
    """Moves the objects of one file."""

    def __init__(self, root: Element, lines: Lines, output: Output) -> None:
        self._lines = lines
        self._as_is = output.settings.as_is
        self._first = _first_pixel(root)
        self.mover = output.mover(self._size(root))

    def move(self, shape: Element) -> bool:
        """Change an object or a part of one in place, and say whether it stays."""
        self._refuse_unknown(shape)
        holders = _point_holders(shape)
        points = [self._move_point(holder, tag) for holder in holders for tag in _xs(holder)]
        bndbox = shape.find("bndbox")
        if bndbox is not None or points:
            box = bounds(points) if bndbox is None else self._read_box(bndbox)
            if not self._move_box(shape, box):
                return False
        if self.mover.mirrors:
            _set(shape, "pose", other_side(shape.findtext("pose", "")))
        for part in shape.findall("part"):
            if not self.move(part):
                shape.remove(part)
        return True

    def _size(self, root: Element) -> Size | None:
        if (given := root.find("size")) is None or not given.findtext("width", "").strip():
            return None
        return declared_size(self._number(given, "width"), self._number(given, "height"))

    def _refuse_unknown(self, shape: Element) -> None:
        holders = {*_point_holders(shape)}
        moved = [
            child.tag
            for child in shape
            if child.tag in ("bndbox", "part") or any(_xs(h) for h in holders & {child, *child})
        ]
        try:
            refuse_coordinates(as_fields(shape), self.mover, self._as_is, moved)
        except SampleError as error:
            raise SampleError(f"line {self._lines[shape]}: {error.cause}", error.remedy) from None

    def _move_box(self, shape: Element, box: Box) -> bool:
        mover, turned = self.mover, None
        rotation = shape.find("attributes/attribute[name='rotation']")  # CVAT's
        if rotation is not None and (degrees := (as_number(rotation.findtext("value")) or 0) % 360):
            clipped, turned, degrees = move_turned_box(box, degrees, mover)
            _set(rotation, "value", str(degrees))
        else:
            clipped = mover.box(box)
        if self._first and clipped.visible < 1 and _is_one_pixel_thin(clipped.box):
            clipped = clipped._replace(visible=0)  # xmin would equal xmax, which trainers reject
        if not mover.keeps(clipped):
            return False
        mover.mark(clipped.outlines[0] if turned else corners(clipped.box))
        if (bndbox := shape.find("bndbox")) is not None:
            self._write_box(bndbox, turned or clipped.box)
        if clipped.visible < 1:
            _set(shape, "truncated", "1")
        return True

    def _move_point(self, holder: Element, x_tag: str) -> Point:
        """Returns where it was. A pixel's number stands for its centre."""
        tags, half = (x_tag, "y" + x_tag[1:]), self._first / 2
        x, y = (self._number(holder, tag) - half for tag in tags)
        moved = self.mover.clamped(*self.mover.matrix.apply(x, y))
        for tag, value, side in zip(tags, moved, self.mover.size[:2], strict=True):
            held = min(max(value + half, self._first), side)
            _set(holder, tag, _spelled(held, _is_whole(holder.findtext(tag, ""))))
        return x, y

    def _read_box(self, bndbox: Element) -> Box:
        """It may have been dragged in any direction."""
        x0, y0, x1, y1 = (self._number(bndbox, side) for side in _SIDES)
        left, top, right, bottom = bounds([(x0, y0), (x1, y1)])
        return left - self._first, top - self._first, right, bottom

    def _write_box(self, bndbox: Element, box: Box) -> None:
        whole = all(_is_whole(bndbox.findtext(side, "")) for side in _SIDES)
        ends = list(box)
        for low, high in ((0, 2), (1, 3)) if whole else ():
            start, end = ends[low], ends[high]
            vanishes = start < end and round(start) == round(end)
            ends[low] = (math.floor(start) if vanishes else round(start)) + self._first
            ends[high] = math.ceil(end) if vanishes else end
        for side, value in zip(_SIDES, ends, strict=True):
            _set(bndbox, side, _spelled(value, whole))

    def _number(self, parent: Element, tag: str) -> float:
        child = parent.find(tag)
        text = "" if child is None else child.text or ""
        if (number := as_number(text)) is not None:
            return number
        line = self._lines[parent if child is None else child]
        raise SampleError(f"line {line}: <{tag}> is {text.strip() or 'missing'}, not a number")


def _is_one_pixel_thin(box: Box) -> bool:
    left, top, right, bottom = map(round, box)
    return min(right - left, bottom - top) <= 1


def _first_pixel(root: Element) -> int:
    """VOC counts pixels from 1, inclusive. A 0 or a decimal point shows a tool that does not."""
    shapes = (*root.findall("object"), *root.findall("object//part"))
    holders = (h for shape in shapes for h in (*shape.findall("bndbox"), *_point_holders(shape)))
    texts = [
        e.text or "" for holder in holders for e in holder if _COORDINATE.fullmatch(str(e.tag))
    ]
    return int(all(_is_whole(text) and (as_number(text) or 0) >= 1 for text in texts))


def _point_holders(shape: Element) -> list[Element]:
    return [*shape.findall("point"), *shape.findall("polygon"), *shape.findall("*/pt")]


def _xs(holder: Element) -> list[str]:
    return [child.tag for child in holder if re.fullmatch(r"x\d*", str(child.tag))]


def _set(parent: Element, path: str, text: str) -> None:
    if (element := parent.find(path)) is not None:
        element.text = text


def _is_whole(text: str) -> bool:
    return text.strip().lstrip("-").isdigit()


def _spelled(value: float, whole: bool) -> str:
    """Whole numbers stay whole, since many readers accept nothing else."""
    return str(round(value) if whole else round(float(value), 3) + 0.0)
