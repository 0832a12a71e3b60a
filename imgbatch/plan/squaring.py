"""Make pixels square that are not, as a fax's, so that the page keeps its shape."""

from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Resample, Sampling


def squared_size(size: Size, pixel_shape: float) -> Size:
    """`pixel_shape` is a pixel's height over its width. The coarser axis is stretched."""
    across, down = max(1, 1 / pixel_shape), max(1, pixel_shape)
    return size.with_plane(round(size.width * across), round(size.height * down))


def after_squaring(size: Size, squared: Size, operations: list[Operation]) -> list[Operation]:
    """From `size`, what `operations` make of `squared`. A first resample does both at once."""
    match operations:
        case [Resample() as first, *rest]:
            pass
        case _:
            same = tuple(
                Sampling(extent=side, length=side, start=0.0, step=1.0, filter="bicubic")
                for side in squared.sides
            )
            first, rest = Resample(same, vertical_first=False), operations
    axes = tuple(map(_from_extent, first.axes, size.sides, strict=False))
    both = first._replace(axes=axes)
    return rest if both.changes_nothing else [both, *rest]


def _from_extent(axis: Sampling, extent: int) -> Sampling:
    if extent == axis.extent:
        return axis
    # Rounded, so that a whole side stays whole and the step is the one that Pillow would take.
    span = round(axis.step * axis.length * extent / axis.extent, 6)
    start = axis.start * extent / axis.extent
    return axis._replace(extent=extent, start=start, step=span / axis.length)
