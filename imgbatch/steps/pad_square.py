from collections.abc import Iterator

from imgbatch.options.declaration import Option
from imgbatch.options.values import FILL
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Example, Step
from imgbatch.steps.placing import ANCHOR, anchored


class PadSquare(Step):
    """Pad the shorter side to make a square.

    Squares pass through.
    """

    command = "pad-square"
    examples = (
        Example("Black bars", "--fill 0,0,0 in/ out/"),
        Example("White bars on a few photos", "--fill white *.jpg -o out/"),
    )

    fill: Option[Fill] = Option(FILL, "0,0,0", "R,G,B, a grey level, #rrggbb, a name, or edge.")
    anchor: Option[str] = Option(ANCHOR, "center", "Where the picture goes.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        side = max(size.width, size.height)
        yield anchored(size, side, side, self.anchor, self.fill)
