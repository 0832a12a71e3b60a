"""WebP. libwebp codes one frame at a time; the container is read and written here."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import WebPImagePlugin

from imgbatch.codecs import convert, pillow_bridge
from imgbatch.codecs.animation import Patch, changes, composite, timing_of, without_opaque_alpha
from imgbatch.codecs.failures import blaming_file, damaged, truncated
from imgbatch.codecs.formats import DEFAULT_QUALITY
from imgbatch.codecs.limits import MOST_PARTS, too_many
from imgbatch.codecs.metadata import kept_metadata, orientation_of
from imgbatch.codecs.picture import (
    Allocate,
    Encoded,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    Timing,
    WriteOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size

_CHUNK_START = struct.Struct("<4sI")
_LOSSY, _LOSSLESS, _ALPHA = b"VP8 ", b"VP8L", b"ALPH"
_HAS_PROFILE, _HAS_ALPHA, _HAS_EXIF, _HAS_XMP, _ANIMATED = 0x20, 0x10, 0x08, 0x04, 0x02
_CLEAR, _REPLACE = 1, 2
_FRAME_HEADER_SIZE = 16
_FILE_SIZE, _CHUNKS_AT = slice(4, 8), 12
_CANVAS_AT = 4  # in VP8X
_BACKGROUND, _PLAYS = slice(0, 4), slice(4, 6)  # in ANIM
# How each kind of coded image opens.
_LOSSLESS_START, _LOSSLESS_SIGNATURE = struct.Struct("<BI"), 0x2F  # then size and alpha, as bits
_LOSSY_START, _LOSSY_SIGNATURE = struct.Struct("<3x3sHH"), b"\x9d\x01\x2a"  # then width and height
_LOSSLESS_EFFORT = 25
_NO_CHUNK = b""  # stands for whatever follows the last chunk
_SPARE_BYTES = 8  # more than an encoder leaves unused at the end of a coded image

Chunk = tuple[bytes, memoryview]


class _Bitstream(NamedTuple):
    """One coded image."""

    chunks: bytes
    size: Size
    has_alpha: bool
    lossless: bool


class WebpReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        end = _CHUNK_START.size + int.from_bytes(data[_FILE_SIZE], "little")
        if end > len(data) + 1:  # some writers leave out the last byte of padding
            raise truncated("WebP")
        chunks = _read_chunks(memoryview(data)[_CHUNKS_AT:end])
        self._first = dict(reversed(chunks))
        self._frames = [body for kind, body in chunks if kind == b"ANMF"]
        self._check_nothing_is_lost()
        if self._frames:
            canvas = self._first.get(b"VP8X", b"")
            size, channels = Size(*(side + 1 for side in _numbers(canvas[_CANVAS_AT:], 2))), 4
        else:
            self._still = _read_bitstream(chunks)
            size, channels = self._still.size, 3 + self._still.has_alpha
        mode = direct_mode(channels)
        orientation = orientation_of(self._blob(b"EXIF"))
        frames = len(self._frames) or 1
        self.header = Header(
            "webp", size, mode, stored_mode=name_mode(mode), orientation=orientation, frames=frames
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        frames = self._frames[:1] if first_only else self._frames
        pixels = allocate(self._buffer(len(frames) or 1))
        picture = Picture(pixels, self.header.mode, "webp", metadata=self._metadata())
        if not frames:
            _decode(self._still, pixels[0])
            return picture._replace(lossless=self._still.lossless)
        coded = [self._read_frame(frame) for frame in frames]
        composite(_patches(frames, coded), pixels)
        numbers = (_numbers(frame, 5) for frame in frames)
        timing = Timing(tuple(duration for *_, duration in numbers), self._plays())
        picture = picture._replace(timing=timing, lossless=all(one.lossless for one in coded))
        return self._noting_lost_frames(without_opaque_alpha(picture))

    def copy(self) -> bytes | None:
        if self._frames:
            coded = [self._read_frame(frame) for frame in self._frames]
            has_alpha = any(one.has_alpha for one in coded)
            has_alpha |= bool(self._first[b"VP8X"][0] & _HAS_ALPHA)
            headers = list(map(_true_header, self._frames, coded, strict=False))
            background = (self._blob(b"ANIM") or b"")[_BACKGROUND].ljust(4, b"\0")
            chunks = _pack_animation(background, self._plays(), headers, coded)
        else:
            chunks, has_alpha = self._still.chunks, self._still.has_alpha
        described = Picture(np.empty(0), self.header.mode, "webp", metadata=self._metadata())
        metadata = convert.drop_unfit_profile(described).metadata
        return _pack_file(chunks, self.header.size, has_alpha, metadata)

    def verify(self) -> None:
        for coded in map(self._read_frame, self._frames) if self._frames else [self._still]:
            _decode(coded, np.empty((coded.size.height, coded.size.width, 4), np.uint8))

    def _check_nothing_is_lost(self) -> None:
        """What is no chunk may be padding, but not where frames or the orientation should be."""
        flags = int.from_bytes(self._first.get(b"VP8X", b"")[:1])
        lacks_exif = flags & _HAS_EXIF and b"EXIF" not in self._first
        if _NO_CHUNK in self._first and (self._frames or flags & _ANIMATED or lacks_exif):
            raise truncated("WebP")

    def _blob(self, kind: bytes) -> bytes | None:
        return bytes(self._first.get(kind, b"")) or None

    def _plays(self) -> int:
        return int.from_bytes((self._blob(b"ANIM") or b"")[_PLAYS], "little")

    def _metadata(self) -> Metadata:
        metadata = Metadata(self._blob(b"ICCP"))
        if not self._keep_metadata:
            return metadata
        return kept_metadata(metadata, self._blob(b"EXIF"), self._blob(b"XMP "))

    def _read_frame(self, frame: memoryview) -> _Bitstream:
        coded = _read_bitstream(_read_chunks(frame[_FRAME_HEADER_SIZE:]))
        left, top = _numbers(frame, 2)
        canvas = self.header.size
        if (
            2 * left + coded.size.width > canvas.width
            or 2 * top + coded.size.height > canvas.height
        ):
            raise damaged("WebP", "a frame lies outside the canvas")
        return coded


def _numbers(body: bytes | memoryview, count: int) -> list[int]:
    if len(body) < 3 * count:
        raise damaged("WebP", "it has a bad header")
    return [int.from_bytes(body[start : start + 3], "little") for start in range(0, 3 * count, 3)]


def _pack_numbers(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def _true_header(frame: memoryview, coded: _Bitstream) -> bytes:
    """A frame's header repeats the size of its coded image, and may have it wrong."""
    left, top, _, _, duration = _numbers(frame, 5)
    numbers = _pack_numbers(left, top, coded.size.width - 1, coded.size.height - 1, duration)
    return numbers + frame[len(numbers) : _FRAME_HEADER_SIZE]


