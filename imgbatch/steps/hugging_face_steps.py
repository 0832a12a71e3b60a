"""Geometry of Hugging Face's processors that no command has. Only recipes make these steps."""

from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation
from imgbatch.steps.base import Draws, Step
from imgbatch.steps.placing import cropped
from imgbatch.steps.resampling import Resampling


class DetrResize(Resampling):
    """Unlike `resize --shorter --max-size`, it rounds a limited short side to the nearest."""

    shorter: Option[int] = Option(values.integer(1), REQUIRED, "The shorter side's length.")
    longest: Option[int] = Option(values.integer(1), REQUIRED, "The longer side's limit.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        short, long = sorted((size.width, size.height))
        is_limited = long / short * self.shorter > self.longest
        wanted = self.longest * short / long if is_limited else self.shorter
        if round(wanted) == short:
            return
        # Floats, in this order, leave some long sides one under the limit, as they do there.
        short, long = max(1, round(wanted)), max(1, int(wanted * long / short))
        width, height = (short, long) if size.width < size.height else (long, short)
        yield self.resample(size, width, height)


class CenterCrop(Step):
    """Unlike `crop`, it puts an odd pixel of padding on the left and at the top."""

    size: Option[Size] = Option(values.size(), REQUIRED, "The window.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        width, height, _ = self.size
        left, top = (size.width - width) // 2, (size.height - height) // 2
        yield cropped(size, left, top, width, height, "zero")
