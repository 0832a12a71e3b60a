"""Where a picture goes on a larger or smaller canvas."""

from imgbatch.options.values import choice
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill, Place

# Halves of the slack that go to the left and above.
_ANCHORS = {
    "center": (1, 1),
    "top-left": (0, 0),
    "top": (1, 0),
    "top-right": (2, 0),
    "left": (0, 1),
    "right": (2, 1),
    "bottom-left": (0, 2),
    "bottom": (1, 2),
    "bottom-right": (2, 2),
}
ANCHOR = choice(*_ANCHORS, centre="center")


def anchored(source: Size, width: int, height: int, anchor: str, fill: Fill = "zero") -> Place:
    """An odd pixel, whether added or cut, is on the right and at the bottom."""
    across, down = _ANCHORS[anchor]
    left, top = int((width - source.width) * across / 2), int((height - source.height) * down / 2)
    return Place(source, source.with_plane(width, height), left, top, fill)


def cropped(source: Size, left: int, top: int, width: int, height: int, fill: Fill) -> Place:
    return Place(source, source.with_plane(width, height), -left, -top, fill)