def _read_chunks(data: memoryview) -> list[Chunk]:
    chunks: list[Chunk] = []
    position = 0
    while position + _CHUNK_START.size <= len(data):
        kind, size = _CHUNK_START.unpack_from(data, position)
        if not kind.replace(b" ", b"").isalnum():
            return [*chunks, (_NO_CHUNK, data[position:])]
        if len(chunks) == MOST_PARTS:
            raise too_many("chunks", MOST_PARTS)
        position += _CHUNK_START.size
        if position + size > len(data):
            raise truncated("WebP")
        chunks.append((kind, data[position : position + size]))
        position += size + size % 2
    return chunks


def _pack_chunk(kind: bytes, body: bytes | memoryview) -> bytes:
    return b"".join((_CHUNK_START.pack(kind, len(body)), body, bytes(len(body) % 2)))


def _read_bitstream(chunks: list[Chunk]) -> _Bitstream:
    first = dict(reversed(chunks))
    if len(body := first.get(_LOSSLESS, b"")) >= _LOSSLESS_START.size:
        signature, fields = _LOSSLESS_START.unpack_from(body)
        if signature == _LOSSLESS_SIGNATURE:
            size = Size((fields & 0x3FFF) + 1, (fields >> 14 & 0x3FFF) + 1)
            coded = _pack_chunk(_LOSSLESS, body)
            return _Bitstream(coded, size, has_alpha=bool(fields >> 28 & 1), lossless=True)
    if len(body := first.get(_LOSSY, b"")) >= _LOSSY_START.size:
        signature, *sides = _LOSSY_START.unpack_from(body)
        width, height = (side & 0x3FFF for side in sides)
        alpha = _pack_chunk(_ALPHA, first[_ALPHA]) if _ALPHA in first else b""
        if signature == _LOSSY_SIGNATURE and width and height:
            coded = alpha + _pack_chunk(_LOSSY, body)
            return _Bitstream(coded, Size(width, height), has_alpha=bool(alpha), lossless=False)
    raise truncated("WebP") if _NO_CHUNK in first else damaged("WebP", "it holds no coded image")


