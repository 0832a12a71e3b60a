"""Call the kernel that carries out a pass, on buffers given by their addresses."""

from collections.abc import Iterator

import numpy as np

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
    WarpPass,
)

LANES = 32  # of the resampler's vectors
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


def _planes(step: Pass, source: int, result: int) -> Iterator[tuple[int, int]]:
    planes = step.source.planes
    source_bytes, result_bytes = step.source.nbytes // planes, step.result.nbytes // planes
    return ((source + p * source_bytes, result + p * result_bytes) for p in range(planes))


def _resample(step: ResamplePass, source: int, result: int, scratch: Scratch) -> None:
    _, _, source_width, channels, dtype = step.source
    stride, run, size = source_width * channels, step.result.width * channels, SAMPLE_BYTES[dtype]
    count, pitch = step.taps.weights.shape
    spans, weights = address(step.taps.spans), address(step.taps.weights)
    narrow_rows = step.source.height + 1 if run < LANES else 0
    strip_bytes = (stride if step.horizontal else narrow_rows) * LANES * size
    filtered_bytes = run * LANES * size if step.horizontal else 0
    strip = scratch.reserve(strip_bytes + filtered_bytes + count * (pitch + 1) * 4)
    filtered, paired = strip + strip_bytes, strip + strip_bytes + filtered_bytes
    weight_kind = "I" if dtype == "uint8" else "D"
    if dtype == "uint8":
        kernel(_RESAMPLE, "pair_weights", "IInn", dtype)(weights, paired, count, pitch)
        weights, pitch = paired, pitch + pitch % 2
    table = (spans, weights, pitch, count)
    if step.horizontal:
        across = kernel(_RESAMPLE, "resample_across", f"SSI{weight_kind}nnnnnSS", dtype)
        for at, to in _planes(step, source + step.offset * stride * size, result):
            across(at, to, *table, stride, step.result.height, channels, strip, filtered)
    else:
        down = kernel(_RESAMPLE, "resample_down", f"SSI{weight_kind}nnnnnS", dtype)
        for at, to in _planes(step, source + step.offset * channels * size, result):
            down(at, to, *table, stride, run, step.source.height, strip)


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
    place = kernel(_GEOMETRY, "place", "BBBnnnnnnnnnn", "uint8")
    filled = step.fill is not None
    for at, to in _planes(step, source, result):
        place(at, to, step.fill, filled, size, step.result.width, *x, step.result.height, *y)


def _warp(step: WarpPass, source: int, result: int) -> None:
    _, height, width, channels, dtype = step.source
    sizes = (width, height, step.result.width, step.result.height)
    warp = kernel(_GEOMETRY, "warp", "SSSnnnnnnnffffff", dtype)
    filled = step.fill is not None
    for at, to in _planes(step, source, result):
        warp(at, to, step.fill, filled, step.nearest, channels, *sizes, *step.to_source)


def _alpha(step: AlphaPass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    common = (source, result, planes * height * width, channels)
    if dtype in INTEGER_RANGE:
        top = INTEGER_RANGE[dtype][1]
        kernel(_TONE, "integer_alpha", "SSnnfn", dtype)(*common, top, step.premultiply)
    else:
        kernel(_TONE, "float_alpha", "SSnnn", dtype)(*common, step.premultiply)


def _jitter(step: JitterPass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    shifts = np.array(step.shifts, np.float64)
    kernel(_TONE, "jitter", "SSDnnnfff", dtype)(
        source, result, address(shifts), planes * height * width, channels, len(shifts),
        step.saturation, step.exposure, step.peak,
    )  # fmt: skip


def _normalize(step: NormalizePass, source: int, result: int) -> None:
    planes, height, width, channels, dtype = step.source
    mean, std = np.tile(np.array([step.mean, step.std], np.float32), width)
    kernel(_TONE, "normalize", "SFFFnnf", dtype)(
        source, result, address(mean), address(std), planes * height, width * channels, step.divisor
    )
