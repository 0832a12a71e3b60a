"""The kernel that weighs taps. It follows Pillow's arithmetic step by step, with C's `sin`."""

import math

import numpy as np

from imgbatch.jit.compiler import Float64s, Int32s, Pointer, inlined
from imgbatch.plan.operations import FILTER_RADIUS
from imgbatch.plan.passes import WEIGHT_BITS

_BOX, _BILINEAR, _BICUBIC, _LANCZOS, _GAUSSIAN = (
    list(FILTER_RADIUS).index(name)
    for name in ("box", "bilinear", "bicubic", "lanczos", "gaussian")
)
_HAMMING_BASE, _HAMMING_SWING = float(np.float32(0.54)), float(np.float32(0.46))


@inlined
def _sinc(x: float) -> float:
    return 1.0 if x == 0.0 else math.sin(x * math.pi) / (x * math.pi)


@inlined
def _weight(kind: int, x: float) -> float:
    t = abs(x)
    if kind == _BOX:
        return 1.0 if -0.5 < x <= 0.5 else 0.0
    if kind == _BICUBIC:
        if t < 1.0:
            return (1.5 * t - 2.5) * t * t + 1.0
        return (((t - 5.0) * t + 8.0) * t - 4.0) * -0.5 if t < 2.0 else 0.0
    if kind == _LANCZOS:
        return _sinc(x) * _sinc(x / 3.0) if -3.0 <= x < 3.0 else 0.0
    if kind == _GAUSSIAN:
        return math.exp(-4.0 * t * t)
    if t >= 1.0:
        return 0.0
    if kind == _BILINEAR:
        return 1.0 - t
    window = _HAMMING_BASE + _HAMMING_SWING * math.cos(t * math.pi)
    return 1.0 if t == 0.0 else _sinc(t) * window


@inlined
def _quantise(weights: Pointer, fixed: Pointer, row: int, count: int) -> tuple[int, int]:
    """Trim the taps at either end that round to nothing: how many are skipped, and then kept."""
    kept = skipped = 0
    for k in range(count):
        scaled = weights[row + k] * (1 << WEIGHT_BITS)
        weight = int(scaled + (0.5 if scaled >= 0.0 else -0.5))
        if weight != 0:
            fixed[row + k - skipped] = weight
            kept = k + 1 - skipped
        elif kept == 0:
            skipped += 1
    return (skipped, kept) if kept else (0, 1)


def weigh_taps(
    spans: Int32s, weights: Float64s, fixed: Int32s, quantised: int, pitch: int,
    skip: int, count: int, kind: int, extent: int, repeat_edges: int,
    start: float, step: float, stretch: float, reach: float,
) -> None:  # fmt: skip
    """Fill the zeroed rows of `weights` for outputs `skip` to `skip + count`.

    If `quantised`, fill those of `fixed` too. After the spans comes the range that they cover.
    """
    shrink, lowest, highest = 1.0 / stretch, extent, 0
    for i in range(count):
        centre = start + (skip + i + 0.5) * step
        low = math.floor(centre - reach + 0.5)
        high = math.floor(centre + reach + 0.5)
        if kind == _GAUSSIAN:
            # It is not 0 at its radius, and DALI keeps the tap at -radius, not the one at +radius.
            low, high = -math.floor(0.5 + reach - centre), -math.floor(0.5 - reach - centre)
        first = min(max(low, 0), extent - 1)
        last = min(max(high - 1, first), extent - 1)
        if not repeat_edges:
            low, high = first, last + 1
        row = i * pitch
        total = 0.0
        for j in range(low, high):
            weight = _weight(kind, (j - centre + 0.5) * shrink)
            weights[row + min(max(j, first), last) - first] += weight
            total += weight
        if total != 0.0:
            for k in range(last + 1 - first):
                weights[row + k] /= total
        taps = last + 1 - first
        if quantised:
            skipped, taps = _quantise(weights, fixed, row, taps)
            first += skipped
        spans[2 * i], spans[2 * i + 1] = first, taps
        lowest, highest = min(lowest, first), max(highest, first + taps)
    spans[2 * count], spans[2 * count + 1] = lowest, highest
