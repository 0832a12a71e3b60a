from collections.abc import Iterator

from imgbatch.options.declaration import Option
from imgbatch.options.values import FILL
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Step
from imgbatch.steps.placing import ANCHOR, anchored


class PadSquare(Step):
    """Pad the shorter side to make a square. Squares pass through."""

    command = "pad-square"
    example = "--fill 0,0,0"

    fill: Option[Fill] = Option(FILL, "0,0,0", "Values, #rrggbb, a colour name, or edge.")
    anchor: Option[str] = Option(ANCHOR, "center", "Where the picture goes.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        side = max(size.width, size.height)
        yield anchored(size, side, side, self.anchor, self.fill)
