"""Ask each step of a chain in turn for its operations."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Affine, Size, bounds, corners
from imgbatch.plan.operations import Operation, Place, Warp, turn_upright
from imgbatch.plan.plan import Plan
from imgbatch.plan.squaring import after_squaring, squared_size
from imgbatch.samples.naming import copy_tags
from imgbatch.steps.base import Draws, LabelledObject, ObjectStep, Planned, Step


class Plans(NamedTuple):
    plans: list[Plan]  # one for each output
    tags: list[str]  # of their names
    classes: list[str]  # of the objects that they show, if a step cuts those out
    are_random: bool  # otherwise they hold for any image with the same header and objects


class _Branch(NamedTuple):
    """One output, after some of the steps."""

    size: Size
    tag: str = ""
    operations: tuple[Operation, ...] = ()
    notes: tuple[str, ...] = ()
    class_name: str = ""


class Planner:
    def __init__(self, steps: Sequence[Step], seed: int = 0, copies: int = 1) -> None:
        self.needs_objects = any(isinstance(step, ObjectStep) for step in steps)
        self._steps = steps
        self._seed = seed
        self._tags = copy_tags(copies)
        self._fills_chosen = ["fill" in step.changed() for step in steps]

    def plan(
        self,
        stored: Size,
        orientation: int = 1,
        name: str = "",
        pixel_shape: float = 1.0,
        objects: Sequence[LabelledObject] = (),
    ) -> Plans:
        """`pixel_shape` is a stored pixel's height over its width. Steps see square ones."""
        squared = upright = turn_upright(stored, orientation).size
        if pixel_shape != 1:
            squared = turn_upright(squared_size(stored, pixel_shape), orientation).size
        squaring = Affine(squared.width / upright.width, e=squared.height / upright.height)
        plans, tags, classes, are_random = [], [], [], False
        raw_name, start = os.fsencode(name), _Branch(squared)
        for copy, copy_tag in enumerate(self._tags):
            key = b"%d:%d:%s" % (self._seed, copy, raw_name)
            branches = [start]
            for position, step in enumerate(self._steps):
                before, branches, is_fill_chosen = branches, [], self._fills_chosen[position]
                for branch in before:
                    draws = Draws(b"%d:%s%s" % (position, key, os.fsencode(branch.tag)))
                    if self.needs_objects and isinstance(step, ObjectStep):
                        for part in _around_objects(step, branch, objects, squaring):
                            branches.append(_extended(*part, is_fill_chosen))
                    else:
                        for tag, planned in step.split(branch.size, draws):
                            branches.append(_extended(branch, tag, planned, is_fill_chosen))
                    are_random |= draws.are_used
            for _, tag, operations, notes, class_name in branches:
                if squared != upright:
                    operations = tuple(after_squaring(upright, squared, list(operations)))
                    notes = (*notes, "pixels made square")
                plans.append(Plan(stored, orientation, operations, notes))
                tags.append(tag + copy_tag)
                classes.append(class_name)
        return Plans(plans, tags, classes, are_random)


def _extended(branch: _Branch, tag: str, planned: Planned, is_fill_chosen: bool) -> _Branch:
    size, _, operations, notes, class_name = branch
    for each in planned:
        if isinstance(each, str):
            notes = (*notes, each)
        elif not each.changes_nothing:
            if is_fill_chosen and isinstance(each, Place | Warp):
                each = each._replace(fill_chosen=True)
            operations, size = (*operations, each), each.size
    return _Branch(size, branch.tag + tag, operations, notes, class_name)


def _around_objects(
    step: ObjectStep, branch: _Branch, objects: Sequence[LabelledObject], squaring: Affine
) -> Iterator[tuple[_Branch, str, Planned]]:
    """Those that the steps so far have left in the picture."""
    matrix = functools.reduce(Affine.then, (each.matrix for each in branch.operations), squaring)
    for number, (name, box) in enumerate(objects):
        left, top, right, bottom = bounds([matrix.apply(*corner) for corner in corners(box)])
        left, top = max(left, 0), max(top, 0)
        right, bottom = min(right, branch.size.width), min(bottom, branch.size.height)
        if left < right and top < bottom:
            planned = step.plan_object(branch.size, (left, top, right, bottom))
            yield branch._replace(class_name=name), f"_{number}", planned


def may_draw(steps: Sequence[Step]) -> bool:
    """As far as the plan for an ordinary picture shows."""
    try:
        return Planner(steps).plan(Size(1024, 768)).are_random
    except SampleError:
        return True
