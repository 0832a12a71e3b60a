from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Example
from imgbatch.steps.placing import cropped
from imgbatch.steps.resampling import Resampling


class JitterCrop(Resampling):
    """Move each edge at random and stretch, as darknet does."""

    command = "jitter-crop"
    examples = (
        Example("One picture of each image", "--size 416 --jitter 0.2 in/ out/"),
        Example("Four of each, with other draws", "--size 416 --copies 4 --seed 1 in/ out/"),
    )

    size: Option[Size] = Option(values.size(), REQUIRED, "The size of the output.")
    jitter: Option[float] = Option(
        values.number(0, 0.49), 0.2, "The most that an edge moves, as a share of the side."
    )
    fill: Option[Fill] = Option(values.FILL, "edge", "Shows where an edge moves outwards.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        across, down = int(self.jitter * size.width), int(self.jitter * size.height)
        left, right, top, bottom = (int(draws.uniform(-m, m)) for m in (across, across, down, down))
        width, height = size.width - left - right, size.height - top - bottom
        yield (crop := cropped(size, left, top, width, height, self.fill))
        yield self.resample(crop.size, self.size.width, self.size.height)
