"""Carry shapes through a plan, and clip them to what is left of the picture."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Affine, Box, Point, Size, bounds, corners
from imgbatch.plan.operations import Operation, Warp
from imgbatch.plan.plan import Plan

_SLACK = 1e-6  # pixels; rounding must not count as leaving the picture


class Clipped(NamedTuple):
    outlines: list[list[Point]]
    visible: float  # the share of its area that is left

    @property
    def box(self) -> Box:
        return bounds([point for outline in self.outlines for point in outline])


def in_stored_frame(size: Size | None, plan: Plan, prefer_stored: bool) -> bool:
    """Which picture a label or mask refers to, given the size that it carries."""
    if size is None:
        return prefer_stored
    fits_upright, fits_stored = size == plan.upright, size == plan.stored
    if not (fits_upright or fits_stored):
        raise SampleError(f"is for a picture of {size}, but the image is {plan.upright}")
    return prefer_stored if fits_upright and fits_stored else fits_stored


class Mover:
    """One label file's view of a plan. It keeps what it moved, for the preview."""

    def __init__(self, plan: Plan, stored: bool, min_visibility: float) -> None:
        self.source = plan.stored if stored else plan.upright
        self.size = plan.size
        self.operations = plan.from_stored if stored else plan.operations
        self.matrix, self._window = _route(self.operations, self.source)
        self.turns = any(isinstance(operation, Warp) for operation in self.operations)
        self.mirrors = self.matrix.determinant < 0
        self._least = min_visibility - _SLACK
        self.dropped = 0
        self.drawn: list[list[Point]] = []

    def keeps(self, visible: float) -> bool:
        """Whether a shape stays; one that does not is counted."""
        kept = visible > 0 and visible >= self._least
        self.dropped += not kept
        return kept

    def point(self, x: float, y: float) -> Point | None:
        """None if it leaves the picture."""
        point = self.matrix.apply(x, y)
        if not self._holds([point]):
            return None
        self.drawn.append([point])
        return self.clamped(*point)

    def draw_box(self, box: Box) -> None:
        self.drawn.append(corners(box))

    def clamped(self, x: float, y: float) -> Point:
        left, top, right, bottom = self._window
        return min(max(x, left), right), min(max(y, top), bottom)

    def box(self, box: Box) -> Clipped:
        if self.turns:
            return self.polygons([corners(box)])
        whole = bounds([self.matrix.apply(*box[:2]), self.matrix.apply(*box[2:])])
        kept = (*self.clamped(*whole[:2]), *self.clamped(*whole[2:]))
        if self._holds([whole[:2], whole[2:]]):
            return Clipped([corners(kept)], 1.0)
        return Clipped([corners(kept)], _area(kept) and _area(kept) / _area(whole))

    def polygons(self, outlines: Sequence[Sequence[Point]]) -> Clipped:
        """The parts of one shape. Those that stay inside keep their points."""
        a, b, c, d, e, f = self.matrix
        moved = [[(a * x + b * y + c, d * x + e * y + f) for x, y in part] for part in outlines]
        if all(map(self._holds, moved)):
            return Clipped(moved, 1.0)
        from imgbatch.labels.clipping import clip

        kept: list[list[Point]] = []
        before = after = 0.0
        for part in moved:
            pieces, whole, left = clip(part, _region(self.operations, self.source))
            kept += [part] if self._holds(part) else pieces
            before, after = before + whole, after + left
        return Clipped(kept, after and after / before)

    def _holds(self, points: Sequence[Point]) -> bool:
        if self.turns:
            from imgbatch.labels.clipping import covers

            return covers(_region(self.operations, self.source), points, _SLACK)
        left, top, right, bottom = bounds(points)
        x0, y0, x1, y1 = self._window
        return max(x0 - left, y0 - top, right - x1, bottom - y1) <= _SLACK


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _frames(operations: tuple[Operation, ...], source: Size) -> list[list[Point]]:
    """The border of the input and of every picture on the way, in output coordinates."""
    frames = [corners((0, 0, source.width, source.height))]
    for operation in operations:
        frames = [[operation.matrix.apply(*point) for point in frame] for frame in frames]
        frames.append(corners((0, 0, operation.size.width, operation.size.height)))
    return frames


@functools.lru_cache(maxsize=256)
def _route(operations: tuple[Operation, ...], source: Size) -> tuple[Affine, Box]:
    """The whole map, and a box round all of the input that is still seen."""
    matrix = functools.reduce(Affine.then, (op.matrix for op in operations), Affine())
    lefts, tops, rights, bottoms = zip(*map(bounds, _frames(operations, source)), strict=True)
    return matrix, (max(lefts), max(tops), min(rights), min(bottoms))


@functools.lru_cache(maxsize=256)
def _region(operations: tuple[Operation, ...], source: Size) -> Any:
    from imgbatch.labels.clipping import common_part

    return common_part(_frames(operations, source))


def mirror_order(mover: Mover, swaps: Sequence[int] | None, count: int) -> Sequence[int]:
    """For each keypoint of the result, the keypoint of the input that it comes from."""
    if not mover.mirrors:
        return range(count)
    if swaps is None:
        raise SampleError(NO_SWAPS, SWAPS_REMEDY)
    if len(swaps) != count:
        raise SampleError(f"has {count} keypoints, but their mirror order lists {len(swaps)}")
    return swaps


NO_SWAPS = "has keypoints, and nothing says which are left and right for a mirror"
SWAPS_REMEDY = "give --flip-idx, or drop the flip"
