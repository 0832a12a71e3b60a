"""What a step is."""

import dataclasses
import random
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

from imgbatch.options.declaration import Declared
from imgbatch.plan.geometry import Box, Size
from imgbatch.plan.operations import Operation

Planned = Iterable[Operation | str]  # operations, and any notes for the summary


class Draws:
    """Random numbers that depend on their key alone.

    All come from `Random.random`, the one method that Python keeps stable between versions.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._generator: random.Random | None = None

    @property
    def are_used(self) -> bool:
        return self._generator is not None

    def uniform(self, low: float, high: float) -> float:
        if self._generator is None:
            self._generator = random.Random(self._key)
        return low + (high - low) * self._generator.random()

    def up_to(self, most: int) -> int:
        """A whole number from 0 to `most`, inclusive."""
        return int(self.uniform(0, most + 1))

    def happens(self, probability: float) -> bool:
        return self.uniform(0, 1) < probability


class Example(NamedTuple):
    purpose: str
    words: str  # that follow the command


class Step(Declared):
    """What the user asks for. Its docstring is its help, and opens with a line that sums it up."""

    command: ClassVar[str]
    examples: ClassVar[tuple[Example, ...]]

    @property
    def may_mirror(self) -> bool:
        """Whether left and right keypoints may have to be swapped."""
        return False

    @property
    def splits(self) -> bool:
        return type(self).split is not Step.split

    def plan(self, size: Size, draws: Draws) -> Planned:
        """What is done to a picture of `size`. A step that uses `draws` is random."""
        raise NotImplementedError

    def split(self, size: Size, draws: Draws) -> Iterable[tuple[str, Planned]]:
        """To give no picture, or several, in place of `plan`: each with a tag for its name."""
        return [("", self.plan(size, draws))]

    def identity(self) -> tuple[str, dict[str, Any]]:
        """All that decides its result. Options at their defaults are left out, as new ones are."""
        kind, options = type(self), {option.name for option in self.options()}
        fields = (field.name for field in dataclasses.fields(self))
        plain = {name: getattr(self, name) for name in fields if name not in options}
        return vars(kind).get("command", kind.__qualname__), self.changed() | plain


class LabelledObject(NamedTuple):
    name: str  # of its class
    box: Box


class ObjectStep(Step):
    """Gives a picture for each labelled object, which goes to a folder for its class."""

    @property
    def splits(self) -> bool:
        return True

    def plan_object(self, size: Size, box: Box) -> Planned:
        """`box` lies in a picture of `size`."""
        raise NotImplementedError
