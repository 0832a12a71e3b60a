"""labelme's JSON, and X-AnyLabeling's, which adds to it."""

import math

from imgbatch.errors import SampleError
from imgbatch.labels import oriented
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, dump_like, load, pairs, rounded
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.labels.output import Output
from imgbatch.labels.sides import other_side
from imgbatch.labels.statements import declared_size, path_from_label
from imgbatch.plan.geometry import Point, bounds, corners

_CIRCLE_POINTS = 64


def is_labelme(document: object) -> bool:
    if not (isinstance(document, dict) and isinstance(document.get("shapes"), list)):
        return False
    return isinstance(document.get("imagePath"), str)


def move_labelme(data: bytes, output: Output) -> bytes:
    document = load(data)
    if not is_labelme(document):
        raise SampleError("is not a labelme file, with shapes and an imagePath")
    mover = output.mover(declared_size(document.get("imageWidth"), document.get("imageHeight")))
    refuse_coordinates(document, mover, output.settings.as_is, known=("shapes",))
    shapes = []
    for number, shape in mover.objects(enumerate(document["shapes"], 1), label_of):
        try:
            refuse_coordinates(shape, mover, output.settings.as_is, known=("points",))
            shapes += _moved(shape, mover)
        except SampleError as error:
            raise SampleError(f"shape {number}: {error.cause}", error.remedy) from None
    moved = document | {
        "shapes": document["shapes"] if mover.is_still else shapes,
        "imagePath": path_from_label(document["imagePath"], output.image_name),
        "imageData": None,
        "imageHeight": mover.size.height,
        "imageWidth": mover.size.width,
    }
    return data if moved == document else dump_like(moved, data)


def label_of(numbered: tuple[int, Json]) -> str:
    return str(numbered[1].get("label", ""))


def _moved(shape: object, mover: Mover) -> list[Json]:
    """None if it is dropped, and several if it is a line that was cut in pieces."""
    if not (isinstance(shape, dict) and shape.get("points")):
        raise SampleError("has no points")
    points, kind = pairs(shape["points"], "its points"), shape.get("shape_type") or "polygon"
    match kind, len(points):
        case "polygon", _:
            return _with_points(shape, mover.outline(points))
        case "rectangle", 2 | 4:
            return _with_points(shape, _move_rectangle(points, mover))
        case "oriented_rectangle" | "rotation", 4:
            four = _kept(oriented.move_rectangle(points, mover), mover)
            if four and "direction" in shape:
                shape = shape | {"direction": oriented.direction(four)}
            return _with_points(shape, four)
        case "quadrilateral", 4:
            return _with_points(shape, _kept(oriented.move_corners(points, mover), mover))
        case "circle", 2:
            return _move_circle(shape, points, mover)
        case "line" | "linestrip", _:
            return _move_line(shape, points, mover)
        case "point" | "points", _:
            return _move_points(shape, points, mover)
        case "mask", 2:
            from imgbatch.labels.labelme_mask import move_mask

            return move_mask(shape, points, mover)
    return _move_uncut(shape, points, mover)


def _with_points(shape: Json, points: list[Point]) -> list[Json]:
    return [shape | {"points": [rounded(*point) for point in points]}] if points else []


def _kept(clipped: Clipped, mover: Mover) -> list[Point]:
    if not mover.keeps(clipped):
        return []
    mover.mark(clipped.outlines[0])
    return clipped.outlines[0]


def _move_rectangle(points: list[Point], mover: Mover) -> list[Point]:
    """labelme writes two corners, and X-AnyLabeling four."""
    clipped = mover.box(bounds(points))
    if not mover.keeps(clipped):
        return []
    four = corners(clipped.box)
    mover.mark(four)
    return four if len(points) == 4 else four[::2]


def _move_circle(shape: Json, points: list[Point], mover: Mover) -> list[Json]:
    """It becomes a polygon if it is stretched, or if padding takes the place of a part of it."""
    (x, y), radius = points[0], math.dist(*points)
    angles = (math.tau * step / _CIRCLE_POINTS for step in range(_CIRCLE_POINTS))
    ring = [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    if not (outline := mover.outline(ring)):
        return []
    moved = mover.moved(points)
    radii = [math.dist(moved[0], point) for point in mover.moved(ring)]
    # Sides are rounded to whole pixels, so nearly every resize stretches a little.
    is_round = max(radii) - min(radii) <= max(0.5, 0.01 * max(radii))
    if is_round and not (mover.pads and mover.cuts and mover.polygons([ring]).visible < 1):
        return _with_points(shape, moved)
    return _with_points(shape | {"shape_type": "polygon"}, outline)


def _move_line(shape: Json, points: list[Point], mover: Mover) -> list[Json]:
    clipped = mover.line(points)
    pieces = clipped.outlines if mover.keeps(clipped) else []
    for piece in pieces:
        mover.mark(piece + piece[-2:0:-1])  # there and back, since marks are closed
    return [each for piece in pieces for each in _with_points(shape, piece)]


def _move_points(shape: Json, points: list[Point], mover: Mover) -> list[Json]:
    inside = [point for point in points if mover.polygons([[point]]).visible]
    if not mover.keeps(Clipped([], len(inside) / len(points))):
        return []
    if mover.mirrors and isinstance(shape.get("label"), str):
        shape = shape | {"label": other_side(shape["label"])}
    return _with_points(shape, [moved for point in inside if (moved := mover.point(*point))])


def _move_uncut(shape: Json, points: list[Point], mover: Mover) -> list[Json]:
    """A kind of shape that we do not know can be carried along or dropped, but not cut."""
    clipped = mover.box(bounds(points))
    if 0 < clipped.visible < 1 and mover.cuts:
        kind = f"{shape['shape_type']} of {len(points)} points"
        raise SampleError(f"the border crosses a {kind}, which cannot be cut")
    return _with_points(shape, _kept(Clipped([mover.moved(points)], clipped.visible), mover))
