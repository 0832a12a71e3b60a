from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Example
from imgbatch.steps.placing import anchored
from imgbatch.steps.resampling import Resampling


class Letterbox(Resampling):
    """Fit inside a size and pad the rest, as YOLO does.

    The sizes and offsets are ultralytics'.
    """

    command = "letterbox"
    examples = (
        Example("A YOLO dataset at 640x640, with its labels", "--size 640 in/ out/"),
        Example("Pad only as far as a multiple of 32", "--size 640 --multiple 32 in/ out/"),
    )
    default_filter = "bilinear"

    size: Option[Size] = Option(values.size(), REQUIRED, "The size of the output.")
    fill: Option[Fill] = Option(values.FILL, 114, "R,G,B, a grey level, #rrggbb, a name, or edge.")
    upscale: Option[bool] = Option(values.SWITCH, True, "Only pad an image that already fits.")
    multiple: Option[int | None] = Option(
        values.integer(1), None, "Leave out whole multiples of this from the padding."
    )

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        scale = min(self.size.width / size.width, self.size.height / size.height)
        if not self.upscale:
            scale = min(scale, 1.0)
        width, height = max(1, round(size.width * scale)), max(1, round(size.height * scale))
        across, down = self.size.width - width, self.size.height - height
        if self.multiple:
            across, down = across % self.multiple, down % self.multiple
        yield (inner := self.resample(size, width, height))
        yield anchored(inner.size, width + across, height + down, "center", self.fill)
