"""Whether one picture is another, resized or re-encoded.

Resampling and compression leave small errors along every edge. Another digit, or another colour,
leaves a large one in one place. So the two are compared pixel by pixel, and no place may differ by
much more than edges do in general. Every limit is in 8-bit levels.
"""

import math

import numpy as np
from PIL import Image

from imgbatch.codecs.picture import Pixels
from imgbatch.plan.geometry import Box

Sides = tuple[int, int]
# None stands for OpenCV's default: bilinear, with no antialiasing.
_FILTERS = (*sorted(set(Image.Resampling) - {Image.Resampling.HAMMING}), None)
_ROWS_TRIED = 96
_GLANCE, _GLANCE_LIMIT = (16, 16), 24
_GLANCED_SIDE = 128  # under it, the glance saves no time, and its cells are too small
_LEAST_SIDE = 16  # under it, too many pictures look alike
_FULL_CONTRAST = 32  # the limits shrink for a picture with less
_EDGE = 32  # a larger step from one pixel to the next counts as no more of an edge
_ROUNDING = 0.5
# The most that one place may differ: as a multiple of the error along edges, and outright.
_PHOTO, _DRAWING = (10, 22), (8, 18)
# A page, a screenshot or a product on white has so much area that is flat, or of one level.
_DRAWING_IS_FLAT, _DRAWING_IS_PAPER, _PAPER_LEVELS = 0.65, 0.5, 5
_LEGIBLE_SHRINK = 2.2  # beyond it, the small print of a drawing can change unseen
# Beyond this shrink, halving again would hide a changed digit, so print is also judged in full.
_FINE_SHRINK, _FINE_LIMIT, _FINE_PLACES, _FINE_REACH = 1.5, 19, 16, 5
_SHIFT_BLOCK, _SHIFT_LIMIT = 4, 2  # the deviation of such blocks' means, which a shift raises
# By the side of a block: the most that its mean may differ, in brightness and in colour.
_BLOCK_LIMITS = {2: (math.inf, 32), 8: (8, 11), 32: (4.5, 4)}


def distance(one: Image.Image, other: Image.Image) -> float:
    """Up to 1 for a copy, and less for a better one. Both are upright; alpha is not all opaque."""
    large, small = sorted((one, other), key=lambda image: -image.width * image.height)
    size = min(large.width, small.width), min(large.height, small.height)
    if min(size) < _LEAST_SIDE or large.has_transparency_data != small.has_transparency_data:
        return math.inf
    if large.has_transparency_data:
        return max(
            map(distance, _on_black_and_alpha(large), _on_black_and_alpha(small), strict=True)
        )
    if min(size) >= _GLANCED_SIDE and _differs_at_a_glance(large, small):
        return math.inf
    small = small.resize(size, Image.Resampling.BICUBIC)
    resized = large if large.size == size else _resized_like(large, small)
    shrink = max(large.width / size[0], large.height / size[1])
    expected = _planes(resized)
    difference = _planes(small) - expected
    steps = _steps_to_neighbours(expected[0])
    edges = np.minimum(np.abs(steps).max(axis=0), _EDGE)
    is_drawing = np.mean(edges <= 1) >= _DRAWING_IS_FLAT or _is_on_paper(large)
    if is_drawing and shrink > _LEGIBLE_SHRINK:
        return math.inf
    if shrink > _FINE_SHRINK and _print_differs(large, resized, small):
        return math.inf
    error = difference[0].ravel()
    error = np.abs(error if large.size == size else _unexplained(error, steps))
    along_edges = np.average(error, weights=edges) if edges.any() else 0
    multiple, most = _DRAWING if is_drawing else _PHOTO
    worst = max(error.max() / min(multiple * (along_edges + _ROUNDING), most), _areas(difference))
    contrast = np.clip(np.ptp(expected, axis=(1, 2)).max(), _ROUNDING, _FULL_CONTRAST)
    return float(worst * _FULL_CONTRAST / contrast)


