from collections.abc import Iterator

from imgbatch.options.declaration import Option
from imgbatch.options.values import number
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Jitter, Operation, Tone
from imgbatch.steps.base import Draws, Example, Step


class ColorJitter(Step):
    """Change the colours at random, as darknet does."""

    command = "color-jitter"
    examples = (
        Example("darknet's usual strengths", "--saturation 1.5 --exposure 1.5 in/ out/"),
        Example("Four exposures of each image", "--exposure 2 --copies 4 --seed 1 in/ out/"),
    )

    saturation: Option[float] = Option(number(1, 100), 1, "Multiply or divide it by up to this.")
    exposure: Option[float] = Option(number(1, 100), 1, "Multiply or divide it by up to this.")
    shift: Option[float] = Option(
        number(0, 2), 0, "Move each channel up or down by up to half this share of its range."
    )

    def __post_init__(self) -> None:
        self.require_any("saturation", "exposure", "shift")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        saturation, exposure = _factor(self.saturation, draws), _factor(self.exposure, draws)
        red, green, blue = (draws.uniform(-0.5, 0.5) * self.shift for _ in range(3))
        yield Tone(size, Jitter(saturation, exposure, (red, green, blue)))


def _factor(most: float, draws: Draws) -> float:
    factor = draws.uniform(1, most)
    return 1 / factor if draws.happens(0.5) else factor
