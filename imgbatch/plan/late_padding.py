"""Pad between the two passes of a resize, so that the first has no fill to resample.

A line of one 8-bit colour comes out of a filter as it went in, so no pixel changes.
"""

from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Place, Resample, Sampling, Tone

# Beyond thousands of taps, the rounding of their weights could add up to half a level.
_LONGEST_STEP = 1000


def padded_late(operations: tuple[Operation, ...]) -> tuple[Operation, ...]:
    """For 8-bit colours with no alpha."""
    for position, operation in enumerate(operations[:-1]):
        if isinstance(operation, Tone):
            break
        resample, rest = operations[position + 1], operations[position + 2 :]
        if isinstance(operation, Place) and isinstance(resample, Resample):
            is_trimmed = rest and isinstance(rest[0], Place)  # to a crop, which saves more
            if not is_trimmed and _can_wait(operation, resample):
                return (*operations[:position], *_split(operation, resample), *rest)
    return operations


def _can_wait(pad: Place, resample: Resample) -> bool:
    if not pad.shows_fill or pad.flip_x or pad.flip_y or pad.transpose or pad.size.depth:
        return False
    first = int(resample.vertical_first)
    is_unpadded = (pad.left, pad.top)[first] == 0 and pad.size[first] == pad.source[first]
    axis = resample.axes[first]
    is_plain = axis.start == 0 and not axis.repeat_edges and axis.step < _LONGEST_STEP
    return is_unpadded and is_plain and not any(each.copies for each in resample.axes)


def _split(pad: Place, resample: Resample) -> tuple[Resample, Place, Resample]:
    x, y = resample.axes
    if resample.vertical_first:
        early, late = (_untouched(pad.source.width), y), (x, _untouched(y.length))
        canvas = Size(x.extent, y.length)
    else:
        early, late = (x, _untouched(pad.source.height)), (_untouched(x.length), y)
        canvas = Size(x.length, y.extent)
    before = resample._replace(axes=early)
    return before, pad._replace(source=before.size, size=canvas), resample._replace(axes=late)


def _untouched(extent: int) -> Sampling:
    return Sampling(extent, extent, 0.0, 1.0, "nearest")
