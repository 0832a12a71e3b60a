"""One sample's operations, and the coordinate map that they add up to."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from imgbatch.plan.geometry import Affine, Box, Size, bounds, corners
from imgbatch.plan.operations import Operation, Place, turn_upright


@dataclass(frozen=True)
class Plan:
    stored: Size
    orientation: int
    operations: tuple[Operation, ...]  # on the upright picture; each changes something
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def turn(self) -> Place:
        """From the stored picture to the upright one."""
        return turn_upright(self.stored, self.orientation)

    @property
    def upright(self) -> Size:
        return self.turn.size

    @functools.cached_property
    def size(self) -> Size:
        return self.operations[-1].size if self.operations else self.upright

    @functools.cached_property
    def matrix(self) -> Affine:
        """From upright input coordinates to output coordinates."""
        return functools.reduce(Affine.then, (op.matrix for op in self.operations), Affine())

    @functools.cached_property
    def source_box(self) -> Box:
        """The bounds of the output, in upright input coordinates."""
        back = self.matrix.inverse()
        box = bounds([back.apply(*corner) for corner in corners((0, 0, *self.size[:2]))])
        left, top, right, bottom = (round(side, 6) + 0.0 for side in box)
        return left, top, right, bottom

    @functools.cached_property
    def from_stored(self) -> tuple[Operation, ...]:
        return self.operations if self.orientation == 1 else (self.turn, *self.operations)

    @functools.cached_property
    def largest(self) -> Size:
        """The largest picture on the way, the input included."""
        sizes = (self.upright, *(op.size for op in self.operations))
        return max(sizes, key=lambda size: size.pixels)
