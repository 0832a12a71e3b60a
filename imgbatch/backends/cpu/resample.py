"""The resampling kernels. One vector loop serves both directions and any number of channels."""

from typing import Annotated

from imgbatch.backends.cpu.launch import LANES, TILE
from imgbatch.backends.cpu.vectors import (
    BLOCK,
    LOW_BITS,
    copy_run,
    gather_block,
    prefetch,
    scatter_block,
    weigh,
)
from imgbatch.jit.compiler import Int32s, Pointer, Samples, inlined

Weights = Annotated[Pointer, lambda dtype: "int32" if dtype == "uint8" else "float64"]
_CACHE_LINE = 64


def pair_weights(spans: Int32s, weights: Int32s, paired: Int32s, count: int, pitch: int) -> None:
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


@inlined
def _covered(spans: Pointer, count: int) -> tuple[int, int]:
    low, high = spans[0], spans[0]
    for i in range(count):
        low, high = min(low, spans[2 * i]), max(high, spans[2 * i] + spans[2 * i + 1])
    return low, high


def resample_down(
    source: Samples, result: Samples, spans: Int32s, weights: Weights, pitch: int,
    count: int, stride: int, run: int, strip: Samples,
) -> None:  # fmt: skip
    """Make `count` rows of `run` samples from rows that lie `stride` apart.

    Rows narrower than a vector are first spread out in `strip`: a vector each, and one more.
    """
    if run < LANES:
        low, high = _covered(spans, count)
        for y in range(low, high):
            copy_run(strip, (y - low + 1) * LANES, source, y * stride, run)
        for y in range(count):
            at, taps = (spans[2 * y] - low + 1) * LANES, spans[2 * y + 1]
            weigh(strip, 0, strip, at, LANES, weights, y * pitch, taps)
            copy_run(result, y * run, strip, 0, run)
        return
    for y in range(count):
        at, taps = spans[2 * y] * stride, spans[2 * y + 1]
        for start in range(0, run, LANES):
            x = min(start, run - LANES)  # the last vector overlaps the one before it
            weigh(result, y * run + x, source, at + x, stride, weights, y * pitch, taps)


@inlined
def _crowded(stride: int) -> bool:
    """Rows so far apart fall in the same few sets of the cache, and must go by way of a tile."""
    return (stride + 8) % 2048 < 16


@inlined
def _gather(
    strip: Pointer, image: Pointer, at: int, stride: int, rows: int, run: int, tile: Pointer
) -> None:
    if rows < LANES or run < BLOCK:
        for lane in range(rows):
            for i in range(run):
                strip[i * LANES + lane] = image[at + lane * stride + i]
        return
    for start in range(0, run, TILE):
        left = min(start, run - BLOCK)
        width = min(TILE, run - left)
        source, corner, pitch = image, at + left, stride
        if _crowded(stride):
            source, corner, pitch = tile, 0, TILE
            for lane in range(LANES):
                copy_run(tile, lane * TILE, image, at + lane * stride + left, width)
        for block in range(0, width, BLOCK):
            i = min(block, width - BLOCK)
            gather_block(strip, (left + i) * LANES, source, corner + i, pitch)


@inlined
def _scatter(strip: Pointer, image: Pointer, to: int, rows: int, run: int, tile: Pointer) -> None:
    if rows < LANES or run < BLOCK:
        for lane in range(rows):
            for i in range(run):
                image[to + lane * run + i] = strip[i * LANES + lane]
        return
    for start in range(0, run, TILE):
        left = min(start, run - BLOCK)
        width = min(TILE, run - left)
        result, corner, pitch = (tile, 0, TILE) if _crowded(run) else (image, to + left, run)
        for block in range(0, width, BLOCK):
            i = min(block, width - BLOCK)
            scatter_block(strip, (left + i) * LANES, result, corner + i, pitch)
        for lane in range(LANES if _crowded(run) else 0):
            copy_run(image, to + lane * run + left, tile, lane * TILE, width)


def resample_across(
    source: Samples, result: Samples, spans: Int32s, weights: Weights, pitch: int,
    count: int, stride: int, height: int, channels: int,
    strip: Samples, filtered: Samples, tile: Samples,
) -> None:  # fmt: skip
    """Make `height` rows of `count` pixels: transpose a strip, filter it, and transpose it back.

    `strip` holds LANES source rows, `filtered` LANES result rows, and `tile` LANES of TILE samples.
    """
    low, high = _covered(spans, count)
    rows, used, run = min(height, LANES), (high - low) * channels, count * channels
    step = channels * LANES
    share = LANES * stride // count
    for start in range(0, height, LANES):
        y = min(start, height - rows)
        _gather(strip, source, y * stride + low * channels, stride, rows, used, tile)
        for x in range(count):
            # The hardware cannot follow LANES rows at once, so fetch the next strip meanwhile.
            ahead = (y + LANES) * stride + x * share
            for line in range(ahead, ahead + share, _CACHE_LINE):
                prefetch(source, line)
            at, taps, row = (spans[2 * x] - low) * step, spans[2 * x + 1], x * pitch
            if channels == 3:  # the same loop, which a constant count unrolls
                for lane in range(0, 3 * LANES, LANES):
                    weigh(
                        filtered, x * step + lane, strip, at + lane, 3 * LANES, weights, row, taps
                    )
                continue
            for lane in range(0, step, LANES):
                weigh(filtered, x * step + lane, strip, at + lane, step, weights, row, taps)
        _scatter(filtered, result, y * run, rows, run, tile)
