import math
from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation, Place
from imgbatch.steps.base import Draws, Example
from imgbatch.steps.placing import anchored, cropped
from imgbatch.steps.resampling import Resampling

_TRIES = 10


class RandomResizedCrop(Resampling):
    """Crop a random part and resize, as torchvision does."""

    command = "random-resized-crop"
    examples = (
        Example("Eight crops of each image", "--size 224 --copies 8 in/ out/"),
        Example(
            "Other crops, of half the area or more", "--size 224 --scale 0.5,1 --seed 1 in/ out/"
        ),
    )
    default_filter = "bilinear"

    size: Option[Size] = Option(values.size(), REQUIRED, "The size of the output.")
    scale: Option[tuple[float, float]] = Option(
        values.interval(1, "0.08,1"), "0.08,1", "The crop's share of the image's area."
    )
    ratio: Option[tuple[float, float]] = Option(
        values.interval(1e6, "3/4,4/3"), "3/4,4/3", "The crop's width over its height."
    )

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        yield (crop := self._draw(size, draws) or self._centred(size))
        yield self.resample(crop.size, self.size.width, self.size.height)

    def _draw(self, size: Size, draws: Draws) -> Place | None:
        for _ in range(_TRIES):
            area = size.width * size.height * draws.uniform(*self.scale)
            ratio = math.exp(draws.uniform(*map(math.log, self.ratio)))
            width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if 0 < width <= size.width and 0 < height <= size.height:
                top, left = draws.up_to(size.height - height), draws.up_to(size.width - width)
                return cropped(size, left, top, width, height, "zero")
        return None

    def _centred(self, size: Size) -> Place:
        (width, height, _), (narrowest, widest) = size, self.ratio
        if width / height < narrowest:
            height = max(1, round(width / narrowest))
        elif width / height > widest:
            width = max(1, round(height * widest))
        return anchored(size, width, height, "center")
