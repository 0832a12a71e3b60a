"""COCO's run-length masks, moved like any other mask."""

import functools
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.errors import SampleError
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.plan.geometry import Box, corners
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

_backend = functools.cache(CpuBackend)
_COMPRESSED = re.compile("[0-o]*[0-O]")  # a character past O says that its number goes on
_BAD_COUNTS = "its RLE counts do not add up to its size"


def move_rle(rle: dict[str, Any], mover: Mover) -> tuple[Clipped, int]:
    """Change `rle` in place, plain or compressed as it was; return its box and its area."""
    width, height, _ = mover.source
    if rle.get("size") != [height, width]:
        raise SampleError(f"its RLE has size {rle.get('size')}, but the image is {mover.source}")
    rle["size"] = [height, width]  # they may be spelled as floats
    mask = np.ascontiguousarray(decode_rle(rle))
    is_uncut = mover.box(_box_of(_compressed(rle))).visible == 1
    content = Content(Mode("gray", 1), None, len(mover.operations), mask_fill=(0,))
    program = lower(mover.operations, Buffer(1, height, width, 1, "uint8"), content)
    [moved] = map(next, _backend().submit([Work(mask[None, :, :, None], program)]))
    columns = np.asfortranarray(np.asarray(moved)[0, :, :, 0])
    encoded = coco_mask.encode(columns)
    plain = isinstance(rle["counts"], list)
    rle.update(size=encoded["size"], counts=_runs(columns) if plain else encoded["counts"].decode())
    area = int(coco_mask.area(encoded))
    share = area and area / (np.count_nonzero(mask) * abs(mover.matrix.determinant))
    # Sampling changes an area a little, which is not the same as leaving the picture.
    return Clipped([corners(_box_of(encoded))], 1.0 if area and is_uncut else share), area


def decode_rle(rle: dict[str, Any]) -> NDArray[np.uint8]:
    compressed = _compressed(rle)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            mask: NDArray[np.uint8] = coco_mask.decode(compressed)
    except ValueError:
        raise SampleError(_BAD_COUNTS) from None
    # The library says nothing of runs that end early, and leaves the last pixels unset.
    if compressed is rle and coco_mask.encode(mask)["counts"].decode() != rle["counts"]:
        raise SampleError(_BAD_COUNTS)
    return mask


def _compressed(rle: dict[str, Any]) -> Any:
    """Only what the library can safely be given."""
    counts, (height, width) = rle.get("counts"), rle["size"]
    if isinstance(counts, str) and _COMPRESSED.fullmatch(counts):
        return rle
    plain = isinstance(counts, list) and all(type(run) is int and run >= 0 for run in counts)
    if not (plain and sum(rle["counts"]) == height * width):
        raise SampleError(_BAD_COUNTS)
    return coco_mask.frPyObjects(rle, height, width)


def _box_of(compressed: Any) -> Box:
    left, top, width, height = coco_mask.toBbox(compressed).tolist()
    return left, top, left + width, top + height


def _runs(mask: NDArray[np.uint8]) -> list[int]:
    flat = mask.ravel("F")
    starts = np.flatnonzero(np.diff(flat, prepend=0))
    runs: list[int] = np.diff(starts, prepend=0, append=flat.size).tolist()
    return runs
