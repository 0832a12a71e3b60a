"""Call the kernel that carries out a pass, on buffers given by their addresses."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgbatch.backends.cpu.scratch import Scratch
from imgbatch.jit.native import address, kernel
from imgbatch.plan.mode import INTEGER_RANGE, SAMPLE_BYTES
from imgbatch.plan.passes import (
    AlphaPass,
    JitterPass,
    NormalizePass,
    Pass,
    PlacePass,
    ResamplePass,
    Taps,
    WarpPass,
)

LANES = 32  # of the resampler's vectors
TILE = 448  # samples of each row that the horizontal pass transposes at a time
_RESAMPLE = "imgbatch.backends.cpu.resample"
_GEOMETRY = "imgbatch.backends.cpu.geometry"
_TONE = "imgbatch.backends.cpu.tone"


def launch(step: Pass, source: int, result: int, scratch: Scratch) -> None:
    match step:
        case ResamplePass():
            _resample(step, source, result, scratch)
        case PlacePass():
            _place(step, source, result)
        case WarpPass():
            _warp(step, source, result)
        case AlphaPass():
            _alpha(step, source, result)
        case JitterPass():
            _jitter(step, source, result)
        case NormalizePass():
            _normalize(step, source, result)


def _planes(step: Pass, source: int, result: int) -> Iterable[tuple[int, int]]:
    if (planes := step.source.planes) == 1:
        return ((source, result),)
    source_bytes, result_bytes = step.source.nbytes // planes, step.result.nbytes // planes
    return ((source + p * source_bytes, result + p * result_bytes) for p in range(planes))


class _Table(NamedTuple):
    arguments: tuple[int, int, int, int]  # spans, weights, pitch, count
    weights: NDArray[Any]  # kept alive for its address


def _table(taps: Taps) -> _Table:
    weights, spans = taps.weights, address(taps.spans)
    count, pitch = weights.shape
    if weights.dtype == np.int32:
        paired = np.empty((count, pitch + pitch % 2), np.int32)
        pair = kernel(_RESAMPLE, "pair_weights", "uint8")
        pair(spans, address(weights), address(paired), count, pitch)
        weights = paired
    taps.for_cpu = table = _Table((spans, address(weights), weights.shape[1], count), weights)
    return table


def _resample(step: ResamplePass, source: int, result: int, scratch: Scratch) -> None:
    (_, source_height, source_width, channels, dtype), shape, horizontal, taps, offset, origin = (
        step
    )
    stride, run, size = source_width * channels, shape.width * channels, SAMPLE_BYTES[dtype]
    table, vector = taps.for_cpu or _table(taps), LANES * size
    x, y = (origin, offset) if horizontal else (offset, origin)
    planes = _planes(step, source + (y * stride + x * channels) * size, result)
    if horizontal:
        strip = scratch.reserve((stride + run + TILE) * vector)
        filtered, tile = strip + stride * vector, strip + (stride + run) * vector
        across = kernel(_RESAMPLE, "resample_across", dtype)
        for at, to in planes:
            across(at, to, *table.arguments, stride, shape.height, channels, strip, filtered, tile)
    else:
        strip = scratch.reserve((source_height + 1) * vector if run < LANES else 0)
        down = kernel(_RESAMPLE, "resample_down", dtype)
        for at, to in planes:
            down(at, to, *table.arguments, stride, run, strip)


def _place(step: PlacePass, source: int, result: int) -> None:
    size = step.source.channels * SAMPLE_BYTES[step.source.dtype]
    axes = []
    for axis, unit in enumerate((size, size * step.source.width)):
        low, high, direction = step.window[axis], step.window[axis + 2], step.step[axis]
        first = low if direction > 0 else high - 1
        start = (first - step.origin[axis]) * direction
        source += first * unit
        axes.append((start, start + high - low, direction * unit))
    x, y = reversed(axes) if step.transpose else axes
    place = kernel(_GEOMETRY, "place", "uint8")
    row = step.fill and step.fill * step.result.width
    for at, to in _planes(step, source, result):
        place(at, to, row, bool(row), size, step.result.width, *x, step.result.height, *y)


def _warp(step: WarpPass, source: int, result: int) -> None:
    _, height, width, channels, dtype = step.source
    sizes = (width, height, step.result.width, step.result.height)
    warp = kernel(_GEOMETRY, "warp", dtype)
    filled = step.fill is not None
    for at, to in _planes(step, source, result):
        warp(at, to, step.fill, filled, step.nearest, channels, *sizes, *step.to_source)


def _alpha(step: AlphaPass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    common = (source, result, planes * height * width, channels)
    if dtype in INTEGER_RANGE:
        top = INTEGER_RANGE[dtype][1]
        kernel(_TONE, "integer_alpha", dtype)(*common, top, step.premultiply)
    else:
        kernel(_TONE, "float_alpha", dtype)(*common, step.premultiply)


def _jitter(step: JitterPass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    shifts = np.array(step.shifts, np.float64)
    kernel(_TONE, "jitter", dtype)(
        source, result, address(shifts), planes * height * width, channels, len(shifts),
        step.saturation, step.exposure, step.peak,
    )  # fmt: skip


@functools.lru_cache(maxsize=64)
def _row_of(values: tuple[float, ...], width: int) -> NDArray[np.float32]:
    return np.tile(np.array(values, np.float32), width)


def _normalize(step: NormalizePass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    mean, std = _row_of(step.mean, width), _row_of(step.std, width)
    kernel(_TONE, "normalize", dtype)(
        source, result, address(mean), address(std), planes * height, width * channels, step.divisor
    )
