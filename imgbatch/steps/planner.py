"""Ask each step of a chain in turn for its operations."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Place, Warp, turn_upright
from imgbatch.plan.plan import Plan
from imgbatch.plan.squaring import after_squaring, squared_size
from imgbatch.samples.naming import copy_tags
from imgbatch.steps.base import Draws, Step


class Plans(NamedTuple):
    plans: list[Plan]  # one for each output
    tags: list[str]  # of their names
    are_random: bool  # otherwise they hold for any image with the same header


class _Branch(NamedTuple):
    """One output, after some of the steps."""

    size: Size
    tag: str = ""
    operations: tuple[Operation, ...] = ()
    notes: tuple[str, ...] = ()


class Planner:
    def __init__(self, steps: Sequence[Step], seed: int = 0, copies: int = 1) -> None:
        self._steps = steps
        self._seed = seed
        self._tags = copy_tags(copies)
        self._fills_chosen = ["fill" in step.changed() for step in steps]

    def plan(
        self, stored: Size, orientation: int = 1, name: str = "", pixel_shape: float = 1.0
    ) -> Plans:
        """`pixel_shape` is a stored pixel's height over its width. Steps see square ones."""
        squared = upright = turn_upright(stored, orientation).size
        if pixel_shape != 1:
            squared = turn_upright(squared_size(stored, pixel_shape), orientation).size
        plans, tags, drawn = [], [], list[Draws]()
        for copy, copy_tag in enumerate(self._tags):
            key = b"%d:%d:%s" % (self._seed, copy, os.fsencode(name))
            branches = [_Branch(squared)]
            for position in range(len(self._steps)):
                branches = [
                    new for old in branches for new in self._step(position, old, key, drawn)
                ]
            for _, tag, operations, notes in branches:
                if squared != upright:
                    operations = tuple(after_squaring(upright, squared, list(operations)))
                    notes = (*notes, "pixels made square")
                plans.append(Plan(stored, orientation, operations, notes))
                tags.append(tag + copy_tag)
        return Plans(plans, tags, any(draws.are_used for draws in drawn))

    def _step(
        self, position: int, branch: _Branch, key: bytes, drawn: list[Draws]
    ) -> Iterator[_Branch]:
        drawn.append(draws := Draws(b"%d:%s%s" % (position, key, os.fsencode(branch.tag))))
        for tag, planned in self._steps[position].split(branch.size, draws):
            size, _, operations, notes = branch
            for each in planned:
                if isinstance(each, str):
                    notes = (*notes, each)
                elif not each.changes_nothing:
                    if self._fills_chosen[position] and isinstance(each, Place | Warp):
                        each = each._replace(fill_chosen=True)
                    operations, size = (*operations, each), each.size
            yield _Branch(size, branch.tag + tag, operations, notes)


def may_draw(steps: Sequence[Step]) -> bool:
    """As far as the plan for an ordinary picture shows."""
    try:
        return Planner(steps).plan(Size(1024, 768)).are_random
    except SampleError:
        return True
