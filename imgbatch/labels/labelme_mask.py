"""labelme's mask shapes: a small PNG, and its first and last pixel in the picture."""

import base64
import io

import numpy as np
from PIL import Image

from imgbatch.codecs.picture import Pixels, ReadOptions
from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json
from imgbatch.labels.masks import open_mask
from imgbatch.labels.mover import Mover
from imgbatch.labels.rasters import box_of, move_region
from imgbatch.plan.geometry import Point, bounds


def move_mask(shape: Json, points: list[Point], mover: Mover) -> list[Json]:
    left, top, _, _ = map(int, bounds(points))
    whole = Image.new("L", mover.source[:2])
    if max(abs(left), abs(top)) <= max(whole.size):
        whole.paste(Image.fromarray(_decoded(shape.get("mask"), mover)), (left, top))
    moved, clipped = move_region(np.asarray(whole), mover)
    if not mover.keeps(clipped) or not clipped.visible:
        return []
    mover.mark(clipped.outlines[0])
    left, top, right, bottom = box_of(moved)
    Image.fromarray(moved[top:bottom, left:right]).save(encoded := io.BytesIO(), "PNG")
    mask = base64.b64encode(encoded.getvalue()).decode()
    return [shape | {"points": [[left, top], [right - 1, bottom - 1]], "mask": mask}]


def _decoded(text: object, mover: Mover) -> Pixels:
    try:
        reader = open_mask(base64.b64decode(str(text)), ReadOptions())
    except ValueError, SampleError:
        raise SampleError("its mask is not a picture in base64") from None
    if reader.header.size.pixels > 4 * mover.source.pixels:
        raise SampleError(f"its mask is {reader.header.size}, but the image is {mover.source}")
    return (reader.decode().pixels[0, :, :, 0] > 0).astype(np.uint8)
