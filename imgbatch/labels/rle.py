"""COCO's run-length masks, moved like any other mask."""

import re

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import Json, numbers
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.labels.rasters import move_region

_BAD_COUNTS = "its RLE counts do not add up to its size"
_PACKED_NUMBER = re.compile("[P-o]{0,11}[0-O]")  # a character past O says that its number goes on


def move_rle(rle: Json, mover: Mover) -> tuple[Clipped | None, int]:
    """Change `rle` in place, plain or compressed as it was. Returns its box, if any, and area."""
    width, height, _ = mover.source
    if numbers(rle.get("size"), "its RLE's size") != [height, width]:
        raise SampleError(f"its RLE has size {rle['size']}, but the image is {mover.source}")
    rle["size"] = [height, width]  # they may be spelled as floats
    mask = decode_rle(rle)
    moved, clipped = move_region(mask, mover)
    if isinstance(rle["counts"], list):
        counts = _runs(moved)
    else:
        counts = coco_mask.encode(np.asfortranarray(moved))["counts"].decode()
    rle.update(size=list(moved.shape), counts=counts)
    return clipped if mask.any() else None, int(np.count_nonzero(moved))


def decode_rle(rle: Json) -> NDArray[np.uint8]:
    """Not by pycocotools, which says nothing of runs that end early and leaves pixels unset."""
    counts, (height, width) = rle.get("counts"), rle["size"]
    runs = _unpacked(counts) if isinstance(counts, str) else numbers(counts, "its RLE")
    if sum(runs) != height * width or any(run < 0 or run % 1 for run in runs):
        raise SampleError(_BAD_COUNTS)
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(values, np.array(runs, np.intp)).reshape(width, height).T


def _unpacked(counts: str) -> list[float]:
    """Signed numbers, five bits a character. From the fourth, each adds to the last but one."""
    words = _PACKED_NUMBER.findall(counts)
    if sum(map(len, words)) != len(counts):
        raise SampleError(_BAD_COUNTS)
    runs: list[float] = []
    for word in words:
        *low, high = (ord(character) - ord("0") for character in word)
        number = high - 32 if high >= 16 else high
        for digit in reversed(low):
            number = number * 32 + digit % 32
        runs.append(number + runs[-2] if len(runs) > 2 else number)
    return runs


def _runs(mask: NDArray[np.uint8]) -> list[int]:
    flat = mask.ravel("F")
    starts = np.flatnonzero(np.diff(flat, prepend=0))
    runs: list[int] = np.diff(starts, prepend=0, append=flat.size).tolist()
    return runs
