import math
from collections.abc import Iterator

from imgbatch.errors import SampleError, UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation
from imgbatch.steps.base import Draws
from imgbatch.steps.placing import anchored
from imgbatch.steps.resampling import Resampling
from imgbatch.steps.size_rule import SizeRule

_MOST_SIDES = 16_384  # each is tried for every size of image


class Bucket(Resampling):
    """Resize and crop to the training size of the nearest aspect ratio."""

    command = "bucket"
    example = "--area 1024x1024 --multiple 64"

    area: Option[Size] = Option(values.size(), "1024x1024", "No bucket has more pixels than this.")
    multiple: Option[int] = Option(values.integer(1), 64, "Both sides are a multiple of this.")
    upscale: Option[bool] = Option(values.SWITCH, True, "Give a small image a smaller bucket.")

    def __post_init__(self) -> None:
        if self.area.pixels < self.multiple**2:
            raise UsageError(f"no bucket fits --area {self.area}", "lower --multiple")
        if math.isqrt(self.area.pixels) // self.multiple > _MOST_SIDES:
            raise UsageError(f"--area {self.area} has too many buckets", "raise --multiple")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        def misfit(bucket: tuple[int, int]) -> tuple[float, int]:
            wider, taller = bucket[0] * size.height, bucket[1] * size.width
            return max(wider, taller) / min(wider, taller), -bucket[0] * bucket[1]

        if not (buckets := self._buckets(size)):
            raise SampleError(f"is {size}, smaller than any bucket", "drop --no-upscale")
        width, height = min(buckets, key=misfit)
        rule = SizeRule(floor=False)
        cover = rule.lengths(rule.fit(size[:2], (width, height), "not-smaller"))
        yield (resized := self.resample(size, cover[0], cover[1]))
        yield anchored(resized.size, width, height, "center")

    def _buckets(self, size: Size) -> list[tuple[int, int]]:
        """Each possible short side, with the longest side that goes with it, both ways round."""
        cells = self.area.pixels // self.multiple**2
        columns, rows = (cells if self.upscale else side // self.multiple for side in size[:2])
        found = []
        for short in range(1, math.isqrt(cells) + 1):
            for across, down in ((short, cells // short), (cells // short, short)):
                found.append((min(across, columns), min(down, rows)))
        return [(x * self.multiple, y * self.multiple) for x, y in found if x and y]
