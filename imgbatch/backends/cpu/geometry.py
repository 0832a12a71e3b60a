"""The kernels that place and warp one plane."""

import math

from imgbatch.backends.cpu.vectors import copy_run, put
from imgbatch.jit.compiler import Pointer, inlined

_TILE = 32  # a transposed copy stays in the cache if it goes tile by tile


@inlined
def _copy_pixels(
    result: Pointer, to: int, source: Pointer, at: int, step: int, count: int, size: int
) -> None:
    """Copy `count` pixels of `size` bytes, which lie `step` apart in the source."""
    if step == size:
        copy_run(result, to, source, at, count * size)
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
    source: Pointer, result: Pointer, fill: Pointer, filled: int, size: int,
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
def _pixel(i: int, j: int, width: int, height: int, filled: int) -> int:
    """The number of pixel (i, j), or -1 where the fill shows."""
    if filled and not (0 <= i < width and 0 <= j < height):
        return -1
    return min(max(j, 0), height - 1) * width + min(max(i, 0), width - 1)


@inlined
def _sample(source: Pointer, fill: Pointer, pixel: int, channels: int, channel: int) -> Pointer:
    return fill[channel] if pixel < 0 else source[pixel * channels + channel]


@inlined
def _mix(left: float, right: float, share: float) -> float:
    return left * (1.0 - share) + right * share


def warp(
    source: Pointer, result: Pointer, fill: Pointer, filled: int, nearest: int, channels: int,
    source_width: int, source_height: int, width: int, height: int,
    a: float, b: float, c: float, d: float, e: float, f: float,
) -> None:  # fmt: skip
    for y in range(height):
        for x in range(width):
            u = (a * (x + 0.5) + b * (y + 0.5)) + c
            v = (d * (x + 0.5) + e * (y + 0.5)) + f
            to = (y * width + x) * channels
            if nearest:
                pixel = _pixel(math.floor(u), math.floor(v), source_width, source_height, filled)
                for k in range(channels):
                    result[to + k] = _sample(source, fill, pixel, channels, k)
                continue
            i, j = math.floor(u - 0.5), math.floor(v - 0.5)
            s, t = (u - 0.5) - i, (v - 0.5) - j
            if 0 <= i < source_width - 1 and 0 <= j < source_height - 1:
                p00 = j * source_width + i
                p10, p01, p11 = p00 + 1, p00 + source_width, p00 + source_width + 1
            else:
                p00 = _pixel(i, j, source_width, source_height, filled)
                p10 = _pixel(i + 1, j, source_width, source_height, filled)
                p01 = _pixel(i, j + 1, source_width, source_height, filled)
                p11 = _pixel(i + 1, j + 1, source_width, source_height, filled)
            for k in range(channels):
                v00, v10 = (
                    _sample(source, fill, p00, channels, k),
                    _sample(source, fill, p10, channels, k),
                )
                v01, v11 = (
                    _sample(source, fill, p01, channels, k),
                    _sample(source, fill, p11, channels, k),
                )
                put(result, to + k, _mix(_mix(v00, v10, s), _mix(v01, v11, s), t))
