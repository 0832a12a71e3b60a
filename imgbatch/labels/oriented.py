"""Oriented boxes: four corners before any step, and four after it."""

import math
from collections.abc import Sequence

from imgbatch.labels.mover import Clipped, Mover
from imgbatch.plan.geometry import Affine, Box, Point, bounds, corners


def move_corners(four: Sequence[Point], mover: Mover) -> Clipped:
    """A cut box shrinks along its own sides to what is left, so a corner may lie outside."""
    clipped, moved = mover.polygons([four]), mover.moved(four)
    if clipped.visible == 0:
        return clipped
    if clipped.visible < 1 and mover.cuts:
        left = [point for outline in clipped.outlines for point in outline]
        moved = _enclosing(left, *_sides(moved)) or moved
    return Clipped([moved], clipped.visible)


def move_rectangle(four: Sequence[Point], mover: Mover) -> Clipped:
    """For formats that know only right angles: the smallest rectangle round a slanted box."""
    clipped = move_corners(four, mover)
    if not clipped.outlines:
        return clipped
    [moved] = clipped.outlines
    across, down = _sides(moved)
    winding = math.copysign(1, across[0] * down[1] - across[1] * down[0])
    along_first = _enclosing(moved, across, (-winding * across[1], winding * across[0]))
    along_second = _enclosing(moved, (winding * down[1], -winding * down[0]), down)
    if not (along_first and along_second):
        return clipped
    return Clipped([min(along_first, along_second, key=_area)], clipped.visible)


def move_turned_box(box: Box, degrees: float, mover: Mover) -> tuple[Clipped, Box, float]:
    """CVAT's: an upright box, and its clockwise turn about its centre. Returns those too."""
    left, top, right, bottom = box
    x, y = (left + right) / 2, (top + bottom) / 2
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn = Affine(c=-x, f=-y).then(Affine(cos, -sin, x, sin, cos, y))
    clipped = move_rectangle([turn.apply(*corner) for corner in corners(box)], mover)
    if not clipped.outlines:
        return clipped, box, degrees
    [four] = clipped.outlines
    x, y = centre(four)
    half_width, half_height = (math.hypot(*side) / 2 for side in _sides(four))
    box = x - half_width, y - half_height, x + half_width, y + half_height
    # A mirror runs the top side backwards.
    degrees = math.degrees(direction(four)) + 180 * mover.mirrors
    return clipped, box, round(degrees, 3) % 360


def direction(four: Sequence[Point]) -> float:
    """Of the first side, in radians clockwise."""
    x, y = _sides(four)[0]
    return math.atan2(y, x) % math.tau


def centre(points: Sequence[Point]) -> Point:
    left, top, right, bottom = bounds(points)
    return (left + right) / 2, (top + bottom) / 2


def is_nearly_parallelogram(four: Sequence[Point]) -> bool:
    """As a rectangle is in fractions of any picture, even one whose corners were clicked."""
    a, b, c, d = four
    gap = math.dist(centre([a, c]), centre([b, d]))
    return gap <= 0.15 * (math.dist(a, c) + math.dist(b, d)) / 2


def _sides(four: Sequence[Point]) -> tuple[Point, Point]:
    """The first side and the second, each averaged with its opposite."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = four
    across = (bx - ax + cx - dx) / 2, (by - ay + cy - dy) / 2
    return across, ((dx - ax + cx - bx) / 2, (dy - ay + cy - by) / 2)


def _area(rectangle: Sequence[Point]) -> float:
    return math.prod(math.hypot(*side) for side in _sides(rectangle))


def _enclosing(points: Sequence[Point], across: Point, down: Point) -> list[Point]:
    """The smallest parallelogram round `points` with sides that way; empty if they are in line."""
    axes = Affine(across[0], down[0], 0, across[1], down[1], 0)
    if abs(axes.determinant) < 1e-9:
        return []
    back = axes.inverse()
    return [axes.apply(*corner) for corner in corners(bounds([back.apply(*p) for p in points]))]
