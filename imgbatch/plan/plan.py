"""One sample's operations, and the coordinate map that they add up to."""

import functools

from imgbatch.plan.geometry import Affine, Box, Size, bounds, corners
from imgbatch.plan.operations import Operation, turn_upright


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
        sizes = [self.turn.size, *[operation.size for operation in operations]]
        self.upright, self.size = sizes[0], sizes[-1]
        self.largest = max(sizes, key=lambda size: size.pixels)  # on the way, the input included
        # From upright input coordinates to output coordinates.
        self.matrix = functools.reduce(Affine.then, [op.matrix for op in operations], Affine())

    @functools.cached_property
    def source_box(self) -> Box:
        """The bounds of the output, in upright input coordinates."""
        back = self.matrix.inverse()
        box = bounds([back.apply(*corner) for corner in corners((0, 0, *self.size[:2]))])
        left, top, right, bottom = (round(side, 6) + 0.0 for side in box)
        return left, top, right, bottom
