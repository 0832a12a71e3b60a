"""Find, for each sketch, the earlier ones that are close enough to be worth a comparison."""

import numpy as np
from pykdtree.kdtree import KDTree

from imgbatch.cleaning.inspection import SKETCH_UNIT
from imgbatch.codecs.picture import Pixels

_REACH = 2.5 * SKETCH_UNIT
_NEAREST = 8
_SLACK = 1.0  # the search may settle for a neighbour twice as far as the true one
_SEARCHED = 10  # of a sketch's first numbers; with all, the search takes ten times as long
_QUERIES = 1 << 13  # at a time


def earlier_neighbours(sketches: Pixels, chosen: Pixels) -> dict[int, list[int]]:
    """Of the `chosen` numbers, in their order, each that has any; the nearest come first."""
    found: dict[int, list[int]] = {}
    while len(chosen) > 1:
        later, earlier = _pairs(sketches, chosen)
        for one, other in zip(chosen[later].tolist(), chosen[earlier].tolist(), strict=True):
            if len(known := found.setdefault(one, [])) < _NEAREST and other not in known:
                known.append(other)
        # A crowd of copies may hide their original from the first of them.
        chosen = chosen[np.setdiff1d(earlier, later)]
    return found


def _pairs(sketches: Pixels, chosen: Pixels) -> tuple[Pixels, Pixels]:
    """Positions in `chosen`: the later of each pair and the earlier, by that and by distance."""
    points = sketches[chosen, :_SEARCHED].astype(np.float32)
    # A tree cannot split equal points, and would compare each with all the others.
    points[:, -1] += np.linspace(0, 1, len(points), dtype=np.float32)
    tree, found = KDTree(points), []
    for start in range(0, len(points), _QUERIES):
        distances, nearest = tree.query(
            points[start : start + _QUERIES], _NEAREST + 1, eps=_SLACK, distance_upper_bound=_REACH
        )
        rows, columns = np.nonzero(np.isfinite(distances))
        own, others = (rows + start).astype(nearest.dtype), nearest[rows, columns]
        apart = np.subtract(sketches[chosen[own]], sketches[chosen[others]], dtype=np.int64)
        squares = np.square(apart).sum(axis=1)
        is_pair = (squares <= _REACH**2) & (others != own)
        ends = np.maximum(own, others)[is_pair], np.minimum(own, others)[is_pair]
        found.append((*ends, squares[is_pair]))
    later, earlier, squares = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((earlier, squares, later))
    return later[order], earlier[order]
