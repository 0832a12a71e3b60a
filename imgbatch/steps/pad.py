from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Example, Step
from imgbatch.steps.placing import ANCHOR, anchored


class Pad(Step):
    """Pad to a size, or to a multiple.

    Nothing is ever cut off.
    """

    command = "pad"
    examples = (
        Example(
            "Sides that divide by 32, repeating the edge", "--multiple 32 --fill edge in/ out/"
        ),
        Example("Keep the picture in the corner", "--size 1024 --anchor top-left in/ out/"),
    )

    size: Option[Size | None] = Option(
        values.size(), None, "Pad to this. A longer side stays as it is."
    )
    multiple: Option[int | None] = Option(values.integer(1), None, "Round each side up to this.")
    fill: Option[Fill] = Option(
        values.FILL, "0,0,0", "R,G,B, a grey level, #rrggbb, a name, or edge."
    )
    anchor: Option[str] = Option(ANCHOR, "center", "Where the picture goes.")

    def __post_init__(self) -> None:
        self.require_any("size", "multiple")
        self.refuse_together("size", "multiple")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation | str]:
        least, multiple = self.size or size, self.multiple or 1
        if size.width > least.width or size.height > least.height:
            yield "left larger than pad's --size"
        width, height = max(size.width, least.width), max(size.height, least.height)
        width, height = width + -width % multiple, height + -height % multiple
        yield anchored(size, width, height, self.anchor, self.fill)
