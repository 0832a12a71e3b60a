import functools
import math
from collections.abc import Iterator, Sequence

from imgbatch.errors import SampleError, UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation
from imgbatch.steps.base import Draws, Example
from imgbatch.steps.bucket_lists import fullest_buckets, kohya_buckets, sdxl_buckets
from imgbatch.steps.placing import ANCHOR, anchored
from imgbatch.steps.resampling import Resampling
from imgbatch.steps.size_rule import SizeRule

_MOST_SIDES = 16_384  # each is tried for every size of image


class Bucket(Resampling):
    """Resize and crop to aspect-ratio buckets.

    Each image gets the training size whose shape is nearest to its own.
    """

    command = "bucket"
    examples = (
        Example(
            "kohya's buckets, with each image's caption", "--buckets kohya --area 1024 in/ out/"
        ),
        Example("SDXL's training sizes", "--buckets sdxl in/ out/"),
    )

    buckets: Option[str | tuple[Size, ...] | None] = Option(
        values.BUCKETS, None, "kohya, sdxl or WxH,WxH,...  [default: the fullest that fit --area]"
    )
    area: Option[Size | int] = Option(
        values.AREA,
        "1024x1024",
        f"No bucket has more pixels. A number up to {values.MOST_SQUARE_SIDE} is a square's side.",
    )
    multiple: Option[int] = Option(values.integer(1), 64, "Both sides are a multiple of this.")
    upscale: Option[bool] = Option(values.SWITCH, True, "Give a small image a smaller bucket.")
    anchor: Option[str] = Option(ANCHOR, "center", "The part that the crop keeps.")

    def __post_init__(self) -> None:
        if self.buckets == "kohya":
            self.refuse(["upscale"], "with --buckets kohya, whose buckets all fill --area")
        elif self.buckets:
            self.refuse(["area", "multiple"], "with --buckets that are fixed sizes")
        if self._pixels < self.multiple**2:
            raise UsageError(f"no bucket fits --area {self.area}", "lower --multiple")
        if math.isqrt(self._pixels) // self.multiple > _MOST_SIDES:
            raise UsageError(f"--area {self.area} has too many buckets", "raise --multiple")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation | str]:
        width, height, _ = self._nearest(Size(size.width, size.height))
        if width > 2 * size.width or height > 2 * size.height:
            yield "enlarged more than twice"
        rule = SizeRule(floor=False)
        cover = rule.lengths(rule.fit(size[:2], (width, height), "not-smaller"))
        yield (resized := self.resample(size, cover[0], cover[1]))
        yield anchored(resized.size, width, height, self.anchor)

    @property
    def _pixels(self) -> int:
        return self.area.pixels if isinstance(self.area, Size) else self.area

    @functools.cached_property
    def _listed(self) -> Sequence[Size]:
        if isinstance(self.buckets, tuple):
            return self.buckets
        if self.buckets == "sdxl":
            return sdxl_buckets()
        make = kohya_buckets if self.buckets == "kohya" else fullest_buckets
        return make(self._pixels, self.multiple)

    def _nearest(self, size: Size) -> Size:
        def quotient(bucket: Size) -> tuple[float, int]:
            wider, taller = bucket.width * size.height, bucket.height * size.width
            return max(wider, taller) / min(wider, taller), -bucket.width * bucket.height

        def difference(bucket: Size) -> float:
            return abs(bucket.width / bucket.height - size.width / size.height)

        if not (buckets := self._listed if self.upscale else self._covered_by(size)):
            raise SampleError(f"is {size}, smaller than any bucket", "drop --no-upscale")
        if size in buckets:
            return size
        return min(buckets, key=difference if self.buckets == "kohya" else quotient)

    def _covered_by(self, size: Size) -> list[Size]:
        if self.buckets:
            return [b for b in self._listed if b.width <= size.width and b.height <= size.height]
        width, height = (side - side % self.multiple for side in size.sides)
        cut = [Size(min(b.width, width), min(b.height, height)) for b in self._listed]
        return cut if width and height else []
