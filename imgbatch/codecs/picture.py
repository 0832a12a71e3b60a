"""Decoded pixels with what describes them, and the reader that yields them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgbatch.codecs.calibration import Calibration
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette
from imgbatch.plan.passes import Buffer

if TYPE_CHECKING:
    from imgbatch.codecs.tiff.geo import Georeference

Pixels = NDArray[Any]
Allocate = Callable[[Buffer], Pixels]

BLACK_AND_WHITE: Palette = ((0, 0, 0, 255), (255, 255, 255, 255))
FIRST_FRAME_ONLY = "only the first frame kept"

_PROFILE_COLOR_SPACE = slice(16, 20)


def fresh(buffer: Buffer) -> Pixels:
    return np.empty(buffer.shape, buffer.dtype)


def direct_mode(channels: int, dtype: str = "uint8") -> Mode:
    """Grey or RGB, with alpha if the count is even."""
    return Mode("gray" if channels < 3 else "rgb", channels, dtype)


def as_palette(colors: Pixels) -> Palette:
    return tuple((red, green, blue, alpha) for red, green, blue, alpha in colors.tolist())


def name_mode(mode: Mode, bits: int = 8) -> str:
    """A mode for people: "RGB", "16-bit grey", "4-bit palette"."""
    if mode.color == "bilevel":
        return "1-bit"
    if mode.color == "bands":
        return f"{mode.channels}-channel {mode.dtype}"
    color = "palette" if mode.indexed else ("grey", "grey+alpha", "RGB", "RGBA")[mode.channels - 1]
    if mode.dtype not in ("uint8", "uint16"):
        return f"{mode.dtype} {color}"
    if bits == 8:
        return color if mode.dtype == "uint8" else f"16-bit {color}"
    return f"{bits}-bit {color}"


class ReadOptions(NamedTuple):
    layout: str | None = None  # the axes of an array, such as "CHW"
    keep_metadata: bool = False
    on_map: bool = False  # by what lies beside the file


class WriteOptions(NamedTuple):
    """None leaves the choice to the format and the source."""

    quality: int | None = None
    subsampling: str | None = None
    background: tuple[int, int, int] = (255, 255, 255)
    flatten_asked: bool = False  # lets a transparent HEIF become a JPEG
    lossless: bool = False  # every value must survive: a label mask, or --lossless


class Header(NamedTuple):
    """What is known without decoding."""

    format: str  # a key of formats.FORMATS
    size: Size  # as stored, before `orientation`
    mode: Mode  # as decoded, but an animation or GIF loses alpha that turns out to be opaque
    stored_mode: str  # for people: "RGB", "CMYK", "16-bit grey"
    orientation: int = 1  # EXIF's numbering
    frames: int = 1
    pixel_shape: float = 1.0  # a stored pixel's height over its width
    calibrated: bool = False  # a stack, which in its own format states the spacing of its pixels


class Metadata(NamedTuple):
    """What is written beside the pixels. The last three are read only for `keep_metadata`."""

    profile: bytes | None = None
    color_chunks: tuple[tuple[bytes, bytes], ...] = ()  # PNG's gAMA, cHRM, sRGB and cICP
    exif: bytes | None = None  # upright and without thumbnails, like `xmp`
    xmp: bytes | None = None
    comments: tuple[tuple[bytes, bytes], ...] = ()  # keyword, text

    def has_profile_for(self, color_space: bytes) -> bool:
        return (self.profile or b"")[_PROFILE_COLOR_SPACE] == color_space


NO_METADATA = Metadata()


class Timing(NamedTuple):
    durations: tuple[float, ...]  # milliseconds
    plays: int = 0  # 0 is for ever


class Picture(NamedTuple):
    pixels: Pixels  # C-contiguous, native byte order, (frames * depth, H, W, channels)
    mode: Mode
    source_format: str
    palette: Palette | None = None  # of an indexed mode; bilevel's is black, white
    depth: int | None = None  # of a volume
    layout: str | None = None  # of an array, which is written back the same way
    metadata: Metadata = NO_METADATA
    notes: tuple[str, ...] = ()  # conversions made, in fixed words, so that they can be counted
    timing: Timing | None = None  # of an animation
    # 1, 2 or 4 if the source packed its samples, which are packed again if they fit; 9 to 15 if
    # 16-bit samples hold its values as stored.
    bits: int = 8
    lossless: bool = False  # the source is a lossless WebP or AVIF
    uncompressed: bool = False  # the source is an uncompressed TIFF
    source_dtype: str | None = None  # of an array whose sample type no backend runs
    calibration: Calibration | None = None  # of a TIFF, or of a map
    # True where there is no data, for all channels or for each. TIFF stores it as a mask.
    missing: Pixels | None = None

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[2], self.pixels.shape[1], self.depth)

    def with_pixels(self, pixels: Pixels) -> Picture:
        return Picture(pixels, *self[1:])  # as `_replace`, in a third of the time

    def noting(self, note: str) -> Picture:
        return self if note in self.notes else self._replace(notes=(*self.notes, note))


class Encoded(NamedTuple):
    data: bytes
    notes: tuple[str, ...] = ()


class Reader(ABC):
    """One file. Whatever is wrong with it is raised as a SampleError."""

    header: Header
    reductions: tuple[int, ...] = (1,)  # by how much `decode` can shrink
    georeference: Georeference | None = None  # of a TIFF
    color_key: tuple[int, ...] = ()  # a PNG's transparent colour, which `decode` makes alpha

    @abstractmethod
    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        """The pixels as stored, not turned upright, with sides divided by `reduction`, rounded up.

        `allocate` offers memory that spares a copy; a decoder that cannot use it need not.
        """

    def copy(self) -> bytes | None:
        """The file less its metadata, checked but not re-encoded; None if that cannot be done."""
        return None

    def verify(self) -> None:
        """Prove that the file decodes, in the cheapest way that its format allows."""
        self.decode(reduction=self.reductions[-1])

    def _buffer(self, planes: int = 1) -> Buffer:
        size, mode = self.header.size, self.header.mode
        return Buffer(planes, size.height, size.width, mode.channels, mode.dtype)

    def _noting_lost_frames(self, picture: Picture) -> Picture:
        lost = len(picture.pixels) < self.header.frames * (picture.depth or 1)
        return picture.noting(FIRST_FRAME_ONLY) if lost else picture
