"""A crop, flip or turn that has not been carried out yet.

The next pass usually absorbs it: turning a photo upright then costs a transpose of the small
result, not of the large source.
"""

import functools
from typing import NamedTuple

from imgbatch.plan.operations import Place


class Axis(NamedTuple):
    """Position i of `length` lies at `origin + step * i` in the buffer."""

    origin: int
    step: int
    length: int

    def covering(self, positions: range) -> range:
        origin, step, _ = self
        if step == 1:
            return range(origin + positions.start, origin + positions.stop)
        return range(origin - positions.stop + 1, origin - positions.start + 1)

    def pasted(self, flip: bool, offset: int, length: int) -> Axis:
        origin, step, own_length = self
        if flip:
            origin, step = origin + step * (own_length - 1), -step
        return Axis(origin - step * offset, step, length)


class View(NamedTuple):
    x: Axis
    y: Axis
    transposed: bool = False  # x then runs down the buffer, and y across it

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def whole(width: int, height: int) -> View:
        return View(Axis(0, 1, width), Axis(0, 1, height))

    @property
    def across_and_down(self) -> tuple[Axis, Axis]:
        return (self.y, self.x) if self.transposed else (self.x, self.y)

    def placed(self, place: Place) -> View:
        x, y = (self.y, self.x) if place.transpose else (self.x, self.y)
        return View(
            x.pasted(place.flip_x, place.left, place.size.width),
            y.pasted(place.flip_y, place.top, place.size.height),
            self.transposed != place.transpose,
        )
