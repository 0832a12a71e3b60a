"""Move the COCO annotations of one image."""

import json
import math
import re
from typing import Any

from imgbatch.errors import SampleError
from imgbatch.labels.coco_file import Json, plain_id, plain_name
from imgbatch.labels.mover import Clipped, Mover, mirror_order
from imgbatch.labels.output import Output
from imgbatch.plan.geometry import Box, Size, corners
from imgbatch.samples.naming import split_extension

_ABSOLUTE = re.compile(r"/|\w+:/")  # a path, a drive or a URL


def move_coco(data: bytes, output: Output) -> Json:
    """`data` is what `coco_file` set aside for this image."""
    image, annotations, swaps = json.loads(data)
    sides = image.get("width"), image.get("height")
    size = Size(*map(round, _numbers(list(sides), "its size"))) if all(sides) else None
    mover, image_name = output.mover(size), output.image_name
    copy, copies = output.number, output.count

    def renumbered(old: Any) -> Any:
        if copies == 1:
            return old
        return old * copies + copy if isinstance(old, int | float) else f"{old}_{copy}"

    def kept(shapes: list[Json]) -> list[Json]:
        return [shape for shape in shapes if _move(shape, mover, swaps)]

    listed_as = plain_name(image["file_name"])
    image["file_name"] = _renamed(image["file_name"].replace("\\", "/"), image_name)
    image |= {"width": mover.size.width, "height": mover.size.height, "id": renumbered(image["id"])}
    annotations = kept(annotations)
    for annotation in annotations:
        annotation["image_id"] = image["id"]
        if "id" in annotation:
            annotation["id"] = renumbered(annotation["id"])
        if isinstance(segments := annotation.get("segments_info"), list):  # panoptic
            annotation["segments_info"] = kept(segments)
            stem, extension = split_extension(annotation.get("file_name", ""))
            annotation["file_name"] = stem + output.tag + extension
    return {"listed_as": listed_as, "image": image, "annotations": annotations}


def _renamed(file_name: str, image_name: str) -> str:
    """An absolute name would go on leading to the input image."""
    if _ABSOLUTE.match(file_name):
        return image_name
    folder, slash, _ = file_name.rpartition("/")
    return folder + slash + image_name.rpartition("/")[2]


def _move(shape: Json, mover: Mover, swaps: dict[str, list[int]]) -> bool:
    """Change `shape` in place, and say whether it stays."""
    try:
        boxed = mover.box(_box(shape["bbox"])) if shape.get("bbox") else None
        outlined = _move_segmentation(shape, mover)
        rle = shape["segmentation"] if isinstance(shape.get("segmentation"), dict) else None
        if main := outlined or boxed:
            if not mover.keeps(main):
                return False
            # Once a shape is cut or turned, only its outline tells its box.
            exact = boxed and boxed.visible == 1 and not mover.turns
            box = boxed.box if boxed and exact else main.box
            mover.mark(corners(box), rle)
            for outline in outlined.outlines if outlined and not rle else ():
                mover.mark(outline)
            if boxed:
                left, top, right, bottom = _rounded(list(box))
                shape["bbox"] = _rounded([left, top, right - left, bottom - top])
            if shape.get("area") and not rle:
                [area] = _numbers([shape["area"]], "its area")
                shape["area"] = round(area * abs(mover.matrix.determinant) * main.visible, 3)
        if shape.get("keypoints"):
            _move_keypoints(shape, mover, swaps.get(plain_id(shape.get("category_id"))))
    except SampleError as error:
        raise SampleError(f"annotation {shape.get('id')}: {error}") from None
    return True


def _numbers(values: Any, what: str, multiple: int = 1) -> list[float]:
    numeric = isinstance(values, list) and {*map(type, values)} <= {int, float}
    if not (numeric and len(values) % multiple == 0 and math.isfinite(sum(values))):
        groups = f" in groups of {multiple}" if multiple > 1 else ""
        raise SampleError(f"{what} is not made of numbers{groups}")
    return list(values)


def _rounded(values: list[float]) -> list[float]:
    return [round(value, 3) + 0 for value in values]


def _box(bbox: Any) -> Box:
    left, top, width, height, *more = _numbers(bbox, "its bbox", 4)
    if more or width < 0 or height < 0:
        raise SampleError("its bbox is not [x, y, width, height]")
    return left, top, left + width, top + height


def _move_segmentation(shape: Json, mover: Mover) -> Clipped | None:
    segmentation = shape.get("segmentation")
    if isinstance(segmentation, dict):
        from imgbatch.labels.rle import move_rle

        clipped, area = move_rle(segmentation, mover)
        if "area" in shape:
            shape["area"] = area
        return clipped
    if not segmentation:
        return None
    if not isinstance(segmentation, list):
        raise SampleError("its segmentation is neither polygons nor RLE")
    parts = [_numbers(part, "a polygon", 2) for part in segmentation if part != []]
    if not parts:
        return None
    clipped = mover.polygons([list(zip(part[::2], part[1::2], strict=True)) for part in parts])
    shape["segmentation"] = [_rounded([v for p in part for v in p]) for part in clipped.outlines]
    return clipped


def _move_keypoints(shape: Json, mover: Mover, swaps: list[int] | None) -> None:
    numbers = _numbers(shape["keypoints"], "its keypoints", 3)
    moved: list[float] = []
    for index in mirror_order(mover, swaps, len(numbers) // 3):
        x, y, flag = numbers[3 * index : 3 * index + 3]
        point = mover.point(x, y) if flag > 0 else None
        moved += [*_rounded(list(point)), flag] if point else [0, 0, 0]
    shape["keypoints"] = moved
    if "num_keypoints" in shape:
        shape["num_keypoints"] = sum(flag > 0 for flag in moved[2::3])
