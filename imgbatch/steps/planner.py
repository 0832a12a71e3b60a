"""Ask each step of a chain in turn for its operations."""

import functools
import os
from collections.abc import Sequence

from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Place, Warp, turn_upright
from imgbatch.plan.plan import Plan
from imgbatch.plan.squaring import after_squaring, squared_size
from imgbatch.steps.base import Draws, Step


class Planner:
    def __init__(self, steps: Sequence[Step], seed: int) -> None:
        self._steps = steps
        self._seed = seed
        self._fills_chosen = ["fill" in step.changed() for step in steps]
        self.is_random = any(step.is_random for step in steps)
        self._shared = functools.lru_cache(maxsize=1024)(self._plan)

    def plan(
        self, stored: Size, orientation: int, name: str, copy: int, pixel_shape: float = 1.0
    ) -> Plan:
        """`pixel_shape` is a stored pixel's height over its width. Steps see square ones."""
        if not self.is_random:
            return self._shared(stored, orientation, pixel_shape, b"")
        key = b"%d:%d:%s" % (self._seed, copy, os.fsencode(name))
        return self._plan(stored, orientation, pixel_shape, key)

    def _plan(self, stored: Size, orientation: int, pixel_shape: float, key: bytes) -> Plan:
        size = upright = turn_upright(stored, orientation).size
        if pixel_shape != 1:
            size = turn_upright(squared_size(stored, pixel_shape), orientation).size
        squared = size
        operations: list[Operation] = []
        notes: list[str] = []
        for position, step in enumerate(self._steps):
            for planned in step.plan(size, Draws(b"%d:%s" % (position, key))):
                if isinstance(planned, str):
                    notes.append(planned)
                elif not planned.changes_nothing:
                    if self._fills_chosen[position] and isinstance(planned, Place | Warp):
                        planned = planned._replace(fill_chosen=True)
                    operations.append(planned)
                    size = planned.size
        if squared != upright:
            operations = after_squaring(upright, squared, operations)
            notes.append("pixels made square")
        return Plan(stored, orientation, tuple(operations), tuple(notes))
