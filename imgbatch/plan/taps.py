"""Tables of taps, computed on the host for both backends."""

import functools
import math
from typing import NamedTuple

import numpy as np

from imgbatch.jit.native import address, kernel
from imgbatch.plan.operations import FILTER_RADIUS, Sampling
from imgbatch.plan.passes import WEIGHT_BITS, Taps

_FILTERS = "imgbatch.plan.filters"
_FILTER_NUMBERS = {name: number for number, name in enumerate(FILTER_RADIUS)}


class Table(NamedTuple):
    taps: Taps
    inputs: range  # that the taps read


@functools.lru_cache(maxsize=512)
def table_for(axis: Sampling, outputs: range, dtype: str, multiply_nearest: bool) -> Table:
    """The taps of `outputs` only, for samples of `dtype`."""
    if axis.reverse:
        outputs = range(axis.length - outputs.stop, axis.length - outputs.start)
    if axis.filter == "nearest":
        taps = _nearest(axis, outputs, dtype, multiply_nearest)
    else:
        taps = _filtered(axis, outputs, dtype)
    if axis.reverse:
        taps = Taps(taps.spans[::-1].copy(), taps.weights[::-1].copy())
    first, count = taps.spans.T
    return Table(taps, range(first.min(), (first + count).max()))


def relocated(taps: Taps, origin: int, step: int) -> Taps:
    """The same taps where input j lies at `origin + step * j`, with a step of 1 or -1."""
    if (origin, step) == (0, 1):
        return taps
    spans = taps.spans.copy()
    first, count = spans.T
    if step == 1:
        first += origin
        return Taps(spans, taps.weights)
    first[:] = origin - (first + count - 1)
    # Negative columns wrap round to the zeros that follow each span.
    columns = count[:, None] - 1 - np.arange(taps.weights.shape[1])
    return Taps(spans, np.take_along_axis(taps.weights, columns, axis=1))


def _filtered(axis: Sampling, outputs: range, dtype: str) -> Taps:
    stretch = max(1.0, axis.step) if axis.antialias else 1.0
    reach = FILTER_RADIUS[axis.filter] * stretch
    count, pitch = len(outputs), min(math.ceil(2 * reach) + 1, axis.extent)
    spans, weights = np.empty((count, 2), np.int32), np.zeros((count, pitch))
    spans_at, weights_at = address(spans), address(weights)
    kernel(_FILTERS, "weigh_taps", "float64")(
        spans_at, weights_at, pitch, outputs.start, count,
        _FILTER_NUMBERS[axis.filter], axis.extent, axis.repeat_edges,
        axis.start, axis.step, stretch, reach,
    )  # fmt: skip
    if dtype != "uint8":
        return Taps(spans, weights)
    fixed = np.zeros((count, pitch), np.int32)
    quantise = kernel(_FILTERS, "quantise_taps", "float64")
    quantise(spans_at, weights_at, address(fixed), pitch, count)
    return Taps(spans, fixed)


def _nearest(axis: Sampling, outputs: range, dtype: str, multiply: bool) -> Taps:
    # Pillow multiplies for 16-bit grey and otherwise keeps adding the step; ties fall differently.
    if multiply:
        centres = axis.step * (np.arange(axis.length) + 0.5) + axis.start
    else:
        steps = np.full(axis.length, axis.step)
        steps[0] = axis.start + axis.step / 2
        centres = np.cumsum(steps)
    spans = np.ones((len(outputs), 2), np.int32)
    spans[:, 0] = centres[outputs.start : outputs.stop].clip(0, axis.extent - 1)
    if dtype == "uint8":
        return Taps(spans, np.full((len(outputs), 1), 1 << WEIGHT_BITS, np.int32))
    return Taps(spans, np.ones((len(outputs), 1)))
