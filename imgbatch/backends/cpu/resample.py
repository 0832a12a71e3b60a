"""The resampling kernels. One vector loop serves both directions and any number of channels."""

from imgbatch.backends.cpu.launch import LANES
from imgbatch.backends.cpu.vectors import (
    BLOCK,
    LOW_BITS,
    copy_run,
    gather_block,
    prefetch,
    scatter_block,
    weigh,
)
from imgbatch.jit.compiler import Pointer, inlined

_CACHE_LINE = 64


def pair_weights(spans: Pointer, weights: Pointer, paired: Pointer, count: int, pitch: int) -> None:
    """Rewrite fixed-point weights as `weigh` reads them; `paired` has the next even pitch."""
    low_mask = (1 << LOW_BITS) - 1
    for i in range(count):
        taps = spans[2 * i + 1]
        for k in range(-(taps % 2), taps, 2):
            first = weights[i * pitch + k] if k >= 0 else 0
            second = weights[i * pitch + k + 1]
            at = i * (pitch + pitch % 2) + k + taps % 2
            paired[at] = (first & low_mask) | (second & low_mask) << 16
            paired[at + 1] = (first >> LOW_BITS & 0xFFFF) | (second >> LOW_BITS) << 16


def resample_down(
    source: Pointer, result: Pointer, spans: Pointer, weights: Pointer, pitch: int,
    count: int, stride: int, run: int, height: int, strip: Pointer,
) -> None:  # fmt: skip
    """Make `count` rows of `run` samples from `height` rows that lie `stride` apart.

    Rows narrower than a vector are first spread out in `strip`, which holds `height` + 1 vectors.
    """
    if run < LANES:
        for y in range(height):
            copy_run(strip, (y + 1) * LANES, source, y * stride, run)
        for y in range(count):
            at, taps = (spans[2 * y] + 1) * LANES, spans[2 * y + 1]
            weigh(strip, 0, strip, at, LANES, weights, y * pitch, taps)
            copy_run(result, y * run, strip, 0, run)
        return
    for y in range(count):
        at, taps = spans[2 * y] * stride, spans[2 * y + 1]
        for start in range(0, run, LANES):
            x = min(start, run - LANES)  # the last vector overlaps the one before it
            weigh(result, y * run + x, source, at + x, stride, weights, y * pitch, taps)


@inlined
def _gather(strip: Pointer, image: Pointer, at: int, stride: int, rows: int, run: int) -> None:
    if rows == LANES and run >= BLOCK:
        for start in range(0, run, BLOCK):
            i = min(start, run - BLOCK)
            gather_block(strip, i * LANES, image, at + i, stride)
    else:
        for lane in range(rows):
            for i in range(run):
                strip[i * LANES + lane] = image[at + lane * stride + i]


@inlined
def _scatter(strip: Pointer, image: Pointer, to: int, stride: int, rows: int, run: int) -> None:
    if rows == LANES and run >= BLOCK:
        for start in range(0, run, BLOCK):
            i = min(start, run - BLOCK)
            scatter_block(strip, i * LANES, image, to + i, stride)
    else:
        for lane in range(rows):
            for i in range(run):
                image[to + lane * stride + i] = strip[i * LANES + lane]


def resample_across(
    source: Pointer, result: Pointer, spans: Pointer, weights: Pointer, pitch: int,
    count: int, stride: int, height: int, channels: int, strip: Pointer, filtered: Pointer,
) -> None:  # fmt: skip
    """Make `height` rows of `count` pixels: transpose a strip, filter it, and transpose it back.

    `strip` holds LANES source rows and `filtered` LANES result rows.
    """
    low, high = stride, 0
    for x in range(count):
        low, high = min(low, spans[2 * x]), max(high, spans[2 * x] + spans[2 * x + 1])
    rows, run = min(height, LANES), count * channels
    step = channels * LANES
    share = LANES * stride // count
    for start in range(0, height, LANES):
        y = min(start, height - rows)
        _gather(strip, source, y * stride + low * channels, stride, rows, (high - low) * channels)
        for x in range(count):
            # The hardware cannot follow LANES rows at once, so fetch the next strip meanwhile.
            ahead = (y + LANES) * stride + x * share
            for line in range(ahead, ahead + share, _CACHE_LINE):
                prefetch(source, line)
            at, taps = (spans[2 * x] - low) * step, spans[2 * x + 1]
            for lane in range(0, step, LANES):
                weigh(filtered, x * step + lane, strip, at + lane, step, weights, x * pitch, taps)
        _scatter(filtered, result, y * run, run, rows, run)
