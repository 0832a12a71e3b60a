"""Ask each step of a chain in turn for its operations."""

import functools
import os
from collections.abc import Sequence

from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, turn_upright
from imgbatch.plan.plan import Plan
from imgbatch.steps.base import Draws, Step


class Planner:
    def __init__(self, steps: Sequence[Step], seed: int) -> None:
        self._steps = steps
        self._seed = seed
        self.is_random = any(step.is_random for step in steps)
        self._shared = functools.lru_cache(maxsize=1024)(self._plan)

    def plan(self, stored: Size, orientation: int, name: str, copy: int) -> Plan:
        if not self.is_random:
            return self._shared(stored, orientation, b"")
        return self._plan(stored, orientation, b"%d:%d:%s" % (self._seed, copy, os.fsencode(name)))

    def _plan(self, stored: Size, orientation: int, key: bytes) -> Plan:
        size = turn_upright(stored, orientation).size
        operations: list[Operation] = []
        notes: list[str] = []
        for position, step in enumerate(self._steps):
            for planned in step.plan(size, Draws(b"%d:%s" % (position, key))):
                if isinstance(planned, str):
                    notes.append(planned)
                elif not planned.changes_nothing:
                    operations.append(planned)
                    size = planned.size
        return Plan(stored, orientation, tuple(operations), tuple(notes))
