from collections.abc import Iterator

from imgbatch.errors import SampleError
from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill
from imgbatch.steps.base import Draws, Example, Planned, Step
from imgbatch.steps.placing import anchored, cropped

_MOST_OVERLAP = 0.9  # at which each pixel is written 100 times
_MOST_TILES = 100_000


class Tile(Step):
    """Cut into overlapping tiles, as SAHI does.

    Each is named NAME_X_Y after its corner, and gets the labels that lie in it.
    """

    command = "tile"
    examples = (
        Example("Tiles of 640x640", "--size 640 --overlap 0.2 in/ out/"),
        Example(
            "Only tiles that show an object, or a tenth of one",
            "--size 640 --min-visibility 0.1 --drop unlabelled in/ out/",
        ),
    )

    size: Option[Size] = Option(values.size(), REQUIRED, "The size of a tile.")
    overlap: Option[float] = Option(
        values.number(0, _MOST_OVERLAP), 0.2, "The share of a tile's side that the next repeats."
    )
    fill: Option[Fill | None] = Option(
        values.FILL, None, "Pad a side that is shorter than a tile, instead of leaving it whole."
    )

    def split(self, size: Size, draws: Draws) -> Iterator[tuple[str, Planned]]:
        width, height = min(size.width, self.size.width), min(size.height, self.size.height)
        lefts, tops = self._starts(size.width, width), self._starts(size.height, height)
        if (count := len(lefts) * len(tops)) > _MOST_TILES:
            cause = f"would give {count:,} tiles, more than {_MOST_TILES:,}"
            raise SampleError(cause, "raise --size, or lower --overlap")
        for top in tops:
            for left in lefts:
                planned = [tile := cropped(size, left, top, width, height, "zero")]
                if self.fill is not None:
                    planned.append(anchored(tile.size, *self.size[:2], "top-left", self.fill))
                yield f"_{left}_{top}", planned

    def _starts(self, side: int, tile: int) -> list[int]:
        """The last is moved back, to end at the edge."""
        return [*range(0, side - tile, tile - int(self.overlap * tile)), side - tile]
