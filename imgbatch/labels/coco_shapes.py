"""Move the box, the segmentation and the keypoints of one COCO annotation."""

from collections.abc import Sequence

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json, as_number, numbers, rounded
from imgbatch.labels.mover import Clipped, Mover, mirror_order
from imgbatch.labels.oriented import move_turned_box
from imgbatch.plan.geometry import Box, bounds, corners


def move_shape(shape: Json, mover: Mover) -> bool:
    """Change `shape` in place, and say whether it stays."""
    boxed = turned = None
    if shape.get("bbox"):
        box = read_box(shape["bbox"], "its bbox")
        if degrees := _rotation(shape):
            boxed, turned, degrees = move_turned_box(box, degrees, mover)
            shape["attributes"]["rotation"] = degrees
        else:
            boxed = mover.box(box)
    outlined = _move_segmentation(shape, mover)
    rle = shape["segmentation"] if isinstance(shape.get("segmentation"), dict) else None
    if not (main := outlined or boxed):
        return True
    if not mover.keeps(main):
        return False
    # Once a shape is cut or turned, only its outline tells its box.
    box = boxed.box if boxed and boxed.visible == 1 and not mover.turns else main.box
    mover.mark(boxed.outlines[0] if boxed and boxed.outlines and turned else corners(box), rle)
    for outline in outlined.outlines if outlined and not rle else ():
        mover.mark(outline)
    if boxed:
        shape["bbox"] = spelled_box(turned or box)
    if shape.get("area") and not rle:
        [area] = numbers([shape["area"]], "its area")
        shape["area"] = round(abs(area * mover.matrix.determinant) * main.visible, 3)
    return True


def read_box(bbox: object, what: str) -> Box:
    """One that was dragged up or to the left has a negative size."""
    left, top, width, height, *more = numbers(bbox, what, 4)
    if more:
        raise SampleError(f"{what} is not [x, y, width, height]")
    return bounds([(left, top), (left + width, top + height)])


def spelled_box(box: Box) -> list[float]:
    left, top, right, bottom = rounded(*box)
    return rounded(left, top, right - left, bottom - top)


def moved_keypoints(
    keypoints: object, what: str, mover: Mover, swaps: Sequence[int] | None
) -> list[float]:
    triples = numbers(keypoints, what, 3)
    moved: list[float] = []
    for index in mirror_order(mover, swaps, len(triples) // 3):
        x, y, flag = triples[3 * index : 3 * index + 3]
        point = mover.point(x, y) if flag > 0 else None
        moved += [*rounded(*point), flag] if point else [0, 0, 0]
    return moved


def _rotation(shape: Json) -> float:
    """CVAT writes 0 for every upright box, which must stay upright for readers that ignore it."""
    attributes = shape.get("attributes")
    degrees = as_number(attributes.get("rotation")) if isinstance(attributes, dict) else None
    return (degrees or 0) % 360


def _move_segmentation(shape: Json, mover: Mover) -> Clipped | None:
    segmentation = shape.get("segmentation")
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        from imgbatch.labels.rle import move_rle

        clipped, area = move_rle(segmentation, mover)
        if "area" in shape:
            shape["area"] = area
        return clipped
    if not isinstance(segmentation, list):
        raise SampleError("its segmentation is neither polygons nor RLE")
    parts = [numbers(part, "a polygon", 2) for part in segmentation if part != []]
    if not parts:
        return None
    clipped = mover.polygons([list(zip(part[::2], part[1::2], strict=True)) for part in parts])
    shape["segmentation"] = [rounded(*(v for p in part for v in p)) for part in clipped.outlines]
    return clipped
