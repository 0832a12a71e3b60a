"""The kernels that place and warp one plane."""

import math

import numpy as np

from imgbatch.backends.cpu.vectors import BLOCK, copy_run, mirror_block, mix_one, mix_three
from imgbatch.jit.compiler import Bytes, Pointer, Samples, inlined

_TILE = 32  # a transposed copy stays in the cache if it goes tile by tile


@inlined
def _copy_pixels(
    result: Pointer, to: int, source: Pointer, at: int, step: int, count: int, size: int
) -> None:
    """Copy `count` pixels of `size` bytes, which lie `step` apart in the source."""
    if step == size:
        copy_run(result, to, source, at, count * size)
    elif size == 3 and step == -3 and count >= BLOCK:
        for start in range(0, count, BLOCK):
            i = min(start, count - BLOCK)
            mirror_block(result, to + i * 3, source, at - (i + BLOCK - 1) * 3)
    elif size == 1:
        for i in range(count):
            result[to + i] = source[at + i * step]
    # With a constant size, the copy is a move or two and not a call.
    elif size == 3:
        for i in range(count):
            copy_run(result, to + i * 3, source, at + i * step, 3)
    elif size == 4:
        for i in range(count):
            copy_run(result, to + i * 4, source, at + i * step, 4)
    else:
        for i in range(count):
            copy_run(result, to + i * size, source, at + i * step, size)


@inlined
def _repeat(result: Pointer, to: int, source: Pointer, at: int, count: int, size: int) -> None:
    done = min(count, 1) * size
    copy_run(result, to, source, at, done)
    while done < count * size:
        more = min(done, count * size - done)
        copy_run(result, to + done, result, to, more)
        done += more


def place(
    source: Bytes, result: Bytes, fill: Bytes, filled: int, size: int,
    width: int, x0: int, x1: int, x_step: int,
    height: int, y0: int, y1: int, y_step: int,
) -> None:  # fmt: skip
    """Result pixel (x0 + i, y0 + j) is the `size` bytes at source + i * x_step + j * y_step.

    Outside x0..x1 and y0..y1 it is from the row `fill` if `filled`, or else the nearest inside.
    """
    left, right = min(max(x0, 0), width), min(max(x1, 0), width)
    band = _TILE if abs(x_step) > size else width
    for tile in range((right - left + band - 1) // band):
        start = left + tile * band
        count = min(band, right - start)
        for y in range(height):
            if not filled or y0 <= y < y1:
                at = (min(max(y, y0), y1 - 1) - y0) * y_step + (start - x0) * x_step
                _copy_pixels(result, (y * width + start) * size, source, at, x_step, count, size)
    for y in range(height):
        row, after = y * width * size, (y * width + right) * size
        if filled:
            copy_run(result, row, fill, 0, (left if y0 <= y < y1 else right) * size)
            copy_run(result, after, fill, 0, (width - right) * size)
        else:
            at = (min(max(y, y0), y1 - 1) - y0) * y_step
            _repeat(result, row, source, at, left, size)
            _repeat(result, after, source, at + (x1 - 1 - x0) * x_step, width - right, size)


@inlined
def _pixel(i: int, j: int, source: tuple[int, int, int, int]) -> int:
    """Where pixel (i, j) starts, or -1 where the fill shows."""
    width, height, channels, filled = source
    if filled and not (0 <= i < width and 0 <= j < height):
        return -1
    return (min(max(j, 0), height - 1) * width + min(max(i, 0), width - 1)) * channels


def warp(
    source: Samples, result: Samples, fill: Samples, filled: int, nearest: int, channels: int,
    source_width: int, source_height: int, width: int, height: int,
    a: float, b: float, c: float, d: float, e: float, f: float,
) -> None:  # fmt: skip
    shape, stride = (source_width, source_height, channels, filled), source_width * channels
    for y in range(height):
        for x in range(width):
            u = (a * (x + 0.5) + b * (y + 0.5)) + c
            v = (d * (x + 0.5) + e * (y + 0.5)) + f
            to = (y * width + x) * channels
            if nearest:
                at = _pixel(math.floor(u), math.floor(v), shape)
                for k in range(channels):
                    result[to + k] = fill[k] if at < 0 else source[at + k]
                continue
            left, top = np.floor(u - 0.5), np.floor(v - 0.5)
            s, t, i, j = (u - 0.5) - left, (v - 0.5) - top, int(left), int(top)
            if 0 <= i < source_width - 1 and 0 <= j < source_height - 1:
                at = j * stride + i * channels
                corners = at, at + channels, at + stride, at + stride + channels
            else:
                corners = (
                    _pixel(i, j, shape), _pixel(i + 1, j, shape),
                    _pixel(i, j + 1, shape), _pixel(i + 1, j + 1, shape),
                )  # fmt: skip
            if channels >= 3:
                mix_three(result, to, source, fill, corners, 0, s, t)
            for k in range(3 if channels >= 3 else 0, channels):
                mix_one(result, to, source, fill, corners, k, s, t)
