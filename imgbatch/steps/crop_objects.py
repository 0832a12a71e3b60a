from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Box, Size
from imgbatch.plan.operations import Fill
from imgbatch.steps.base import Example, ObjectStep, Planned
from imgbatch.steps.placing import cropped


class CropObjects(ObjectStep):
    """Cut out each labelled object, sorted by class.

    They are written as [SPLIT/]CLASS/NAME_K, which makes a classification dataset.
    """

    command = "crop-objects"
    examples = (
        Example("Each box as it is", "in/ out/"),
        Example("Squares, with some of the surroundings", "--margin 0.1 --square in/ out/"),
    )

    margin: Option[float] = Option(
        values.number(0, 10), 0, "Add this share of the box's side, on every side."
    )
    square: Option[bool] = Option(values.SWITCH, False, "Widen the shorter side to the longer.")
    fill: Option[Fill | None] = Option(
        values.FILL, None, "Keep the object centred at the image's border, and pad with this."
    )

    def plan_object(self, size: Size, box: Box) -> Planned:
        left, top, right, bottom = box
        across, down = self.margin * (right - left), self.margin * (bottom - top)
        x, y = round(left - across), round(top - down)
        width, height = max(1, round(right + across) - x), max(1, round(bottom + down) - y)
        side = max(width, height) if self.square else None
        x, width = self._fitted(x, width, side, size.width)
        y, height = self._fitted(y, height, side, size.height)
        yield cropped(size, x, y, width, height, (0,) if self.fill is None else self.fill)

    def _fitted(self, start: int, length: int, side: int | None, extent: int) -> tuple[int, int]:
        """With no fill, a margin ends at the border, and a square slides inside where it can."""
        if side:
            start, length = start - (side - length) // 2, side
        if self.fill is not None:
            return start, length
        if side:
            slack = extent - side
            return (min(max(start, 0), slack) if slack >= 0 else -(-slack // 2)), side
        first = min(max(start, 0), extent - 1)
        return first, max(1, min(start + length, extent) - first)
