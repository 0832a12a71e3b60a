"""The kernels that change each pixel on its own."""

import numpy as np

from imgbatch.backends.cpu.vectors import put
from imgbatch.jit.compiler import Float32s, Float64s, Pointer, Samples, inlined


@inlined
def _scale_colours(
    source: Pointer, result: Pointer, pixels: int, channels: int, top: float, forward: int
) -> None:
    """Float64 quotients are exact here, and unlike integer ones they vectorise."""
    for pixel in range(pixels):
        at = pixel * channels
        alpha = source[at + channels - 1]
        for k in range(channels - 1):
            colour = np.float64(source[at + k])
            if forward:
                scaled = colour * alpha * (1.0 / top) + 0.5
            else:
                scaled = min(top, top * colour / alpha) if alpha > 0 else colour
            result[at + k] = np.int32(scaled)
        result[at + channels - 1] = alpha


def integer_alpha(
    source: Samples, result: Samples, pixels: int, channels: int, top: float, forward: int
) -> None:
    # Constants let each of the four loops be compiled for its own case.
    if channels == 4 and forward:
        _scale_colours(source, result, pixels, 4, top, 1)
    elif channels == 4:
        _scale_colours(source, result, pixels, 4, top, 0)
    elif forward:
        _scale_colours(source, result, pixels, 2, top, 1)
    else:
        _scale_colours(source, result, pixels, 2, top, 0)


def float_alpha(source: Samples, result: Samples, pixels: int, channels: int, forward: int) -> None:
    for pixel in range(pixels):
        at = pixel * channels
        alpha = source[at + channels - 1]
        for i in range(at, at + channels - 1):
            if forward:
                result[i] = source[i] * alpha
            else:
                result[i] = source[i] / alpha if alpha > 0 else source[i]
        result[at + channels - 1] = alpha


@inlined
def _clamp(value: float, peak: float) -> float:
    return 0.0 if value < 0.0 else peak if value > peak else value


@inlined
def _jitter_pixels(
    source: Pointer, result: Pointer, shifts: Pointer, pixels: int, channels: int, colours: int,
    saturation: float, exposure: float, peak: float,
) -> None:  # fmt: skip
    for pixel in range(pixels):
        at = pixel * channels
        top = np.float64(source[at])
        for k in range(1, colours):
            top = np.float64(source[at + k]) if source[at + k] > top else top
        for k in range(colours):
            scaled = exposure * (top - saturation * (top - source[at + k]))
            put(result, at + k, _clamp(_clamp(scaled, peak) + shifts[k], peak))
        for k in range(colours, channels):
            result[at + k] = source[at + k]


def jitter(
    source: Samples, result: Samples, shifts: Float64s, pixels: int, channels: int, colours: int,
    saturation: float, exposure: float, peak: float,
) -> None:  # fmt: skip
    if channels == 3:
        _jitter_pixels(source, result, shifts, pixels, 3, 3, saturation, exposure, peak)
    else:
        _jitter_pixels(
            source, result, shifts, pixels, channels, colours, saturation, exposure, peak
        )


def normalize(
    source: Samples,
    result: Float32s,
    mean: Float32s,
    std: Float32s,
    rows: int,
    run: int,
    divisor: float,
) -> None:
    """`mean` and `std` are repeated to a row of `run` samples, so that the loop vectorises."""
    for row in range(rows):
        at = row * run
        for i in range(run):
            result[at + i] = (np.float32(source[at + i]) / np.float32(divisor) - mean[i]) / std[i]
