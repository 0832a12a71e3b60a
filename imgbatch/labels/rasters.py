"""Masks that labels hold or describe, moved exactly as mask files are."""

import functools

import numpy as np

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.codecs.picture import Pixels
from imgbatch.labels.mover import Clipped, Mover
from imgbatch.plan.geometry import corners
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

_backend = functools.cache(CpuBackend)


def move_pixels(pixels: Pixels, mode: Mode, fill: tuple[float, ...], mover: Mover) -> Pixels:
    """`pixels` are (height, width, channels)."""
    planes = np.ascontiguousarray(pixels[None])
    content = Content(mode, None, len(mover.operations), mask_fill=fill)
    program = lower(mover.operations, Buffer.of(planes), content)
    [moved] = map(next, _backend().submit([Work(planes, program)]))
    return np.array(np.asarray(moved)[0])


def move_region(mask: Pixels, mover: Mover) -> tuple[Pixels, Clipped]:
    """One shape, as ones among zeros. Its outline is its box."""
    moved = move_pixels(mask[..., None], Mode("gray", 1), (0,), mover)[..., 0]
    area = np.count_nonzero(moved)
    outlines = [corners(box_of(moved))]
    if not area:
        return moved, Clipped(outlines, 0.0)
    # Sampling changes an area a little, which is not the same as leaving the picture.
    if mover.box(box_of(mask)).visible == 1:
        return moved, Clipped(outlines, 1.0)
    whole = np.count_nonzero(mask) * abs(mover.matrix.determinant)
    return moved, Clipped(outlines, float(area / whole))


def box_of(mask: Pixels) -> tuple[int, int, int, int]:
    columns, rows = (np.flatnonzero(mask.any(axis)).tolist() for axis in (0, 1))
    return (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if rows else (0, 0, 0, 0)
