"""Tables of taps, computed on the host for both backends."""

import math
from typing import NamedTuple

import numpy as np

from imgbatch.jit.native import address, kernel
from imgbatch.plan.operations import FILTER_RADIUS, Sampling
from imgbatch.plan.passes import WEIGHT_BITS, Taps

_FILTERS = "imgbatch.plan.filters"
_FILTER_NUMBERS = {name: number for number, name in enumerate(FILTER_RADIUS)}
_MOST_BYTES_KEPT = 16 << 20  # some 2,000 tables for web photos
_BYTES_A_TABLE = 1024  # of its objects


class Table(NamedTuple):
    taps: Taps
    inputs: range  # that the taps read, before any mirroring


class _Tables:
    """A table depends on one side of a picture, so few serve a dataset of many sizes."""

    def __init__(self) -> None:
        self._kept: dict[object, Table] = {}
        self._bytes = 0

    def __call__(
        self, axis: Sampling, outputs: range, dtype: str, multiply_nearest: bool, mirrored: bool
    ) -> Table:
        """The taps of `outputs` only, for samples of `dtype`, perhaps stored last to first."""
        key = axis, outputs, dtype, multiply_nearest, mirrored
        if (table := self._kept.get(key)) is None:
            if self._bytes > _MOST_BYTES_KEPT:
                self._kept, self._bytes = {}, 0
            table = self._kept[key] = _computed(*key)
            self._bytes += table.taps.spans.nbytes + table.taps.weights.nbytes + _BYTES_A_TABLE
        return table


table_for = _Tables()


def _computed(
    axis: Sampling, outputs: range, dtype: str, multiply_nearest: bool, mirrored: bool
) -> Table:
    if axis.reverse:
        outputs = range(axis.length - outputs.stop, axis.length - outputs.start)
    if axis.filter == "nearest":
        taps, inputs = _nearest(axis, outputs, dtype, multiply_nearest)
    else:
        taps, inputs = _filtered(axis, outputs, dtype)
    if axis.reverse:
        taps = Taps(taps.spans[::-1].copy(), taps.weights[::-1].copy())
    return Table(_mirrored(taps, axis.extent) if mirrored else taps, inputs)


def _mirrored(taps: Taps, extent: int) -> Taps:
    spans = taps.spans.copy()
    first, count = spans.T
    first[:] = extent - first - count
    # Negative columns wrap round to the zeros that follow each span.
    columns = count[:, None] - 1 - np.arange(taps.weights.shape[1])
    return Taps(spans, np.take_along_axis(taps.weights, columns, axis=1))


def _filtered(axis: Sampling, outputs: range, dtype: str) -> Table:
    stretch = max(1.0, axis.step) if axis.antialias else 1.0
    reach = FILTER_RADIUS[axis.filter] * stretch
    count, pitch = len(outputs), min(math.ceil(2 * reach) + 1, axis.extent)
    spans, weights = np.empty((count + 1, 2), np.int32), np.zeros((count, pitch))
    fixed = np.zeros((count, pitch), np.int32) if dtype == "uint8" else None
    kernel(_FILTERS, "weigh_taps", "float64")(
        address(spans), address(weights), fixed is not None and address(fixed), fixed is not None,
        pitch, outputs.start, count, _FILTER_NUMBERS[axis.filter], axis.extent, axis.repeat_edges,
        axis.start, axis.step, stretch, reach,
    )  # fmt: skip
    taps = Taps(spans[:count], weights if fixed is None else fixed)
    return Table(taps, range(*spans[count].tolist()))


def _nearest(axis: Sampling, outputs: range, dtype: str, multiply: bool) -> Table:
    # Pillow multiplies for 16-bit grey and otherwise keeps adding the step; ties fall differently.
    if multiply:
        centres = axis.step * (np.arange(axis.length) + 0.5) + axis.start
    else:
        steps = np.full(axis.length, axis.step)
        steps[0] = axis.start + axis.step / 2
        centres = np.cumsum(steps)
    spans = np.ones((len(outputs), 2), np.int32)
    spans[:, 0] = centres[outputs.start : outputs.stop].clip(0, axis.extent - 1)
    whole = np.int32(1 << WEIGHT_BITS) if dtype == "uint8" else 1.0
    taps = Taps(spans, np.full((len(outputs), 1), whole))
    return Table(taps, range(spans[0, 0], spans[-1, 0] + 1))
