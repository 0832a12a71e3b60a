"""Rewrite a plan for a JPEG that is shrunk as it is decoded, keeping its geometry."""

import functools
from collections.abc import Sequence

from imgbatch.plan.geometry import Affine, Size
from imgbatch.plan.operations import Operation, Place, Resample, Sampling

# The filter must still have this much shrinking to do, or the decoder's coarse scaling shows.
_LEAST_STEP_LEFT = 2.0
# Small photos have been shrunk before, and are sharp enough to alias; their last block shows too.
_LEAST_SIDE_LEFT = 256


def _first_resample(operations: Sequence[Operation]) -> int | None:
    """Its position, if only crops, flips and turns come before it."""
    for position, operation in enumerate(operations):
        if isinstance(operation, Resample):
            smooth = all(axis.antialias and axis.filter != "nearest" for axis in operation.axes)
            return position if smooth else None
        if not isinstance(operation, Place) or operation.shows_fill:
            break
    return None


def largest_reduction(operations: Sequence[Operation], offered: Sequence[int]) -> int:
    position = _first_resample(operations)
    if position is None:
        return 1
    resample = operations[position]
    assert isinstance(resample, Resample)
    most = min(
        min(axis.step / _LEAST_STEP_LEFT, axis.step * axis.length / _LEAST_SIDE_LEFT)
        for axis in resample.axes
    )
    return max((reduction for reduction in offered if reduction <= most), default=1)


def reduced(operations: tuple[Operation, ...], stored: Size, by: int) -> tuple[Operation, ...]:
    """The operations on `stored` divided `by`, whose last row and column may be partial."""
    position = _first_resample(operations)
    if by == 1 or position is None:
        return operations
    resample = operations[position]
    assert isinstance(resample, Resample)
    before = (operation.matrix for operation in operations[:position])
    a, b, c, d, e, f = functools.reduce(Affine.then, before, Affine()).inverse()
    transposed = a == 0
    across, down = resample.axes[::-1] if transposed else resample.axes
    axes = (
        _on_stored(across, a + b, c, stored.width, by),
        _on_stored(down, d + e, f, stored.height, by),
    )
    shrink = Resample(axes, resample.vertical_first != transposed)
    turn = [Place(shrink.size, resample.size, transpose=True)] if transposed else []
    return (shrink, *turn, *operations[position + 1 :])


def _on_stored(axis: Sampling, direction: float, shift: float, side: int, by: int) -> Sampling:
    ends = (direction * end + shift for end in (axis.start, axis.start + axis.step * axis.length))
    return axis._replace(
        extent=-(-side // by),
        start=min(ends) / by,
        step=axis.step / by,
        reverse=axis.reverse != (direction < 0),
    )
