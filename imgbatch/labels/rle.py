"""COCO's run-length masks, moved like any other mask."""

import functools
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.errors import SampleError
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.plan.geometry import corners
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

_backend = functools.cache(CpuBackend)


def move_rle(rle: dict[str, Any], mover: Mover) -> tuple[Clipped, int]:
    """Change `rle` in place, plain or compressed as it was; return its box and its area."""
    width, height, _ = mover.source
    if rle.get("size") != [height, width]:
        raise SampleError(f"its RLE has size {rle.get('size')}, but the image is {mover.source}")
    mask = np.ascontiguousarray(_decode(rle))
    content = Content(Mode("gray", 1), None, len(mover.operations), mask_fill=(0,))
    program = lower(mover.operations, Buffer(1, height, width, 1, "uint8"), content)
    [moved] = map(next, _backend().submit([Work(mask[None, :, :, None], program)]))
    columns = np.asfortranarray(np.asarray(moved)[0, :, :, 0])
    encoded = coco_mask.encode(columns)
    plain = isinstance(rle["counts"], list)
    rle.update(size=encoded["size"], counts=_runs(columns) if plain else encoded["counts"].decode())
    area, (left, top, across, down) = (
        int(coco_mask.area(encoded)),
        coco_mask.toBbox(encoded).tolist(),
    )
    visible = area and area / (np.count_nonzero(mask) * abs(mover.matrix.determinant))
    return Clipped([corners((left, top, left + across, top + down))], visible), area


def _decode(rle: dict[str, Any]) -> NDArray[np.uint8]:
    counts, (height, width) = rle.get("counts"), rle["size"]
    if isinstance(counts, list) and all(type(run) is int and run >= 0 for run in counts):
        if sum(counts) == height * width:
            return _decode_compressed(coco_mask.frPyObjects(rle, height, width))
    elif isinstance(counts, str) and counts.isascii() and "0" <= counts[-1:] < "P":
        try:
            mask = _decode_compressed(rle)
            # The library leaves the pixels after a short list of runs unset.
            if np.count_nonzero(mask) == coco_mask.area(rle):
                return mask
        except ValueError:
            pass
    raise SampleError("its RLE counts do not add up to its size")


def _decode_compressed(rle: dict[str, Any]) -> NDArray[np.uint8]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        mask: NDArray[np.uint8] = coco_mask.decode(rle)
    return mask


def _runs(mask: NDArray[np.uint8]) -> list[int]:
    flat = mask.ravel("F")
    starts = np.flatnonzero(np.diff(flat, prepend=0))
    runs: list[int] = np.diff(starts, prepend=0, append=flat.size).tolist()
    return runs
