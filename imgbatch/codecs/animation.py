"""Frames as GIF, APNG and WebP store them: patches on a canvas."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from imgbatch.codecs.arithmetic import pick_channels
from imgbatch.codecs.convert import is_opaque
from imgbatch.codecs.picture import Picture, Pixels, Timing, direct_mode

Disposal = Literal["keep", "clear", "restore"]

_DEFAULT_DURATION = 100


class Patch(NamedTuple):
    left: int
    top: int
    pixels: Pixels  # (height, width, channels)
    blend: bool = False  # over the canvas, rather than in its place
    disposal: Disposal = "keep"


def composite(patches: Iterable[Patch], frames: Pixels) -> None:
    """Fill RGBA `frames` with what a viewer shows, starting from a transparent canvas."""
    canvas = np.zeros(frames.shape[1:], frames.dtype)  # takes no memory until it is drawn on
    for frame, (left, top, pixels, blend, disposal) in zip(frames, patches, strict=False):
        area = canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]]
        pixels = pixels[: area.shape[0], : area.shape[1]]
        before = area.copy() if disposal == "restore" else 0
        if blend:
            _blend(pixels, area)
        else:
            area[...] = pixels
        frame[...] = canvas
        if disposal != "keep":
            area[...] = before


def without_opaque_alpha(picture: Picture) -> Picture:
    """Only the composited frames show whether anything is transparent."""
    if picture.mode.channels != 4 or not is_opaque(picture.pixels):
        return picture
    pixels = pick_channels(picture.pixels, [0, 1, 2])
    return picture._replace(pixels=pixels, mode=direct_mode(3, picture.mode.dtype))


def changes(frames: Pixels, alignment: int = 1) -> Iterator[Patch]:
    """The first frame, then the rectangle in which each differs from the one before."""
    yield Patch(0, 0, frames[0])
    height, channels = frames.shape[1], frames.shape[3]
    for before, frame in pairwise(frames):
        differs = (before != frame).reshape(height, -1)
        differs[0, 0] |= not differs.any()  # a repeated frame still needs a pixel
        rows = np.flatnonzero(differs.any(axis=1))
        columns = np.flatnonzero(differs.any(axis=0)) // channels
        top, left = (int(first) // alignment * alignment for first in (rows[0], columns[0]))
        yield Patch(left, top, frame[top : rows[-1] + 1, left : columns[-1] + 1])


def timing_of(picture: Picture) -> Timing:
    """Pages and array frames have no timing of their own."""
    frames = len(picture.pixels)
    timing = picture.timing
    if timing is None or len(timing.durations) != frames:
        return Timing((_DEFAULT_DURATION,) * frames)
    return timing


def _blend(over: Pixels, under: Pixels) -> None:
    peak = np.iinfo(over.dtype).max
    alpha = over[..., 3]
    solid = alpha == peak
    whole_pixel = f"u{4 * over.itemsize}"
    np.copyto(under.view(whole_pixel), over.view(whole_pixel), where=solid[..., None])
    partial = ~solid & (alpha > 0)
    if partial.any():
        front, back = over[partial] / peak, under[partial] / peak
        shown = back[:, 3:] * (1 - front[:, 3:])
        total = front[:, 3:] + shown
        colors = (front[:, :3] * front[:, 3:] + back[:, :3] * shown) / total
        under[partial] = np.rint(np.hstack((colors, total)) * peak)