def _on_black_and_alpha(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    *colours, alpha = image.convert("RGBA").convert("RGBa").split()
    return Image.merge("RGB", colours), alpha


def _differs_at_a_glance(one: Image.Image, other: Image.Image) -> bool:
    grid, other_grid = (_gray(each.resize(_GLANCE, Image.Resampling.BOX)) for each in (one, other))
    return bool(np.abs(grid - other_grid).max() > _GLANCE_LIMIT)


def _gray(image: Image.Image) -> Pixels:
    return np.asarray(image.convert("L"), np.int16)


def _resized_like(large: Image.Image, small: Image.Image) -> Image.Image:
    """With the filter that comes closest, so that its errors need not be allowed for."""
    gray, wanted = large.convert("L"), _gray(small)
    # The filters are tried on the rows that have most detail.
    rows, scale = min(_ROWS_TRIED, small.height), large.height / small.height
    detail = np.abs(np.diff(wanted)).sum(axis=1)
    top = int(np.convolve(detail, np.ones(rows, np.int64), "valid").argmax())
    band = 0, top * scale, large.width, min((top + rows) * scale, large.height)

    def error(filter: Image.Resampling | None) -> int:
        tried = np.asarray(_resized(gray, band, (small.width, rows), filter))
        return int(np.square(tried - wanted[top : top + rows], dtype=np.int64).sum())

    return _resized(large, (0, 0, *large.size), small.size, min(_FILTERS, key=error))


def _resized(
    image: Image.Image, box: Box, size: Sides, filter: Image.Resampling | None
) -> Image.Image:
    if filter is not None:
        return image.resize(size, filter, box)
    return image.transform(size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)


def _planes(image: Image.Image) -> Pixels:
    """Y, Cb and Cr at half the size, where most of JPEG's noise has cancelled out."""
    half = image.resize((image.width // 2, image.height // 2), Image.Resampling.BILINEAR)
    return np.array([np.asarray(band) for band in half.convert("YCbCr").split()], np.float32)


def _steps_to_neighbours(plane: Pixels) -> Pixels:
    """One row for each of the four neighbours."""
    padded = np.pad(plane, 1, "edge")
    around = padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]
    return np.reshape([neighbour - plane for neighbour in around], (4, -1))


def _is_on_paper(image: Image.Image) -> bool:
    counts = np.convolve(image.convert("L").histogram(), np.ones(_PAPER_LEVELS))
    return bool(counts.max() >= _DRAWING_IS_PAPER * image.width * image.height)


def _print_differs(large: Image.Image, resized: Image.Image, small: Image.Image) -> bool:
    """Whether any 2x2 pixels differ much, where `large` has marks on a plain ground."""
    error = _gray(small) - _gray(resized)
    sums = np.abs(error[1:, 1:] + error[:-1, 1:] + error[1:, :-1] + error[:-1, :-1])
    places = np.argwhere(sums > 4 * _FINE_LIMIT)
    worst = places[np.argsort(-sums[*places.T], kind="stable")[:_FINE_PLACES], ::-1] + 1
    scale = np.divide(large.size, small.size)
    starts = np.maximum(worst - _FINE_REACH, 0) * scale
    ends = np.minimum(worst + _FINE_REACH, small.size) * scale
    return any(_is_on_paper(large.crop(box)) for box in np.hstack([starts, ends]).tolist())


def _unexplained(error: Pixels, steps: Pixels) -> Pixels:
    """Less what a sharper or softer filter, and a shift by part of a pixel, account for."""
    damping = 100 * np.eye(len(steps))  # a flat picture determines no weights
    weights = np.linalg.solve(steps @ steps.T + damping, steps @ error)
    unexplained: Pixels = error - weights.astype(np.float32) @ steps
    return unexplained


def _areas(difference: Pixels) -> float:
    """How far the means of blocks differ, as a share of their limit."""
    shares = [_block_means(difference[0], _SHIFT_BLOCK).std() / _SHIFT_LIMIT]
    for side, (brightness, colour) in _BLOCK_LIMITS.items():
        for plane, limit in zip(difference, (brightness, colour, colour), strict=True):
            shares.append(np.abs(_block_means(plane, side)).max() / limit)
    return float(max(shares))


def _block_means(plane: Pixels, side: int) -> Pixels:
    height, width = plane.shape
    blocks = max(1, width // side), max(1, height // side)
    return np.asarray(Image.fromarray(plane).resize(blocks, Image.Resampling.BOX))
