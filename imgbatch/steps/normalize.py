from collections.abc import Iterator

from imgbatch.errors import UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.plan import operations
from imgbatch.plan.geometry import Size
from imgbatch.steps.base import Draws, Step


class Normalize(Step):
    """Write (value / maximum - mean) / std as float32, to npy or TIFF."""

    command = "normalize"
    example = "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --format npy"

    mean: Option[tuple[float, ...]] = Option(values.NUMBERS, 0, "One, or one a channel.")
    std: Option[tuple[float, ...]] = Option(values.DIVISORS, 1, "One, or one a channel.")
    divisor: Option[float | None] = Option(
        values.number(1e-30, 1e30, "a positive number"),
        None,
        "Divide by this first.  [default: the integer type's maximum]",
    )

    def __post_init__(self) -> None:
        if len({len(self.mean), len(self.std)} - {1}) > 1:
            raise UsageError("--mean and --std differ in length", "give one, or one a channel")

    def plan(self, size: Size, draws: Draws) -> Iterator[operations.Operation]:
        yield operations.Tone(size, operations.Normalize(self.mean, self.std, self.divisor))
