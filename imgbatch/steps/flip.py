from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Place
from imgbatch.steps.base import Draws, Example, Step


class Flip(Step):
    """Mirror left to right, top to bottom, or both."""

    command = "flip"
    examples = (
        Example("Every image", "--horizontal in/ out/"),
        Example(
            "About half of them; the seed decides which",
            "--horizontal --probability 0.5 --seed 1 in/ out/",
        ),
    )

    horizontal: Option[bool] = Option(values.SWITCH, False, "Swap left and right.")
    vertical: Option[bool] = Option(values.SWITCH, False, "Swap top and bottom.")
    probability: Option[float] = Option(values.number(0, 1), 1, "The chance of flipping an image.")

    def __post_init__(self) -> None:
        self.require_any("horizontal", "vertical")

    @property
    def may_mirror(self) -> bool:
        return self.probability > 0 and self.horizontal != self.vertical

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        if self.probability == 1 or (self.probability and draws.happens(self.probability)):
            yield Place(size, size, flip_x=self.horizontal, flip_y=self.vertical)