def _pack_file(chunks: bytes, size: Size, has_alpha: bool, metadata: Metadata) -> bytes:
    parts = [chunks]
    flags = _ANIMATED if chunks.startswith(b"ANIM") else 0
    if metadata.profile:
        flags |= _HAS_PROFILE
        parts.insert(0, _pack_chunk(b"ICCP", metadata.profile))
    for flag, kind, body in (
        (_HAS_EXIF, b"EXIF", metadata.exif),
        (_HAS_XMP, b"XMP ", metadata.xmp),
    ):
        if body:
            flags |= flag
            parts.append(_pack_chunk(kind, body))
    if flags or chunks.startswith(_ALPHA):
        canvas = _pack_numbers(size.width - 1, size.height - 1)
        parts.insert(
            0, _pack_chunk(b"VP8X", bytes((flags | _HAS_ALPHA * has_alpha, 0, 0, 0)) + canvas)
        )
    return b"".join((_CHUNK_START.pack(b"RIFF", 4 + sum(map(len, parts))), b"WEBP", *parts))


def _pack_animation(
    background: bytes, plays: int, headers: list[bytes], coded: list[_Bitstream]
) -> bytes:
    control = _pack_chunk(b"ANIM", background + min(plays, 0xFFFF).to_bytes(2, "little"))
    frames = zip(headers, coded, strict=True)
    return b"".join((control, *(_pack_chunk(b"ANMF", start + one.chunks) for start, one in frames)))


def _decode(coded: _Bitstream, plane: Pixels) -> None:
    """An interrupted download leaves zeros, which decode as if they were data.

    A flat picture can end in zeros too, but it needs every one of them.
    """
    if coded.chunks.endswith(bytes(_SPARE_BYTES)):
        *alpha, (kind, body) = _read_chunks(memoryview(coded.chunks))
        shortened = b"".join(_pack_chunk(*each) for each in (*alpha, (kind, body[:-_SPARE_BYTES])))
        try:
            _libwebp(coded._replace(chunks=shortened), plane)
        except SampleError:
            pass
        else:
            raise truncated("WebP")
    _libwebp(coded, plane)


def _libwebp(coded: _Bitstream, plane: Pixels) -> None:
    stream = _pack_file(coded.chunks, coded.size, coded.has_alpha, Metadata())
    with blaming_file("WebP", imagecodecs.WebpError, ValueError):
        imagecodecs.webp_decode(stream, hasalpha=plane.shape[-1] == 4, out=plane)


def _patches(frames: list[memoryview], coded: list[_Bitstream]) -> Iterator[Patch]:
    for frame, one in zip(frames, coded, strict=True):
        pixels = np.empty((one.size.height, one.size.width, 4), np.uint8)
        _decode(one, pixels)
        left, top = _numbers(frame, 2)
        flags = frame[_FRAME_HEADER_SIZE - 1]
        blend = one.has_alpha and not flags & _REPLACE
        yield Patch(
            2 * left, 2 * top, pixels, blend=blend, disposal="clear" if flags & _CLEAR else "keep"
        )


def write(picture: Picture, options: WriteOptions) -> Encoded:
    lossless = options.lossless or (picture.lossless and options.quality is None)
    quality = None if lossless else options.quality or DEFAULT_QUALITY
    picture = convert.promote(picture._replace(notes=()), rgb=True, alpha=False)
    if len(picture.pixels) == 1:
        chunks, _, has_alpha, _ = _encode(picture.pixels[0], quality, effort=2)
    else:
        durations, plays = timing_of(picture)
        headers, coded = [], []
        for (left, top, pixels, *_), duration in zip(
            changes(picture.pixels, 2), durations, strict=True
        ):
            height, width, _ = pixels.shape
            region = (left // 2, top // 2, width - 1, height - 1)
            headers.append(
                _pack_numbers(*region, min(round(duration), 0xFFFFFF)) + bytes((_REPLACE,))
            )
            coded.append(_encode(pixels, quality, effort=0 if lossless else 1))
        chunks = _pack_animation(bytes(4), plays, headers, coded)
        has_alpha = picture.mode.has_alpha
    return Encoded(_pack_file(chunks, picture.size, has_alpha, picture.metadata), picture.notes)


def _encode(plane: Pixels, quality: int | None, effort: int) -> _Bitstream:
    """Lossless if `quality` is None."""
    try:
        stream = pillow_bridge.save(
            pillow_bridge.to_image(plane),
            WebPImagePlugin.WebPImageFile.format,
            quality=_LOSSLESS_EFFORT if quality is None else quality,
            lossless=quality is None,
            exact=quality is None,
            method=effort,
        )
    except ValueError as error:
        raise SampleError(
            f"is too much for WebP's encoder ({error})", "use --format png"
        ) from error
    return _read_bitstream(_read_chunks(memoryview(stream)[_CHUNKS_AT:]))
