"""One sample's operations, and the coordinate map that they add up to."""

from imgbatch.plan.geometry import Affine, Box, Size
from imgbatch.plan.operations import Operation, turn_upright

_IDENTITY = Affine()


class Plan:
    """Images of one size share a plan, so nothing may change it."""

    def __init__(
        self,
        stored: Size,
        orientation: int,
        operations: tuple[Operation, ...],
        notes: tuple[str, ...],
    ) -> None:
        self.stored = stored
        self.orientation = orientation
        self.operations = operations  # on the upright picture; each changes something
        self.notes = notes
        self.turn = turn_upright(stored, orientation)
        self.from_stored = operations if orientation == 1 else (self.turn, *operations)
        size = largest = self.upright = self.turn.size
        matrix = _IDENTITY
        for operation in operations:
            size, matrix = operation.size, matrix.then(operation.matrix)
            largest = size if size.pixels > largest.pixels else largest
        self.size = size
        self.largest = largest  # on the way, the input included
        self.matrix = matrix  # from upright input coordinates to output coordinates
        self.source_box = _source_box(matrix, size)  # the output's bounds in the upright input


def _source_box(matrix: Affine, size: Size) -> Box:
    a, b, c, d, e, f = matrix.inverse()
    width, height = size.width, size.height
    xs = c, a * width + c, a * width + b * height + c, b * height + c
    ys = f, d * width + f, d * width + e * height + f, e * height + f
    return _tidied(min(xs)), _tidied(min(ys)), _tidied(max(xs)), _tidied(max(ys))


def _tidied(side: float) -> float:
    """To six places. Nearly all are whole, and `round` is slow at finding that."""
    whole = round(side)
    return float(whole) if abs(side - whole) < 1e-7 else round(side, 6) + 0.0
