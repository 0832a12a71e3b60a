"""Find, for each sketch, the earlier ones that are close enough to be worth a comparison."""

import numpy as np
from pykdtree.kdtree import KDTree

from imgbatch.cleaning.inspection import SKETCH_UNIT
from imgbatch.codecs.picture import Pixels

_REACH = 2.5 * SKETCH_UNIT
_NEAREST = 8
_SLACK = 1.0  # the search may settle for a neighbour twice as far as the true one
_QUERIES = 1 << 16  # at a time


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
    points = np.empty((len(chosen), sketches.shape[1]), np.float32)
    blocks = [slice(start, start + _QUERIES) for start in range(0, len(chosen), _QUERIES)]
    for block in blocks:
        points[block] = sketches[chosen[block]]
    # A tree cannot split equal points, and would compare each with all the others.
    points[:, -1] += np.linspace(0, 1, len(points), dtype=np.float32)
    tree, found = KDTree(points), []
    for block in blocks:
        distances, others = tree.query(
            points[block], _NEAREST + 1, eps=_SLACK, distance_upper_bound=_REACH
        )
        own = np.arange(len(others), dtype=others.dtype)[:, None] + block.start
        is_pair = np.isfinite(distances) & (others != own)
        ends = np.maximum(own, others)[is_pair], np.minimum(own, others)[is_pair]
        found.append((*ends, distances[is_pair]))
    later, earlier, distances = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((earlier, distances, later))
    return later[order], earlier[order]
