"""Carry shapes through a plan, and clip them to what is left of the picture."""

import functools
import itertools
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Affine, Box, Point, Size, bounds, corners
from imgbatch.plan.operations import Operation, Warp
from imgbatch.plan.plan import Plan

# In output pixels. Labels are saved rounded, so one that touches a border may cross it by this
# much: that neither cuts the shape nor leaves a sliver of it.
_SLACK = 0.01


class Mark(NamedTuple):
    """Something for the preview to draw."""

    shape: int  # its number in the file
    points: list[Point]  # one keypoint, or an outline
    rle: dict[str, Any] | None = None


class Found(NamedTuple):
    """One object of a label file, in output coordinates."""

    label: str | None  # its class; None if it is no single object, such as a crowd
    box: Box | None  # None if it has no shape that is left
    reach: Box | None  # with its keypoints and parts
    outlines: Sequence[list[Point]] = ()


class Clipped(NamedTuple):
    outlines: list[list[Point]]  # of a box, any points that span it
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
        turned = f" (stored as {plan.stored})" if plan.stored != plan.upright else ""
        raise SampleError(f"is for a picture of {size}, but the image is {plan.upright}{turned}")
    return prefer_stored if fits_upright and fits_stored else fits_stored


class Mover:
    """One label file's view of a plan. It keeps what it moved, for the preview."""

    def __init__(
        self, plan: Plan, stored: bool, min_visibility: float, near: Container[int] | None = None
    ) -> None:
        """Only the objects whose numbers are `near` can be in the picture, if that is known."""
        self.source = plan.stored if stored else plan.upright
        self.size = plan.size
        self.operations = plan.from_stored if stored else plan.operations
        self.matrix, self._window = _route(self.operations, self.source)
        self.turns = any(isinstance(operation, Warp) for operation in self.operations)
        self.mirrors = self.matrix.determinant < 0
        self.pads = self.turns or math.dist(self._window, (0, 0, *self.size[:2])) > _SLACK
        stretch = Affine(
            self.size.width / self.source.width, e=self.size.height / self.source.height
        )
        # Fractions of the picture then stay true.
        self.only_scales = not self.pads and math.dist(self.matrix, stretch) < 1e-9
        # Labels are then read, checked and drawn, but written as they were.
        self.is_still = self.only_scales and self.size[:2] == self.source[:2]
        self._least = min_visibility
        self._shapes = 0
        self.dropped = 0
        self.marks: list[Mark] = []
        self._near = near
        self._numbers = itertools.count()  # of its objects, which may come a row at a time
        self._spans: list[tuple[str | None, int, int]] = []  # each object's label and marks

    def objects[T](self, items: Iterable[T], label: Callable[[T], str | None]) -> Iterator[T]:
        """Those of a file that may be in the picture. Each is moved before the next is taken."""
        for item, number in zip(items, self._numbers, strict=False):
            if self._near is None or number in self._near:
                start = len(self.marks)
                yield item
                self._spans.append((label(item), start, len(self.marks)))

    @property
    def found(self) -> list[Found]:
        found = []
        for label, start, end in self._spans:
            outlines = [mark.points for mark in self.marks[start:end]]
            points = [point for outline in outlines for point in outline]
            found.append(
                Found(label, bounds(outlines[0]), bounds(points), outlines)
                if points
                else Found(label, None, None)
            )
        return found

    @property
    def cuts(self) -> bool:
        """Whether any of the input is lost."""
        return not self._settled(self.moved(corners((0, 0, *self.source[:2]))))

    def moved(self, points: Sequence[Point]) -> list[Point]:
        """Unclipped."""
        a, b, c, d, e, f = self.matrix
        return [(a * x + b * y + c, d * x + e * y + f) for x, y in points]

    def keeps(self, clipped: Clipped) -> bool:
        """Whether the next shape stays; one that does not is counted."""
        kept = self.is_still or (clipped.visible > 0 and clipped.visible + 1e-9 >= self._least)
        self._shapes += 1
        self.dropped += not kept
        return kept

    def mark(self, points: list[Point], rle: dict[str, Any] | None = None) -> None:
        self.marks.append(Mark(self._shapes, points, rle))

    def point(self, x: float, y: float) -> Point | None:
        """None if it leaves the picture. The border itself is inside."""
        inside = self._settled([self.matrix.apply(x, y)])
        if inside:
            self.mark(inside)
        return inside[0] if inside else None

    def clamped(self, x: float, y: float) -> Point:
        left, top, right, bottom = self._window
        return min(max(x, left), right), min(max(y, top), bottom)

    def box(self, box: Box) -> Clipped:
        """A box that is turned is clipped as the polygon that it has become."""
        if self.turns:
            return self.polygons([corners(box)])
        ends = [self.matrix.apply(*box[:2]), self.matrix.apply(*box[2:])]
        if inside := self._settled(ends):
            return Clipped([inside], 1.0)
        kept = [self.clamped(*end) for end in ends]
        return Clipped([kept], 0.0 if _is_sliver(kept) else _area(kept) / _area(ends))

    def polygons(self, outlines: Sequence[Sequence[Point]]) -> Clipped:
        """The parts of one shape. Those that stay inside keep their points."""
        moved = list(map(self.moved, outlines))
        settled = list(map(self._settled, moved))
        if all(settled):
            return Clipped(settled, 1.0)
        from imgbatch.labels.clipping import clip

        kept: list[list[Point]] = []
        before = after = 0.0
        for part, inside in zip(moved, settled, strict=True):
            pieces, whole, left = clip(part, _region(self.operations, self.source))
            kept += [inside] if inside else [piece for piece in pieces if not _is_sliver(piece)]
            before, after = before + whole, after + left
        return Clipped(kept, after / before if kept and after else 0.0)

    def outline(self, points: Sequence[Point]) -> list[Point]:
        """The next shape, a polygon that has to stay in one piece. Empty if it is dropped."""
        clipped = self.polygons([points])
        if not self.keeps(clipped):
            return []
        outline, *more = clipped.outlines
        if more:
            from imgbatch.labels.clipping import bridged

            outline = bridged(clipped.outlines)
        self.mark(outline)
        return outline

    def line(self, points: Sequence[Point]) -> Clipped:
        """An open line. What is visible of it is a share of its length."""
        moved = self.moved(points)
        if inside := self._settled(moved):
            return Clipped([inside], 1.0)
        from imgbatch.labels.clipping import clip_line

        return Clipped(*clip_line(moved, _region(self.operations, self.source), _SLACK))

    def _settled(self, points: list[Point]) -> list[Point]:
        """`points`, with the slack taken up; none if any of them leaves the picture."""
        if self.is_still:
            return points
        left, top, right, bottom = bounds(points)
        x0, y0, x1, y1 = self._window
        beyond = max(x0 - left, y0 - top, right - x1, bottom - y1)
        if beyond > _SLACK:
            return []
        if self.turns:
            from imgbatch.labels.clipping import covers

            if not covers(_region(self.operations, self.source), points, _SLACK):
                return []
        return [self.clamped(*point) for point in points] if beyond > 0 else points


def _area(ends: list[Point]) -> float:
    (x0, y0), (x1, y1) = ends
    return abs((x1 - x0) * (y1 - y0))


def _is_sliver(points: list[Point]) -> bool:
    left, top, right, bottom = bounds(points)
    return min(right - left, bottom - top) <= _SLACK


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
