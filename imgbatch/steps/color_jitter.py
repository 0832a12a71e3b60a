from collections.abc import Iterator, Sequence

from imgbatch.errors import UsageError
from imgbatch.options.declaration import Option
from imgbatch.options.values import number
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Jitter, Operation, Tone
from imgbatch.steps.base import Draws, Example, Step
from imgbatch.steps.normalize import Normalize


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


def refuse_clamping(steps: Sequence[Step]) -> None:
    for position, step in enumerate(steps):
        is_jittered = any(isinstance(later, ColorJitter) for later in steps[position:])
        if is_jittered and isinstance(step, Normalize) and not step.keeps_range:
            cause = "color-jitter would clamp the values of normalize between 0 and 1"
            raise UsageError(cause, "put color-jitter first")


def _factor(most: float, draws: Draws) -> float:
    factor = draws.uniform(1, most)
    return 1 / factor if draws.happens(0.5) else factor
