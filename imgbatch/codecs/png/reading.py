"""Decode PNG and APNG. A library undoes compression and filters; what samples mean is read here."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import kornia_rs
import numpy as np

from imgbatch.codecs.animation import Disposal, Patch, composite, without_opaque_alpha
from imgbatch.codecs.arithmetic import key_to_alpha, pick_channels, unpack_bits, unpremultiply
from imgbatch.codecs.convert import drop_unfit_profile, expand, promote
from imgbatch.codecs.failures import damaged, truncated
from imgbatch.codecs.metadata import kept_metadata, orientation_of
from imgbatch.codecs.picture import (
    BLACK_AND_WHITE,
    Allocate,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    Timing,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.png.checks import follows_the_standard, has_every_row
from imgbatch.codecs.png.chunks import (
    COLOR_CHUNK_SIZES,
    COLOR_TYPES,
    FCTL,
    FRAME_COUNT,
    IHDR,
    PALETTE_TYPE,
    PLAYS,
    SEQUENCE_BYTES,
    SIGNATURE,
    TEXT_CHUNKS,
    XMP_KEYWORD,
    Chunk,
    inflate,
    pack_chunk,
    pack_metadata,
    read_chunks,
    read_text,
)
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode, Palette

# For each colour type, its count of channels and its bit depths.
_COLOR_TYPES = {
    0: (1, (1, 2, 4, 8, 16)),
    2: (3, (8, 16)),
    PALETTE_TYPE: (1, (1, 2, 4, 8)),
    4: (2, (8, 16)),
    6: (4, (8, 16)),
}
_KORNIA_MODES = {1: "mono", 3: "rgb", 4: "rgba"}
_DISPOSALS: tuple[Disposal, ...] = ("keep", "clear", "restore")
_OPTIONAL_CHUNKS = (b"sBIT", b"pHYs")
_COPIED_CHUNKS = (*_OPTIONAL_CHUNKS, b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_END = pack_chunk(b"IEND")
_EXIF_AS_TEXT = re.compile(b"Raw profile type (exif|APP1)")
_BEST_DEFLATE_RATIO = 1032

_Chunks = Sequence[bytes | memoryview]


class _Frame(NamedTuple):
    control: Chunk
    data: list[Chunk]


class _Region(NamedTuple):
    left: int
    top: int
    size: Size
    blend: bool
    disposal: Disposal


class PngReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        self._chunks = read_chunks(data)
        self._closed = self._chunks[-1].kind == b"IEND"
        self._first = {chunk.kind: chunk for chunk in reversed(self._chunks)}
        self._apples = self._chunks[0].kind == b"CgBI"  # which iOS apps and their icons hold
        if b"IHDR" not in self._first and not self._closed:
            raise truncated("PNG")
        if len(header := self._essential(b"IHDR")) != IHDR.size:
            raise damaged("PNG", "it has a bad header")
        width, height, bits, color_type, *methods = IHDR.unpack(header)
        channels, depths = _COLOR_TYPES.get(color_type, (0, ()))
        if bits not in depths or methods not in ([0, 0, 0], [0, 0, 1]):
            raise damaged("PNG", "it has a bad header")
        if b"IDAT" not in self._first:
            raise truncated("PNG")
        self._bits, self._interlaced = bits, methods[2]
        self._stored = direct_mode(channels, "uint16" if bits == 16 else "uint8")
        self._palette: Palette | None = None
        transparency = self._essential(b"tRNS")
        if color_type == PALETTE_TYPE:
            self._stored, self._palette = Mode("palette", 1), self._read_palette(transparency)
        elif channels % 2 and len(transparency) == 2 * channels:
            self.color_key = struct.unpack(f">{channels}H", transparency)
        elif bits == 1:
            self._stored, self._palette = Mode("bilevel", 1), BLACK_AND_WHITE
        self._frames = self._read_frames()
        mode = self._stored._replace(channels=channels + bool(self.color_key))
        if self._frames:
            mode = direct_mode(4, mode.dtype)
        self._exif = self._optional(b"eXIf") or self._exif_in_text()
        self.header = Header(
            "png",
            Size(width, height),
            mode,
            stored_mode=name_mode(self._stored, bits),
            orientation=orientation_of(self._exif),
            frames=len(self._frames) or 1,
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        if not self._frames:
            data = [chunk.whole for chunk in self._all(b"IDAT")]
            return self._decode_image(self.header.size, data)._replace(metadata=self._metadata())
        frames = self._frames[:1] if first_only else self._frames
        pixels = allocate(self._buffer(len(frames)))
        composite(self._patches(frames), pixels)
        controls = [FCTL.unpack(frame.control.body) for frame in frames]
        timing = Timing(
            tuple(1000 * ticks / (rate or 100) for *_, ticks, rate, _, _ in controls),
            int.from_bytes(self._essential(b"acTL")[PLAYS]),
        )
        picture = Picture(pixels, self.header.mode, "png", metadata=self._metadata(), timing=timing)
        return self._noting_lost_frames(without_opaque_alpha(picture))

    def copy(self) -> bytes | None:
        kept = [chunk for chunk in self._chunks if chunk.kind in _COPIED_CHUNKS]
        _check([chunk for chunk in kept if chunk.kind not in _OPTIONAL_CHUNKS])
        if self._apples or not follows_the_standard(self._first[b"IHDR"], kept):
            return None  # other readers are stricter, and encoding it afresh loses nothing
        described = Picture(np.empty(0), self._stored, "png", metadata=self._metadata())
        metadata = pack_metadata(drop_unfit_profile(described).metadata)
        wholes = (chunk.whole for chunk in kept)
        return b"".join((SIGNATURE, self._first[b"IHDR"].whole, metadata, *wholes, _END))

    def verify(self) -> None:
        if self._apples:
            super().verify()
            return
        # An animation's fallback picture is all that some readers show.
        fallback = (self.header.size, self._all(b"IDAT"))
        images = [(self._region(frame).size, frame.data) for frame in self._frames]
        if fallback not in images[:1]:
            images.append(fallback)
        channels, bits = self._stored.channels, self._bits
        for size, data in images:
            _check(data)
            stream = b"".join(_coded(chunk) for chunk in data)
            if has_every_row(stream, size, channels * bits, bool(self._interlaced)):
                continue
            # It is damaged, or only runs on or lacks its end, which some readers forgive.
            self._decode_image(size, _as_idat(data))
            _load_in_pillow(self._stream(size, bits, COLOR_TYPES[channels], _as_idat(data)))

    def _all(self, kind: bytes) -> list[Chunk]:
        return [chunk for chunk in self._chunks if chunk.kind == kind]

    def _essential(self, kind: bytes) -> bytes:
        if kind not in self._first:
            return b""
        _check([self._first[kind]])
        return bytes(self._first[kind].body)

    def _optional(self, kind: bytes) -> bytes:
        chunk = self._first.get(kind)
        return bytes(chunk.body) if chunk and chunk.intact else b""

    def _read_palette(self, alphas: bytes) -> Palette:
        colors = self._essential(b"PLTE")[: 3 << self._bits]
        if len(colors) < 3:
            raise damaged("PNG", "it has no palette")
        channels = (colors[0::3], colors[1::3], colors[2::3], alphas.ljust(256, b"\xff"))
        return tuple(zip(*channels, strict=False))

    def _read_frames(self) -> list[_Frame]:
        if b"acTL" not in self._first:
            return []
        frames: list[_Frame] = []
        for chunk in self._chunks:
            if chunk.kind == b"fcTL":
                if len(chunk.body) != FCTL.size:
                    raise damaged("PNG", "a frame has a bad header")
                frames.append(_Frame(chunk, []))
            elif frames and chunk.kind in (b"IDAT", b"fdAT"):
                frames[-1].data.append(chunk)
        if len(frames) < int.from_bytes(self._essential(b"acTL")[FRAME_COUNT]):
            raise truncated("PNG")
        return frames

    def _exif_in_text(self) -> bytes:
        """ImageMagick stores EXIF as text: a name, a length, then hexadecimal digits."""
        for chunk in self._chunks:
            if chunk.kind in TEXT_CHUNKS and _EXIF_AS_TEXT.match(chunk.body):
                with suppress(ValueError):
                    return bytes.fromhex(b"".join(read_text(chunk)[1].split()[2:]).decode())
        return b""

    def _metadata(self) -> Metadata:
        compressed = self._optional(b"iCCP").partition(b"\0")[2][1:]
        color_chunks = tuple(
            (kind, body)
            for kind, size in COLOR_CHUNK_SIZES.items()
            if len(body := self._optional(kind)) == size
        )
        metadata = Metadata(inflate(compressed) if compressed else None, color_chunks)
        if not self._keep_metadata:
            return metadata
        texts = dict(
            read_text(chunk) for chunk in self._chunks if chunk.kind in TEXT_CHUNKS and chunk.intact
        )
        xmp = texts.pop(XMP_KEYWORD, None)
        # These repeat EXIF, with its orientation and thumbnail.
        repeats = (b"Raw profile type", b"exif:", b"tiff:")
        comments = tuple(entry for entry in texts.items() if not entry[0].startswith(repeats))
        return kept_metadata(metadata, self._exif, xmp, comments)

    def _region(self, frame: _Frame) -> _Region:
        _check([frame.control])
        _, width, height, left, top, _, _, disposal, blend = FCTL.unpack(frame.control.body)
        canvas = self.header.size
        fits = 0 < width <= canvas.width - left and 0 < height <= canvas.height - top
        if any(chunk.kind == b"IDAT" for chunk in frame.data):  # also the picture of a plain PNG
            fits &= Size(width, height) == canvas
        if not fits or disposal >= len(_DISPOSALS):
            raise damaged("PNG", "a frame has a bad header")
        return _Region(
            left, top, Size(width, height), blend=bool(blend), disposal=_DISPOSALS[disposal]
        )

    def _patches(self, frames: list[_Frame]) -> Iterator[Patch]:
        for frame in frames:
            left, top, size, blend, disposal = self._region(frame)
            _check(frame.data)
            picture = expand(self._decode_image(size, _as_idat(frame.data)))
            pixels = promote(picture, rgb=True, alpha=True).pixels[0]
            yield Patch(left, top, pixels, blend, disposal)

    def _decode_image(self, size: Size, data: _Chunks) -> Picture:
        mode, bits = self._stored, self._bits
        raw_bits = size.pixels * mode.channels * bits
        if sum(map(len, data)) * _BEST_DEFLATE_RATIO * 8 < raw_bits:
            raise truncated("PNG")
        if self._apples:  # bare deflate; the decoder wants room for a checksum, but ignores it
            data = [pack_chunk(b"IDAT", b"\x78\x9c"), *data, pack_chunk(b"IDAT", bytes(4))]
        pixels = self._samples(size, data).reshape(1, size.height, size.width, mode.channels)
        if self._apples and mode.channels >= 3:  # blue first, and premultiplied
            pixels = pick_channels(pixels, [2, 1, 0, 3][: mode.channels])
            pixels = unpremultiply(pixels) if mode.has_alpha else pixels
        if self.color_key:
            pixels = key_to_alpha(pixels, self.color_key)
            mode = mode._replace(channels=mode.channels + 1)
        if bits < 8 and not mode.indexed:
            pixels[..., 0] *= 255 // (2**bits - 1)
        return Picture(pixels, mode, "png", self._palette, bits=min(bits, 8))

    def _samples(self, size: Size, data: _Chunks) -> Pixels:
        """The stored numbers. Filters see only bytes a pixel, so the header may be relabelled."""
        channels, bits = self._stored.channels, self._bits
        if bits < 8 and self._interlaced:
            return _load_in_pillow(self._stream(size, bits, PALETTE_TYPE, data))
        if bits < 8:
            packed = self._unfilter(Size(-(-size.width * bits // 8), size.height), 1, 8, data)
            return unpack_bits(packed[..., 0], bits, size.width)
        if channels == 2:
            samples = self._unfilter(size, *((1, 16) if bits == 8 else (4, 8)), data)
            return samples.view("<u2").byteswap(inplace=True).view(self._stored.dtype)
        return self._unfilter(size, channels, bits, data)

    def _unfilter(self, size: Size, channels: int, bits: int, data: _Chunks) -> Pixels:
        stream = self._stream(size, bits, COLOR_TYPES[channels], data)
        decode = {8: kornia_rs.io.decode_image_png_u8, 16: kornia_rs.io.decode_image_png_u16}[bits]
        try:
            samples: Pixels = decode(stream, (size.height, size.width), _KORNIA_MODES[channels])
        except MemoryError:
            raise
        except Exception as error:  # the library has no type of its own
            raise (damaged("PNG", error) if self._closed else truncated("PNG")) from error
        return samples

    def _stream(self, size: Size, bits: int, color_type: int, data: _Chunks) -> bytes:
        header = IHDR.pack(size.width, size.height, bits, color_type, 0, 0, self._interlaced)
        return b"".join((SIGNATURE, pack_chunk(b"IHDR", header), *data, _END))


def _check(chunks: list[Chunk]) -> None:
    for chunk in chunks:
        if not chunk.intact:
            raise damaged("PNG", f"its {chunk.kind.decode()} chunk fails its checksum")


def _coded(chunk: Chunk) -> memoryview:
    return chunk.body[SEQUENCE_BYTES:] if chunk.kind == b"fdAT" else chunk.body


def _as_idat(chunks: list[Chunk]) -> _Chunks:
    return [
        chunk.whole if chunk.kind == b"IDAT" else pack_chunk(b"IDAT", _coded(chunk))
        for chunk in chunks
    ]


def _load_in_pillow(stream: bytes) -> Pixels:
    from PIL import PngImagePlugin

    from imgbatch.codecs import pillow_bridge

    _check(read_chunks(stream))
    image = pillow_bridge.open_as(PngImagePlugin.PngImageFile, stream, "PNG")
    with pillow_bridge.decoding("PNG"):
        image.load()
    return np.array(image)
