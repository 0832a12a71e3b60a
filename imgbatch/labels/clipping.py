"""Clip polygons and lines, by Shapely."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from imgbatch.plan.geometry import Point

# On a grid of this many pixels. In plain floating point, GEOS may find that two outlines which all
# but coincide have only a point in common.
_intersection = functools.partial(shapely.intersection, grid_size=2**-26)


def common_part(frames: Sequence[Sequence[Point]]) -> Any:
    """They are convex. The hull is rid of any line along which two of them only touch."""
    region, *others = shapely.polygons(frames)
    for other in others:
        region = _intersection(region, other).convex_hull
    return region


def covers(region: Any, points: Sequence[Point], slack: float) -> bool:
    return bool((shapely.distance(region, shapely.points(points)) <= slack).all())


def clip(outline: Sequence[Point], region: Any) -> tuple[list[list[Point]], float, float]:
    """The pieces of `outline` inside `region`, its area, and theirs."""
    if len(outline) < 3:
        return [], 0.0, 0.0
    # Drawn polygons often cross themselves.
    shape = shapely.make_valid(shapely.polygons(outline))
    pieces = _polygons_in(_intersection(_polygons_in(shape), region))
    rings = ([ring.coords[:-1] for ring in shapely.get_rings(piece)] for piece in pieces)
    return list(map(bridged, rings)), shape.area, sum(piece.area for piece in pieces)


def _polygons_in(shapes: Any) -> list[Any]:
    return [part for part in shapely.get_parts(shapely.get_parts(shapes)) if part.area > 0]


def clip_line(
    points: Sequence[Point], region: Any, slack: float
) -> tuple[list[list[Point]], float]:
    """The pieces inside a convex `region`, in their order, and their share of the length."""
    pieces: list[list[Point]] = []
    whole = left = 0.0
    # A segment at a time, or the line would be cut wherever it crosses itself.
    for start, end in itertools.pairwise(points):
        whole += math.dist(start, end)
        inside = shapely.intersection(shapely.linestrings([start, end]), region)
        if inside.length <= slack:
            continue
        left += inside.length
        first, *_, last = sorted(inside.coords, key=functools.partial(math.dist, start))
        if not (pieces and math.dist(pieces[-1][-1], first) <= slack):
            pieces.append([first])
        pieces[-1].append(last)
    return pieces, left and left / whole


def bridged(rings: Sequence[Sequence[Point]]) -> list[Point]:
    """Several rings as one, joined at their nearest points by bridges of no width."""
    joined = list(rings[0])
    for ring in rings[1:]:
        gaps = np.linalg.norm(np.array(joined)[:, None] - np.array(ring), axis=2)
        here, there = divmod(int(gaps.argmin()), len(ring))
        joined[here:here] = [joined[here], *ring[there:], *ring[: there + 1]]
    return joined
