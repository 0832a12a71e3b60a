"""BMP. Written here, as Pillow would give every palette 8 bits, and store alpha as padding."""

import io
import struct
from itertools import repeat

import numpy as np
from PIL import BmpImagePlugin, ImageFile

from imgbatch.codecs import pillow_bridge
from imgbatch.codecs.failures import truncated
from imgbatch.codecs.packing import choose_packing
from imgbatch.codecs.picture import (
    BLACK_AND_WHITE,
    Allocate,
    Encoded,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    WriteOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.samples import pack_bits, pick_channels, strips, unpack_bits
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette

_FILE_HEADER = struct.Struct("<2sI4xI")  # signature, file size, offset of the pixels
_INFO = struct.Struct("<IiiHHIIiiI4x")
# Version 5 adds channel masks, a colour space, an intent and the place of a profile.
_INFO_V5 = struct.Struct("<4I4s48xIII4x")
_V5_START = _FILE_HEADER.size + _INFO.size
_OS2_INFO_SIZE = 12
_EMBEDDED_PROFILE, _SRGB = b"DEBM", b"BGRs"
_PLAIN, _MASKED = 0, 3
_BGRA_MASKS = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
_PIXELS_PER_METRE = 3780
_GRAYS = tuple((level, level, level, 255) for level in range(256))


class BmpReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        if len(data) < _FILE_HEADER.size + data[14]:
            raise truncated("BMP")
        image = self._open()
        self._bits = data[24 if data[14] == _OS2_INFO_SIZE else 28]
        self._palette: Palette | None = self._read_palette() if self._bits <= 8 else None
        if self._palette in (None, _GRAYS):
            self._palette, mode = None, direct_mode(len(image.getbands()))
        elif (self._bits, self._palette) == (1, BLACK_AND_WHITE):
            mode = Mode("bilevel", 1)
        else:
            mode = Mode("palette", 1)
        self.header = Header("bmp", Size(*image.size), mode, name_mode(mode, min(self._bits, 8)))

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        image = self._open()
        pixels = allocate(self._buffer())
        codec, _, offset, settings = image.tile[0]
        if codec == "raw" and self._bits in (1, 4, 8, 24) and isinstance(settings, tuple):
            self._read_rows(pixels[0], offset, *settings[1:])
        else:
            pillow_bridge.load_into(image, pixels[0], "BMP")
        metadata, bits = Metadata(self._profile()), min(self._bits, 8)
        return Picture(pixels, self.header.mode, "bmp", self._palette, metadata=metadata, bits=bits)

    def _open(self) -> ImageFile.ImageFile:
        return pillow_bridge.open_as(BmpImagePlugin.BmpImageFile, self._data, "BMP")

    def _read_rows(self, plane: Pixels, offset: int, stride: int, direction: int) -> None:
        """Quicker than Pillow, which also misreads grey palettes that are shorter than 256."""
        height, width, channels = plane.shape
        used = -(-width * self._bits // 8)
        if offset + (height - 1) * stride + used > len(self._data):
            raise truncated("BMP")
        rows = np.ndarray((height, used), np.uint8, self._data, offset, (stride, 1))[::direction]
        if channels == 1:
            plane[..., 0] = unpack_bits(rows, self._bits, width)
        else:
            for channel in range(3):
                plane[..., channel] = rows[:, 2 - channel :: 3]

    def _read_palette(self) -> Palette:
        data, most = self._data, 2**self._bits
        if data[14] == _OS2_INFO_SIZE:
            step, count = 3, most
        else:
            step, count = 4, min(_INFO.unpack_from(data, _FILE_HEADER.size)[-1] or most, most)
        start = _FILE_HEADER.size + data[14]
        table = data[start : start + step * count]
        if len(table) < step * count:
            raise truncated("BMP")
        return tuple(zip(table[2::step], table[1::step], table[::step], repeat(255)))

    def _profile(self) -> bytes | None:
        if self._data[14] < _INFO.size + _INFO_V5.size:
            return None
        *_, space, _, offset, size = _INFO_V5.unpack_from(self._data, _V5_START)
        start = _FILE_HEADER.size + offset
        return self._data[start : start + size] if space == _EMBEDDED_PROFILE else None


def write(picture: Picture, options: WriteOptions) -> Encoded:
    values, bits, palette = choose_packing(picture, (1, 4, 8))
    _, height, width, channels = values.shape
    order = {1: None, 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
    if order:
        bits = 8 * len(order)
    else:
        palette = palette or _GRAYS[:: 255 // (2**bits - 1)]
    stride = -(-width * bits // 32) * 4
    colors = b"".join(bytes((blue, green, red, 0)) for red, green, blue, _ in palette or ())
    profile = picture.metadata.profile or b""
    extended = bits == 32 or bool(profile)
    info_size = _INFO.size + _INFO_V5.size * extended
    start = _FILE_HEADER.size + info_size + len(colors)
    end = start + height * stride
    if end + len(profile) >= 2**32:
        raise SampleError("would be larger than BMP's 4 GB", "use --format png")
    header = _FILE_HEADER.pack(b"BM", end + len(profile), start) + _INFO.pack(
        *(info_size, width, height, 1, bits, _MASKED if bits == 32 else _PLAIN, end - start),
        *(_PIXELS_PER_METRE, _PIXELS_PER_METRE, len(colors) // 4),
    )
    if extended:
        space, offset = (_EMBEDDED_PROFILE, end - _FILE_HEADER.size) if profile else (_SRGB, 0)
        perceptual = 4
        header += _INFO_V5.pack(*_BGRA_MASKS, space, perceptual, offset, len(profile))
    stream = io.BytesIO()
    stream.write(header + colors)
    for strip in strips(height, stride):
        plane = values[0, ::-1][strip]
        rows = pick_channels(plane, order) if order else pack_bits(plane[..., 0], bits)
        rows = rows.reshape(len(plane), -1)
        padded = np.zeros((len(rows), stride), np.uint8)
        padded[:, : rows.shape[1]] = rows
        stream.write(padded.data)
    stream.write(profile)
    return Encoded(stream.getvalue())
