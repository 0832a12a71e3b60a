"""What a raster's pixels measure: where they lie, how large they are, and which hold no data."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from imgbatch.plan.geometry import Affine
from imgbatch.plan.mode import INTEGER_RANGE

if TYPE_CHECKING:
    from imgbatch.codecs.tiff.geo import Georeference
    from imgbatch.codecs.tiff.stacks import Stack

# Under the first nobody could tell. Over the second, which no fax reaches, the tags are nonsense.
_LEAST_STRETCH, _MOST_STRETCH = 1.01, 5.0


def spacing_after(across: float, down: float, matrix: Affine) -> tuple[float, float]:
    """The width and height of an output pixel, given those of an input pixel."""
    back = matrix.inverse()
    return math.hypot(back.a * across, back.d * down), math.hypot(back.b * across, back.e * down)


def sample_value(value: float, dtype: str) -> float | None:
    """A declared no-data value, if any sample of that type could have it."""
    if dtype not in INTEGER_RANGE:
        # The largest float32, printed with too few digits, can lie just beyond it.
        most = float(np.finfo(dtype).max)
        return value if np.isinf(value) else float(np.clip(value, -most, most))
    low, high = INTEGER_RANGE[dtype]
    return value if low <= value <= high and value % 1 == 0 else None


class Resolution(NamedTuple):
    """Pixels to the unit."""

    across: float
    down: float
    unit: int  # TIFF's code

    @property
    def pixel_shape(self) -> float:
        """A pixel's height over its width."""
        shape = self.across / self.down
        return shape if _LEAST_STRETCH < max(shape, 1 / shape) <= _MOST_STRETCH else 1.0

    def moved(self, matrix: Affine) -> Resolution:
        width, height = spacing_after(1 / self.across, 1 / self.down, matrix)
        return Resolution(1 / width, 1 / height, self.unit)


class Calibration(NamedTuple):
    """Unlike metadata, this is part of the content, so it is kept and must stay true."""

    georeference: Georeference | None = None
    stack: Stack | None = None
    resolution: Resolution | None = None
    no_data: np.generic | None = None  # in the type of the source's samples
    gdal_items: bytes | None = None  # the bands' names, units, scales and offsets
    extra_samples: tuple[int, ...] | None = None  # TIFF's marks on the bands after grey or RGB
    is_kept_beside: bool = False  # by a world file or .aux.xml, and so in any format
    is_revalued: bool = False

    def moved(self, matrix: Affine) -> Calibration:
        """`matrix` maps the stored picture to the output."""
        if matrix == Affine():
            return self
        return self._replace(
            georeference=self.georeference and self.georeference.moved(matrix),
            stack=self.stack and self.stack.moved(matrix),
            resolution=self.resolution and self.resolution.moved(matrix),
        )

    def revalued(self) -> Calibration:
        """Without what tells the meaning of values that have been changed."""
        stack = self.stack and self.stack.revalued()
        return self._replace(stack=stack, gdal_items=None, is_revalued=True)
