"""One page of a TIFF: what its stored samples mean."""

import numpy as np
from tifffile import TiffPage

from imgbatch.codecs.arithmetic import unpremultiply
from imgbatch.codecs.arrays import STAND_INS, ArrayReader
from imgbatch.codecs.calibration import sample_value
from imgbatch.codecs.failures import damaged, unsupported
from imgbatch.codecs.picture import (
    BLACK_AND_WHITE,
    Allocate,
    Metadata,
    Picture,
    Pixels,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.tiff import assembly, decoders, tags
from imgbatch.codecs.tiff.file import blob, numbers
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import INTEGER_RANGE, Mode, Palette
from imgbatch.plan.passes import Buffer

_COLOR_CHANNELS = {
    tags.WHITE_IS_ZERO: 1,
    tags.BLACK_IS_ZERO: 1,
    tags.RGB: 3,
    tags.PALETTE: 1,
    tags.CMYK: 4,
    tags.YCBCR: 3,
    tags.LAB: 3,
}
_PACKED = (1, 2, 4)  # bits a sample that are widened to 0..255, and packed again if they fit


class Page:
    def __init__(self, page: TiffPage, data: bytes, *, measured: bool, on_map: bool) -> None:
        """The last band of a `measured` page is a band like any other, even if marked as alpha.

        Samples `on_map` are classes or heights, not shades, so they are taken as stored.
        """
        self.stored, self._data = page, data
        self.size = Size(page.imagewidth, page.imagelength)
        self.planes = page.imagedepth
        orientation = numbers(page, tags.ORIENTATION)[:1]
        self.orientation = next((n for n in range(1, 9) if (n,) == orientation), 1)
        self._bits, self._samples = page.bitspersample, page.samplesperpixel
        self._photometric = int(page.photometric)
        if tags.PHOTOMETRIC not in page.tags and page.compression != tags.OLD_JPEG:
            self._photometric = tags.RGB if self._samples > 2 else tags.BLACK_IS_ZERO
        if on_map and self._bits != 1 and self._photometric == tags.WHITE_IS_ZERO:
            self._photometric = tags.BLACK_IS_ZERO
        self._extra = (*page.extrasamples, tags.STRAIGHT_ALPHA)[0]
        self._dtype = self._read_dtype()
        self.mode = self._read_mode(measured)
        self._packed = self._bits in _PACKED and (self.mode.indexed or not on_map)
        self.palette = self._read_palette()
        converted = {tags.CMYK: "CMYK", tags.LAB: "Lab"}.get(self._photometric)
        self.stored_mode = converted or name_mode(self.mode, self._bits)
        decoders.decoder_of(page)  # so that a dry run refuses what has none
        assembly.check_extent(page, data)

    @property
    def extra_samples(self) -> tuple[int, ...]:
        """How the bands after the grey or RGB ones are marked."""
        count = self._samples - _COLOR_CHANNELS[self._photometric]
        marks = (*self.stored.extrasamples, *(tags.UNSPECIFIED,) * count)[:count]
        alphas = (tags.STRAIGHT_ALPHA, tags.PREMULTIPLIED_ALPHA)
        return tuple(mark if mark in alphas else tags.UNSPECIFIED for mark in marks)

    def no_data(self) -> np.generic | None:
        """The declared value as `decode` gives it, if any sample could have it."""
        value = self._stored_no_data()
        if value is None or self._photometric in (tags.CMYK, tags.LAB):
            return None
        sample = np.full((1,), value, self.mode.dtype)
        self._to_levels(sample)
        level: np.generic = sample[0]
        return level

    def decode(self, allocate: Allocate, planes: int) -> Picture:
        """The first `planes` planes."""
        page, mode = self.stored, self.mode
        buffer = Buffer(planes, self.size.height, self.size.width, self._samples, self._dtype)
        pixels = (fresh if self._dtype in STAND_INS else allocate)(buffer)
        assembly.read_samples(page, self._data, pixels, self._stored_no_data() or 0)
        picture = Picture(pixels, mode, "tiff")
        if self._dtype in STAND_INS:
            picture = ArrayReader(pixels, "FHWC").decode(allocate)
        picture = picture._replace(
            mode=mode,
            source_format="tiff",
            layout=None,
            palette=self.palette,
            metadata=Metadata(blob(page, tags.PROFILE, self._data) or None),
            bits=self._bits if self._packed or 8 < self._bits < 16 else 8,
            uncompressed=page.compression == tags.UNCOMPRESSED,
        )
        self._to_levels(picture.pixels)
        if mode.has_alpha and self._extra == tags.PREMULTIPLIED_ALPHA:
            picture = picture._replace(pixels=unpremultiply(picture.pixels))
        if self._photometric == tags.CMYK:
            from imgbatch.codecs.profiles import from_cmyk

            return from_cmyk(picture)
        return picture.noting("Lab converted to RGB") if self._photometric == tags.LAB else picture

    def _to_levels(self, pixels: Pixels) -> None:
        if self._photometric == tags.WHITE_IS_ZERO and pixels.dtype.kind == "u":
            pixels[..., 0] ^= min(2**self._bits - 1, np.iinfo(pixels.dtype).max)
        if self._packed and not self.mode.indexed:
            pixels *= 255 // (2**self._bits - 1)

    def _stored_no_data(self) -> float | None:
        text = blob(self.stored, tags.NO_DATA, self._data)
        if not text:
            return None
        try:
            value = float(text.strip(b"\0").replace(b",", b"."))
        except ValueError:
            return None
        if self.mode.dtype not in INTEGER_RANGE:
            return sample_value(value, self._dtype)
        fits = -128 <= value <= 127 if self._dtype == "int8" else value < 2**self._bits
        return sample_value(value, self.mode.dtype) if fits else None

    def _read_dtype(self) -> str:
        dtype, bits = self.stored.dtype, self._bits
        if not isinstance(bits, int):
            raise unsupported("a TIFF whose samples differ in size")
        rendered = assembly.needs_libtiff(self.stored, self._data)
        if dtype is None or dtype.kind == "c" or (rendered and (dtype.kind, bits) != ("u", 8)):
            raise unsupported(f"a TIFF with a rare kind of {bits}-bit samples")
        return "uint8" if dtype.kind == "b" else dtype.name

    def _read_mode(self, measured: bool) -> Mode:
        colors = _COLOR_CHANNELS.get(self._photometric)
        if colors is None:
            raise unsupported("a camera raw file, or a TIFF in a rare colour space")
        if self._samples < colors:
            raise damaged("TIFF", f"it has {self._samples} samples a pixel")
        dtype = STAND_INS.get(self._dtype, self._dtype)
        alpha = self._samples == colors + 1 and self._extra != tags.UNSPECIFIED
        plain = self._samples == colors + alpha
        if self._photometric == tags.PALETTE and (self._samples, dtype) == (1, "uint8"):
            return Mode("palette", 1)
        if self._photometric == tags.CMYK and plain and self._bits in (8, 16) and dtype[0] == "u":
            return direct_mode(3 + alpha, dtype)
        if self._photometric in (tags.PALETTE, tags.CMYK):
            raise unsupported(f"a TIFF with {self._samples} {dtype} samples in a rare arrangement")
        if (self._bits, self._samples) == (1, 1):
            return Mode("bilevel", 1)
        measured = measured and self._extra != tags.PREMULTIPLIED_ALPHA
        if plain and not (alpha and (measured or dtype in ("int16", "int32", "uint32"))):
            return direct_mode(self._samples, dtype)
        return Mode("bands", self._samples, dtype)

    def _read_palette(self) -> Palette | None:
        if self.mode.color != "palette":
            return BLACK_AND_WHITE if self.mode.indexed else None
        levels = numbers(self.stored, tags.COLOR_MAP)
        if len(levels) < 3 << self._bits or len(levels) % 3 or not isinstance(levels[0], int):
            raise damaged("TIFF", "it has no palette")
        # Old writers stored 8-bit levels in these 16-bit fields.
        shift = 8 if max(levels) > 255 else 0
        table = np.array(levels, np.uint64 if min(levels) >= 0 else np.int64).reshape(3, -1).T
        colors = (table[: 1 << self._bits] >> shift & 255).tolist()
        return tuple((red, green, blue, 255) for red, green, blue in colors)
