import math
from collections.abc import Iterator

from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Affine, Size
from imgbatch.plan.operations import Fill, Operation, Place, Warp, turn_upright
from imgbatch.steps.base import Draws, Example, Step
from imgbatch.steps.placing import anchored

_QUARTER_TURNS = {0.0: 1, 90.0: 8, 180.0: 3, 270.0: 6}  # as EXIF orientations


class Rotate(Step):
    """Turn by a fixed or a random angle.

    It turns anticlockwise about the centre, bilinearly. Quarter turns are exact.
    """

    command = "rotate"
    examples = (
        Example("A quarter turn", "--angle 90 --expand in/ out/"),
        Example(
            "Four random tilts of each, with grey corners",
            "--max-angle 15 --fill 114 --copies 4 --seed 1 in/ out/",
        ),
    )

    angle: Option[float | None] = Option(values.number(-3600, 3600), None, "In degrees.")
    max_angle: Option[float | None] = Option(
        values.number(0, 360), None, "Turn by a random angle of at most this, either way."
    )
    fill: Option[Fill] = Option(values.FILL, "zero", "Shows in the corners; zero clears alpha too.")
    expand: Option[bool] = Option(values.SWITCH, False, "Grow the canvas to hold all the picture.")

    def __post_init__(self) -> None:
        self.require_any("angle", "max_angle")
        self.refuse_together("angle", "max_angle")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        most = self.max_angle
        angle = (draws.uniform(-most, most) if most else self.angle or 0.0) % 360
        if angle in _QUARTER_TURNS:
            yield from self._turn_exactly(turn_upright(size, _QUARTER_TURNS[angle]))
            return
        # Rounded, so that the last bit of a machine's sine does not reach the pixels.
        cos, sin = (round(f(math.radians(angle)), 12) for f in (math.cos, math.sin))
        width, height, _ = size
        if self.expand:
            width = _holding(size.width * abs(cos) + size.height * abs(sin), size.width)
            height = _holding(size.width * abs(sin) + size.height * abs(cos), size.height)
        centred = Affine(c=-size.width / 2, f=-size.height / 2)
        turned = centred.then(Affine(cos, sin, width / 2, -sin, cos, height / 2))
        yield Warp(size.with_plane(width, height), turned, self.fill)

    def _turn_exactly(self, turn: Place) -> Iterator[Operation]:
        yield turn
        if not self.expand:
            yield anchored(turn.size, turn.source.width, turn.source.height, "center", self.fill)


def _holding(span: float, side: int) -> int:
    """The whole pixels that `span` touches when it is centred on `side`, as Pillow counts them."""
    return math.ceil((side + span) / 2) - math.floor((side - span) / 2)
