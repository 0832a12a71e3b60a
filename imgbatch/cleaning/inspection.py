"""What a worker says of an image that it has decoded."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

DIGEST_BYTES = 16
SKETCH_LENGTH = 32
SKETCH_UNIT = 64  # to an 8-bit level
_PACKED = struct.Struct(f"<q{DIGEST_BYTES}s???{2 * SKETCH_LENGTH}s")
# The same, for NumPy.
SIGNATURE_FIELDS = [
    ("pixels", "<i8"),
    ("digest", f"S{DIGEST_BYTES}"),
    ("is_lossless", "?"),
    ("has_labels", "?"),
    ("has_sketch", "?"),
    ("sketch", "<i2", (SKETCH_LENGTH,)),
]


class Signature(NamedTuple):
    """All that the search for twins needs of a sample."""

    pixels: int = 0  # none if it takes no part
    digest: bytes = b""  # of the pixels as they are shown
    sketch: bytes = b""  # none if only the very same pixels are its twin
    is_lossless: bool = False
    has_labels: bool = False  # or a caption

    def packed(self) -> bytes:
        flags = self.is_lossless, self.has_labels, bool(self.sketch)
        return _PACKED.pack(self.pixels, self.digest, *flags, self.sketch)


class Moments(NamedTuple):
    """One item a channel, with integers scaled to 0..1."""

    counts: list[int]
    sums: list[float]
    squares: list[float]


class Shapes(NamedTuple):
    """The objects of one label file."""

    file: str
    classes: list[str]  # as the file spells them, one an object
    repeated: int  # objects with the class and the points of an earlier one
    is_mixed: bool = False  # YOLO rows of boxes among those of polygons


class Inspection(NamedTuple):
    """The signature alone, unless the run is a check."""

    signature: Signature
    moments: Moments | None = None
    is_blank: bool = False
    shapes: Sequence[Shapes] = ()
    category: str = ""  # the class of the whole picture, if a label states one
