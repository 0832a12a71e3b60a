"""One page of a TIFF: libtiff yields its stored samples, and what they mean is read here."""

import imagecodecs
import numpy as np

from imgbatch.codecs import ifd
from imgbatch.codecs import tiff_tags as tags
from imgbatch.codecs.arrays import STAND_INS, ArrayReader
from imgbatch.codecs.failures import blaming_file, damaged, truncated, unsupported
from imgbatch.codecs.metadata import orientation_in
from imgbatch.codecs.picture import (
    BLACK_AND_WHITE,
    Allocate,
    Metadata,
    Picture,
    direct_mode,
    name_mode,
)
from imgbatch.codecs.samples import unpremultiply
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette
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
_KINDS = {code: kind for kind, code in tags.SAMPLE_FORMATS.items()}
_DECODER_ERRORS = (RuntimeError, ValueError, IndexError)


class Page:
    def __init__(self, directory: ifd.Directory, index: int) -> None:
        self.directory = directory
        self._index = index
        number = directory.number
        self.size = Size(number(tags.WIDTH), number(tags.HEIGHT))
        self.orientation = orientation_in(directory)
        self.profile = directory.blob(tags.PROFILE)
        self._bits = number(tags.BITS, 1)
        self._compression = number(tags.COMPRESSION, tags.UNCOMPRESSED)
        self._samples = number(tags.SAMPLES, 3 if self._compression == tags.OLD_JPEG else 1)
        self._planar = number(tags.PLANAR) == 2 and self._samples > 1
        self._photometric = number(tags.PHOTOMETRIC, tags.RGB if self._samples > 2 else 1)
        self._extra = number(tags.EXTRA_SAMPLES, tags.STRAIGHT_ALPHA)
        # libtiff delivers these through its RGBA interface, which interprets them by itself.
        self._rendered = self._compression in (tags.OLD_JPEG, tags.JPEG) or self._photometric in (
            tags.YCBCR,
            tags.LAB,
        )
        self._dtype = self._read_dtype()
        self.mode = self._read_mode()
        self.palette = self._read_palette()
        converted = {tags.CMYK: "CMYK", tags.LAB: "Lab"}.get(self._photometric)
        self.stored_mode = converted or name_mode(self.mode, self._bits)
        self._check_extent()

    def decode(self, allocate: Allocate) -> Picture:
        picture = self._read_samples(allocate)._replace(
            source_format="tiff",
            layout=None,
            palette=self.palette,
            metadata=Metadata(self.profile),
            bits=self._bits if self._bits in (1, 2, 4) else 8,
            uncompressed=self._compression == tags.UNCOMPRESSED,
        )
        pixels, mode = picture.pixels, self.mode
        if self._photometric == tags.WHITE_IS_ZERO and pixels.dtype.kind == "u":
            pixels[..., 0] ^= 2**self._bits - 1
        if self._bits < 8 and not mode.indexed:
            pixels *= 255 // (2**self._bits - 1)
        if mode.has_alpha and self._extra == tags.PREMULTIPLIED_ALPHA:
            picture = picture._replace(pixels=unpremultiply(pixels))
        if self._photometric == tags.CMYK:
            from imgbatch.codecs.profiles import from_cmyk

            return from_cmyk(picture)
        if self._photometric == tags.LAB:
            picture = picture.noting("Lab converted to RGB")
        return picture._replace(mode=mode)

    def _read_dtype(self) -> str:
        bits = self._bits
        kind = _KINDS.get(self.directory.number(tags.SAMPLE_FORMAT, 1), "?")
        known = {
            "u": (1, 2, 4, 8, *range(9, 17), 24, 32, 64),
            "i": (8, 16, 32, 64),
            "f": (16, 32, 64),
        }
        mixed = len(set(self.directory.numbers(tags.BITS)[: self._samples])) > 1
        if (
            bits not in known.get(kind, ())
            or mixed
            or (self._rendered and (kind, bits) != ("u", 8))
        ):
            raise unsupported(f"a TIFF with a rare kind of {bits}-bit samples")
        size = next(size for size in (1, 2, 4, 8) if 8 * size >= bits)
        return np.dtype(f"{kind}{size}").name

    def _read_mode(self) -> Mode:
        colors = _COLOR_CHANNELS.get(self._photometric)
        if colors is None:
            raise unsupported("a camera raw file, or a TIFF in a rare colour space")
        if not colors <= self._samples < 2**16:
            raise damaged("TIFF", f"it has {self._samples} samples a pixel")
        dtype = STAND_INS.get(self._dtype, self._dtype)
        alpha = self._samples == colors + 1 and self._extra != tags.UNSPECIFIED
        plain = self._samples == colors + alpha
        if self._photometric == tags.PALETTE and (self._samples, dtype) == (1, "uint8"):
            return Mode("palette", 1)
        if self._photometric == tags.CMYK and plain and self._bits in (8, 16) and dtype[0] == "u":
            return direct_mode(3 + alpha, dtype)
        if self._photometric in (tags.PALETTE, tags.CMYK) or (
            self._rendered and self._samples not in (1, 3, 4)
        ):
            raise unsupported(f"a TIFF with {self._samples} {dtype} samples in a rare arrangement")
        if (self._bits, self._samples) == (1, 1):
            return Mode("bilevel", 1)
        if plain and not (alpha and dtype in ("int16", "int32", "uint32")):
            return direct_mode(self._samples, dtype)
        return Mode("bands", self._samples, dtype)

    def _read_palette(self) -> Palette | None:
        if self.mode.color != "palette":
            return BLACK_AND_WHITE if self.mode.indexed else None
        levels = self.directory.numbers(tags.COLOR_MAP)
        if len(levels) != 3 << self._bits:
            raise damaged("TIFF", "it has no palette")
        # Old writers stored 8-bit levels in these 16-bit fields.
        shift = 8 if max(levels) > 255 else 0
        colors = (np.array(levels).reshape(3, -1).T >> shift & 255).tolist()
        return tuple((red, green, blue, 255) for red, green, blue in colors)

    def _check_extent(self) -> None:
        self.directory.locate(tags.JPEG_TABLES)  # raises if they are cut off
        numbers = self.directory.numbers
        offsets = numbers(tags.TILE_OFFSETS) or numbers(tags.STRIP_OFFSETS)
        sizes = numbers(tags.TILE_SIZES) or numbers(tags.STRIP_SIZES)
        length = len(self.directory.data)
        if self._compression == tags.UNCOMPRESSED and not self._rendered:
            short = self.size.pixels * self._samples * self._bits > 8 * length
        else:
            short = any(start + size > length for start, size in zip(offsets, sizes, strict=False))
        if short:
            raise truncated("TIFF")

    def _read_samples(self, allocate: Allocate) -> Picture:
        data = self._relabelled()
        shape = (self.size.height, self.size.width, self._samples)
        direct = not (self._rendered or self._planar or self._dtype in STAND_INS)
        if direct and self._bits >= 8:
            pixels = allocate(Buffer(1, *shape, self._dtype))
            plane = pixels[0] if self._samples > 1 else pixels[0, ..., 0]
            with blaming_file("TIFF", *_DECODER_ERRORS):
                imagecodecs.tiff_decode(data, self._index, out=plane)
            return Picture(pixels, self.mode, "tiff")
        with blaming_file("TIFF", *_DECODER_ERRORS):
            samples = imagecodecs.tiff_decode(data, self._index, asrgb=self._rendered)
            if self._rendered:
                samples = samples.reshape(*shape[:2], 4)[..., : self._samples]
            elif self._planar:
                samples = np.moveaxis(samples.reshape(self._samples, *shape[:2]), 0, -1)
            else:
                samples = samples.reshape(shape)
        if samples.dtype == bool:
            samples = samples.view(np.uint8)
        return ArrayReader(samples, "HWC").decode(allocate)

    def _relabelled(self) -> bytes | bytearray:
        """The file, with tags changed so that libtiff neither turns nor converts the samples."""
        wanted = {}
        if self._photometric == tags.CMYK:
            wanted[tags.PHOTOMETRIC] = tags.RGB
        if self._rendered:
            wanted |= {ifd.ORIENTATION: 1, tags.EXTRA_SAMPLES: tags.PREMULTIPLIED_ALPHA}
            if self._photometric == tags.WHITE_IS_ZERO:
                wanted[tags.PHOTOMETRIC] = tags.BLACK_IS_ZERO
        directory = self.directory
        changed = {
            tag: value for tag, value in wanted.items() if directory.number(tag, value) != value
        }
        if not changed:
            return directory.data
        data = bytearray(directory.data)
        for tag, value in changed.items():
            if place := directory.locate(tag):
                span = place[2]
                size = span.stop - span.start
                data[span] = value.to_bytes(size, "little" if directory.order == "<" else "big")
        return data
