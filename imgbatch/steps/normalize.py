import math
from collections.abc import Iterator

from imgbatch.errors import UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan import operations
from imgbatch.plan.geometry import Size
from imgbatch.steps.base import Draws, Example, Step

CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)


def divisor_of(rescale_factor: float) -> float | None:
    """1/255 means "to 0..1", which a 16-bit image reaches by its own maximum."""
    return None if math.isclose(rescale_factor * 255, 1, rel_tol=1e-7) else 1 / rescale_factor


class Normalize(Step):
    """Subtract a mean and divide by a standard deviation.

    It writes (value / maximum - mean) / std as float32, to npy or TIFF.
    """

    command = "normalize"
    examples = (
        Example("Values from -1 to 1", "--mean 0.5 --std 0.5 --format npy in/ out/"),
        Example("Values from 0 to 1, in TIFFs", "--format tiff in/ out/"),
    )

    mean: Option[tuple[float, ...]] = Option(values.NUMBERS, 0, "One, or one a channel.")
    std: Option[tuple[float, ...]] = Option(values.DIVISORS, 1, "One, or one a channel.")
    divisor: Option[float | None] = Option(
        values.POSITIVE, None, "Divide by this first.  [default: the integer type's maximum]"
    )

    def __post_init__(self) -> None:
        if len({len(self.mean), len(self.std)} - {1}) > 1:
            raise UsageError("--mean and --std differ in length", "give one, or one a channel")

    @property
    def keeps_range(self) -> bool:
        """Whether black becomes 0, and white 1."""
        return not any(self.mean) and set(self.std) == {1} and self.divisor is None

    def plan(self, size: Size, draws: Draws) -> Iterator[operations.Operation]:
        yield operations.Tone(size, operations.Normalize(self.mean, self.std, self.divisor))
