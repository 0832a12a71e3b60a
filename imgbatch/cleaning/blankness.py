"""Tell a picture of one colour, give or take noise, from one that shows something."""

import numpy as np

from imgbatch.codecs import convert
from imgbatch.codecs.picture import Picture, Pixels

_LOSSY = ("jpeg", "webp", "avif", "heif")
_GLANCED = 16  # pixels a side, which settle nearly every picture
_BLOCK = 8
# In 8-bit levels. Noise is the mean step from one pixel to the next.
_LEAST_NOISE, _MOST_NOISE = 0.4, 10
_PIXEL_SPREAD, _PIXEL_SPREAD_A_NOISE = 16, 10
_BLOCK_SPREAD, _BLOCK_SPREAD_A_NOISE = 5, 1.5
_WIDEST_SPREAD = _PIXEL_SPREAD + _PIXEL_SPREAD_A_NOISE * _MOST_NOISE


def is_blank(picture: Picture) -> bool:
    """In every frame. Only 8-bit samples have a known scale, so any others must all be equal."""
    if not picture.pixels.size:
        return True
    picture = convert.expand(picture)
    pixels, (_, height, width, _) = picture.pixels, picture.pixels.shape
    glance = pixels[:, :: -(-height // _GLANCED), :: -(-width // _GLANCED)]
    if picture.mode.has_alpha and not glance[..., -1].any() and not pixels[..., -1].any():
        return True
    if pixels.dtype != np.uint8:
        return _is_constant(glance) and _is_constant(pixels)
    green = glance[..., picture.mode.channels // 3]
    if np.ptp(green) > _WIDEST_SPREAD:
        return False
    return all(_is_even(channel, is_lossy(picture)) for channel in np.moveaxis(pixels, -1, 0))


def is_lossy(picture: Picture) -> bool:
    return picture.source_format in _LOSSY and not picture.lossless


def _is_constant(pixels: Pixels) -> bool:
    return np.array_equal(pixels, np.broadcast_to(pixels[0, 0, 0], pixels.shape), equal_nan=True)


def _is_even(planes: Pixels, is_rounded: bool) -> bool:
    """Whether noise explains all of one channel's differences."""
    rows = planes.reshape(-1, planes.shape[-1])
    if not (spread := int(np.ptp(rows))):
        return True
    some = rows[:: -(-len(rows) // _GLANCED)].astype(np.int16)
    noise = np.abs(np.diff(some)).sum() / some.size
    if noise > _MOST_NOISE or (noise < _LEAST_NOISE and not is_rounded):
        return False  # with no noise, one level is a difference: a class map has little more
    if spread > _PIXEL_SPREAD + _PIXEL_SPREAD_A_NOISE * noise:
        return False
    means = _means_of_runs(_means_of_runs(rows).T)
    return bool(np.ptp(means) <= _BLOCK_SPREAD + _BLOCK_SPREAD_A_NOISE * noise)


def _means_of_runs(rows: Pixels) -> Pixels:
    """Of about `_BLOCK` rows each."""
    runs = np.array_split(rows, max(1, len(rows) // _BLOCK))
    return np.array([run.mean(axis=0, dtype=np.float32) for run in runs])
