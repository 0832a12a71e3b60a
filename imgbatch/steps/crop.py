from collections.abc import Iterator

from imgbatch.errors import SampleError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Operation
from imgbatch.steps.base import Draws, Example, Step
from imgbatch.steps.placing import ANCHOR, anchored, cropped


class Crop(Step):
    """Cut out a window of a given size, or a box."""

    command = "crop"
    examples = (
        Example("The centre of each image", "--size 224 in/ out/"),
        Example("Four windows of each, anywhere", "--size 224 --random --copies 4 in/ out/"),
    )

    size: Option[Size | None] = Option(values.size(), None, "The size of the window.")
    multiple: Option[int | None] = Option(values.integer(1), None, "Cut each side to a multiple.")
    anchor: Option[str] = Option(ANCHOR, "center", "Where the window is.")
    random: Option[bool] = Option(values.SWITCH, False, "Put the window anywhere.")
    round_even: Option[bool] = Option(
        values.SWITCH,
        False,
        "Round a centred window's offset half to even, as torchvision does.",
        rare=True,
    )
    box: Option[tuple[int, int, int, int] | None] = Option(
        values.BOX, None, "Cut out this box, in pixels."
    )
    fill: Option[Fill] = Option(
        values.FILL, "zero", "Shows where the window leaves the image; zero clears alpha too."
    )

    def __post_init__(self) -> None:
        self.require_any("size", "multiple", "box")
        self.refuse_together("size", "multiple", "box")
        self.refuse_together("anchor", "random", "round_even", "box")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation | str]:
        if self.box:
            left, top, right, bottom = self.box
            if right <= 0 or bottom <= 0 or left >= size.width or top >= size.height:
                yield "--box lies outside the image"
            yield cropped(size, left, top, right - left, bottom - top, self.fill)
            return
        width, height, _ = self.size or self._whole_multiples(size)
        place = anchored(size, width, height, self.anchor, self.fill)
        top = self._offset(place.top, size.height - height, draws)
        left = self._offset(place.left, size.width - width, draws)
        yield place._replace(left=left, top=top)

    def _whole_multiples(self, size: Size) -> Size:
        assert self.multiple
        if min(size.width, size.height) < self.multiple:
            raise SampleError(f"is {size}, with a side under --multiple", "pad or enlarge it first")
        return Size(*(side - side % self.multiple for side in (size.width, size.height)))

    def _offset(self, anchored_at: int, slack: int, draws: Draws) -> int:
        if self.random:
            return draws.up_to(abs(slack)) * (-1 if slack > 0 else 1)
        return -round(slack / 2) if self.round_even and slack > 0 else anchored_at
