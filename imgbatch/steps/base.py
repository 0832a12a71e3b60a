"""What a step is."""

import functools
import random
from collections.abc import Iterable
from typing import ClassVar

from imgbatch.options.declaration import Declared
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation


class Draws:
    """Random numbers that depend on their key alone.

    All come from `Random.random`, the one method that Python keeps stable between versions.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key

    @functools.cached_property
    def _generator(self) -> random.Random:
        return random.Random(self._key)

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._generator.random()

    def up_to(self, most: int) -> int:
        """A whole number from 0 to `most`, inclusive."""
        return int(self.uniform(0, most + 1))

    def happens(self, probability: float) -> bool:
        return self.uniform(0, 1) < probability


class Step(Declared):
    """What the user asks for. Its docstring is its help."""

    command: ClassVar[str]
    example: ClassVar[str]

    @property
    def is_random(self) -> bool:
        """The plans of steps that never draw are shared by images of one size."""
        return False

    @property
    def may_mirror(self) -> bool:
        """Whether left and right keypoints may have to be swapped."""
        return False

    def plan(self, size: Size, draws: Draws) -> Iterable[Operation | str]:
        """The operations on a picture of `size`, and any notes for the summary."""
        raise NotImplementedError
