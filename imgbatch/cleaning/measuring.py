"""What one decoded picture is reduced to: a digest, a sketch and the moments of its channels."""

import functools
import itertools
import math

import numpy as np
import xxhash

from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.cleaning.inspection import SKETCH_LENGTH, SKETCH_UNIT, Moments
from imgbatch.codecs import convert
from imgbatch.codecs.picture import Picture, Pixels, direct_mode
from imgbatch.jit.native import address, kernel
from imgbatch.plan.geometry import Size
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import INTEGER_RANGE
from imgbatch.plan.operations import turn_upright
from imgbatch.plan.passes import Buffer

_SIDE = 8  # in cells
_TO_YCBCR = (0.299, 0.587, 0.114), (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813)
_CHROMA_WAVES = 3
_FRACTION_BITS = 24
_GLANCE = slice(None), slice(None, None, 61), slice(None, None, 61)


def as_shown(picture: Picture, orientation: int) -> Picture:
    """Upright, and in the fewest channels, so that how a file stores it makes no difference."""
    picture = convert.expand(picture)
    pixels, mode = picture.pixels, picture.mode
    if mode.color != "bands":
        is_gray = mode.color == "rgb" and _is_gray(pixels[_GLANCE]) and _is_gray(pixels)
        kept = [0] if is_gray or mode.color == "gray" else [0, 1, 2]
        kept += [mode.channels - 1] * (mode.has_alpha and not convert.is_opaque(pixels))
        if len(kept) < mode.channels:
            pixels, mode = pixels.take(kept, axis=-1), direct_mode(len(kept), mode.dtype)
    if orientation != 1:
        turn = turn_upright(Size(pixels.shape[2], pixels.shape[1]), orientation)
        pixels = CpuBackend().run(pixels, lower((turn,), Buffer.of(pixels), Content(mode, None)))
    return picture._replace(pixels=pixels, mode=mode)


def _is_gray(pixels: Pixels) -> bool:
    red, green, blue = (pixels[..., channel] for channel in range(3))
    return np.array_equal(red, green) and np.array_equal(green, blue)


def digest_of(shown: Picture) -> bytes:
    pixels = shown.pixels
    hashed = xxhash.xxh3_128(f"{pixels.shape} {pixels.dtype.str} {shown.depth}".encode())
    hashed.update(pixels.data)
    return hashed.digest()


def cells_and_moments(shown: Picture) -> tuple[Pixels, Moments]:
    """The mean of each cell of a grid. Moments leave out samples that are no data."""
    *_, width, channels = (pixels := shown.pixels).shape
    counts = np.full(channels, pixels.size // channels)
    if (missing := _missing(shown)) is not None:
        counts -= missing.reshape(-1, channels).sum(axis=0)
        pixels = np.where(missing, pixels.dtype.type(0), pixels)
    rows, scratch = pixels.size // (width * channels), np.zeros((2, width * channels))
    cells, squares = np.zeros((_SIDE, _SIDE, channels)), np.zeros(channels)
    add = kernel("imgbatch.cleaning.cell_sums", "cell_sums", shown.mode.dtype)
    add(address(pixels), rows, width, channels, _SIDE, *map(address, (*scratch, cells, squares)))
    peak = INTEGER_RANGE.get(shown.mode.dtype, (0, 1))[1]
    moments = Moments(
        counts.tolist(),
        (cells.sum(axis=(0, 1)) / (_SIDE**2 * peak)).tolist(),
        (squares / float(_SIDE * peak) ** 2).tolist(),
    )
    return cells / (rows * width), moments


def _missing(shown: Picture) -> Pixels | None:
    pixels, no_data = shown.pixels, shown.calibration.no_data if shown.calibration else None
    missing = None if no_data is None else pixels == no_data
    if pixels.dtype.kind == "f":
        missing = ~np.isfinite(pixels) if missing is None else missing | ~np.isfinite(pixels)
    return missing


def has_sketch(shown: Picture) -> bool:
    """In anything but one 8-bit picture, a difference too small to see may be the very data."""
    is_still = len(shown.pixels) == 1 and not shown.depth
    return is_still and shown.mode.dtype == "uint8" and shown.mode.color != "bands"


def sketch_of(shown: Picture, cells: Pixels) -> bytes:
    """The lowest frequencies of the picture on black. `cells` are its own.

    The distance between two is at most the root mean square of their pictures' difference. The
    sums are of integers, so that every machine gets the same.
    """
    if shown.mode.has_alpha:
        cells, _ = cells_and_moments(convert.to_color(shown, "rgb", (0, 0, 0)))
    levels = np.broadcast_to(cells * SKETCH_UNIT, (_SIDE, _SIDE, 3)).astype(np.int64)
    return ((_projection() @ levels.ravel()) >> _FRACTION_BITS).astype("<i2").tobytes()


@functools.cache
def _projection() -> Pixels:
    waves = np.cos(np.pi / _SIDE * np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True) * math.sqrt(_SIDE)
    lowest = sorted(itertools.product(range(_SIDE), repeat=2), key=lambda f: math.hypot(*f))
    luma, *chromas = _TO_YCBCR
    terms = [(weights, lowest[0]) for weights in chromas]  # those that vary most come first
    terms += [(luma, wave) for wave in lowest[: SKETCH_LENGTH - 2 * _CHROMA_WAVES]]
    terms += [(weights, wave) for weights in chromas for wave in lowest[1:_CHROMA_WAVES]]
    rows = [
        np.multiply.outer(np.outer(waves[down], waves[across]), weights).ravel()
        for weights, (down, across) in terms
    ]
    return np.array(np.rint(np.array(rows) * 2**_FRACTION_BITS), np.int64)
