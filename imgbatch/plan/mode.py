"""What the numbers in a pixel mean."""

from typing import Literal, NamedTuple

Color = Literal["gray", "rgb", "palette", "bilevel", "bands"]

# Every sample type that the backends run, with its size in bytes.
SAMPLE_BYTES = {
    "uint8": 1,
    "uint16": 2,
    "int16": 2,
    "uint32": 4,
    "int32": 4,
    "float32": 4,
    "float64": 8,
}
INTEGER_RANGE = {
    "uint8": (0, 2**8 - 1),
    "uint16": (0, 2**16 - 1),
    "int16": (-(2**15), 2**15 - 1),
    "uint32": (0, 2**32 - 1),
    "int32": (-(2**31), 2**31 - 1),
}


class Mode(NamedTuple):
    """`palette` and `bilevel` pixels are uint8 indices; `bands` are an array's plain channels."""

    color: Color
    channels: int
    dtype: str = "uint8"

    @property
    def indexed(self) -> bool:
        return self.color in ("palette", "bilevel")

    @property
    def has_alpha(self) -> bool:
        """Alpha is the last channel, and is not premultiplied."""
        return (self.color, self.channels) in (("gray", 2), ("rgb", 4))

    @property
    def pixel_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.dtype]


# Red, green, blue and alpha of each index.
Palette = tuple[tuple[int, int, int, int], ...]
