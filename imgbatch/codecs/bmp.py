"""BMP. Pillow reads most kinds, but would write every palette in 8 bits, and with no profile."""

import io
import struct
from itertools import repeat

import numpy as np
from PIL import BmpImagePlugin, ImageFile

from imgbatch.codecs import pillow_bridge
from imgbatch.codecs.arithmetic import pack_bits, pick_channels, strips
from imgbatch.codecs.failures import damaged, truncated
from imgbatch.codecs.packing import choose_packing
from imgbatch.codecs.picture import (
    BLACK_AND_WHITE,
    Allocate,
    Encoded,
    Header,
    Metadata,
    Picture,
    Reader,
    ReadOptions,
    WriteOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.errors import SampleError
from imgbatch.jit.native import address, kernel
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette

_FILE_HEADER = struct.Struct("<2sI4xI")  # signature, file size, offset of the pixels
_INFO = struct.Struct("<IiiHHIIiiI4x")
# Version 5 adds channel masks, a colour space, an intent and where a profile lies.
_INFO_V5 = struct.Struct("<4I4s48xIII4x")
_V5_START = _FILE_HEADER.size + _INFO.size
_MASKS = struct.Struct("<4I")
_INFO_SIZE_AT = _FILE_HEADER.size
_OS2_INFO_SIZE = 12
_BITS_AT, _OS2_BITS_AT = 28, 24
_EMBEDDED_PROFILE, _SRGB = b"DEBM", b"BGRs"
_PLAIN, _MASKED, _MASKED_WITH_ALPHA = 0, 3, 6
_RUN_LENGTH = (1, 2)
_END_OF_RUNS, _SKIP_255_ROWS = b"\0\1", b"\0\2\0\xff"
_BGRA_MASKS = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
_USUAL_MASKS = (
    (16, (0x7C00, 0x3E0, 0x1F, 0)),
    (16, (0xF800, 0x7E0, 0x1F, 0)),
    (32, (0, 0, 0, 0)),
    (32, (*_BGRA_MASKS[:3], 0)),
    (32, _BGRA_MASKS),
)
_SWAP_ROWS = "imgbatch.codecs.bgr", "swap_rows", "uint8"
_PIXELS_PER_METRE = 3780
_GRAYS = tuple((level, level, level, 255) for level in range(256))


class _IndexedFile(BmpImagePlugin.BmpImageFile):
    """Pillow takes a short palette of greys for none, and then misreads the indices."""

    def _open(self) -> None:
        super()._open()
        assert self.fp
        self.fp.seek(0)
        bits = _bits_of(self.fp.read(_V5_START))
        [tile] = self.tile
        assert isinstance(tile.args, tuple)
        self._mode = "P"
        self.tile = [tile._replace(args=("P" if bits == 8 else f"P;{bits}", *tile.args[1:]))]


def open_bmp(data: bytes, options: ReadOptions) -> Reader:
    if len(data) < _FILE_HEADER.size + data[_INFO_SIZE_AT]:
        raise truncated("BMP")
    if _is_plain_bgr(data):
        return _BgrReader(data)
    masks = _masks_of(data)
    return _PillowReader(data) if masks is None else _MaskedReader(data, masks)


class _BgrReader(Reader):
    """The usual kind. Pillow would copy its pixels three times."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        _, width, height, *_ = _INFO.unpack_from(data, _FILE_HEADER.size)
        self._top_down, mode = height < 0, direct_mode(3)
        self.header = Header("bmp", Size(width, abs(height)), mode, name_mode(mode))

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        data, (width, height, _) = self._data, self.header.size
        start, stride = _FILE_HEADER.unpack_from(data)[-1], _stride(width, 24)
        if not self._top_down:
            start, stride = start + (height - 1) * stride, -stride
        pixels = allocate(self._buffer())
        kernel(*_SWAP_ROWS)(data, start, stride, address(pixels), 3 * width, width, height)
        return Picture(pixels, self.header.mode, "bmp", metadata=Metadata(_profile_of(data)))


class _PillowReader(Reader):
    def __init__(self, data: bytes) -> None:
        self._data = _with_skipped_rows(data)
        self._bits = _bits_of(data)
        image = self._open()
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
        pixels = allocate(self._buffer())
        pillow_bridge.load_into(self._open(), pixels[0], "BMP")
        metadata, bits = Metadata(_profile_of(self._data)), min(self._bits, 8)
        return Picture(pixels, self.header.mode, "bmp", self._palette, metadata=metadata, bits=bits)

    def _open(self) -> ImageFile.ImageFile:
        plugin = _IndexedFile if self._bits <= 8 else BmpImagePlugin.BmpImageFile
        return pillow_bridge.open_as(plugin, self._data, "BMP")

    def _read_palette(self) -> Palette:
        data, most = self._data, 2**self._bits
        if data[_INFO_SIZE_AT] == _OS2_INFO_SIZE:
            step, count = 3, most
        else:
            step, count = 4, min(_INFO.unpack_from(data, _FILE_HEADER.size)[-1] or most, most)
        start = _FILE_HEADER.size + data[_INFO_SIZE_AT]
        table = data[start : start + step * count]
        if len(table) < step * count:
            raise truncated("BMP")
        return tuple(zip(table[2::step], table[1::step], table[::step], repeat(255)))


class _MaskedReader(Reader):
    """For channels in any bits of a pixel. Pillow knows only the usual places."""

    def __init__(self, data: bytes, masks: tuple[int, ...]) -> None:
        self._data = data
        self._masks = masks if masks[3] else masks[:3]
        _, width, height, _, bits, *_ = _INFO.unpack_from(data, _FILE_HEADER.size)
        self._pixel_bytes, self._top_down = bits // 8, height < 0
        if max(masks) >> bits:
            raise damaged("BMP", "a channel lies outside its pixel")
        deep = max(mask.bit_count() for mask in masks) > 8
        mode = direct_mode(len(self._masks), "uint16" if deep else "uint8")
        self.header = Header("bmp", Size(width, abs(height)), mode, name_mode(mode))

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        data, step, (width, height, _) = self._data, self._pixel_bytes, self.header.size
        start, stride = _FILE_HEADER.unpack_from(data)[-1], _stride(width, 8 * step)
        if start + (height - 1) * stride + width * step > len(data):
            raise truncated("BMP")
        stored = np.ndarray((height, width), f"<u{step}", data, start, (stride, step))
        stored = stored if self._top_down else stored[::-1]
        pixels = allocate(self._buffer())
        peak = np.iinfo(pixels.dtype).max
        for rows in strips(height, stride):
            for channel, mask in enumerate(self._masks):
                level = (stored[rows] & mask).astype(np.uint64)
                pixels[0, rows, :, channel] = level * peak // max(mask, 1)
        if self.header.mode.has_alpha and not pixels[..., -1].any():
            pixels[..., -1] = peak  # its writer left it unset, as browsers assume too
        return Picture(pixels, self.header.mode, "bmp", metadata=Metadata(_profile_of(data)))


def _is_plain_bgr(data: bytes) -> bool:
    """With all its rows, since the kernel trusts that."""
    if data[_INFO_SIZE_AT] < _INFO.size:
        return False
    info_size, width, height, _, bits, compression, *_ = _INFO.unpack_from(data, _FILE_HEADER.size)
    start = _FILE_HEADER.unpack_from(data)[-1]
    is_whole = width > 0 and start + abs(height) * _stride(width, 24) <= len(data)
    return (bits, compression, start) == (24, _PLAIN, _FILE_HEADER.size + info_size) and is_whole


def _bits_of(data: bytes) -> int:
    return data[_OS2_BITS_AT if data[_INFO_SIZE_AT] == _OS2_INFO_SIZE else _BITS_AT]


def _stride(width: int, bits: int) -> int:
    return -(-width * bits // 32) * 4


def _with_skipped_rows(data: bytes) -> bytes:
    """Run-length data may end before the picture does, which Pillow takes for a cut file."""
    if data[_INFO_SIZE_AT] < _INFO.size or _FILE_HEADER.unpack_from(data)[1] != len(data):
        return data
    _, _, height, _, _, compression, *_ = _INFO.unpack_from(data, _FILE_HEADER.size)
    if compression not in _RUN_LENGTH or not data.endswith(_END_OF_RUNS):
        return data
    skips: int = min(abs(height), 1 << 24) // 255 + 1
    return data.removesuffix(_END_OF_RUNS) + _SKIP_255_ROWS * skips


def _masks_of(data: bytes) -> tuple[int, ...] | None:
    """Red, green, blue and alpha; None if there are none, or Pillow reads them."""
    if data[_INFO_SIZE_AT] < _INFO.size:
        return None
    info_size, _, _, _, bits, compression, *_ = _INFO.unpack_from(data, _FILE_HEADER.size)
    if compression not in (_MASKED, _MASKED_WITH_ALPHA) or bits not in (16, 32):
        return None
    masks = _MASKS.unpack(data[_V5_START : _V5_START + _MASKS.size].ljust(_MASKS.size, b"\0"))
    if compression == _MASKED and info_size < _INFO.size + _MASKS.size:
        masks = (*masks[:3], 0)
    return None if compression == _MASKED and (bits, masks) in _USUAL_MASKS else masks


def _profile_of(data: bytes) -> bytes | None:
    if data[_INFO_SIZE_AT] < _INFO.size + _INFO_V5.size:
        return None
    *_, space, _, offset, size = _INFO_V5.unpack_from(data, _V5_START)
    start = _FILE_HEADER.size + offset
    return data[start : start + size] if space == _EMBEDDED_PROFILE else None


def write(picture: Picture, options: WriteOptions) -> Encoded:
    values, bits, palette = choose_packing(picture, (1, 4, 8))
    _, height, width, channels = values.shape
    order = {1: None, 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
    if order:
        bits = 8 * len(order)
    else:
        palette = palette or _GRAYS[:: 255 // (2**bits - 1)]
    stride = _stride(width, bits)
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
        padded = np.zeros((len(plane), stride), np.uint8)
        if channels == 3:
            stored, row = np.ascontiguousarray(plane[::-1]), 3 * width
            source = address(stored), stored.size - row, -row
            kernel(*_SWAP_ROWS)(*source, address(padded), stride, width, len(plane))
        else:
            rows = pick_channels(plane, order) if order else pack_bits(plane[..., 0], bits)
            rows = rows.reshape(len(plane), -1)
            padded[:, : rows.shape[1]] = rows
        stream.write(padded.data)
    stream.write(profile)
    return Encoded(stream.getvalue())
