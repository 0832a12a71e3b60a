"""AVIF. Pillow handles 8 bits and headers; imagecodecs 10 and 12 bits, lossless and HDR."""

from functools import partial

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin, ImageFile

from imgbatch.codecs import avif_boxes, convert, pillow_bridge
from imgbatch.codecs.animation import timing_of, without_opaque_alpha
from imgbatch.codecs.arithmetic import widen_to_16_bits
from imgbatch.codecs.failures import blaming_file
from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING
from imgbatch.codecs.hdr import is_hdr
from imgbatch.codecs.isobmff import Container, color_metadata
from imgbatch.codecs.limits import too_many
from imgbatch.codecs.metadata import kept_metadata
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

_SPEED = 8
_LOSSLESS = 100  # the quality that imagecodecs takes to mean it
_IDENTITY_MATRIX = 0  # RGB stored as it is, which only lossless encoders do
_SRGB_CODES, _UNSPECIFIED_CODES = (1, 13), (2, 2)
_ONE_THREAD = pillow_bridge.overriding(AvifImagePlugin, DEFAULT_MAX_THREADS=1)
_MOST_PIXELS = 16384 * 16384  # libavif's own limit


class AvifReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        self._data = data
        self._container = Container(data, "AVIF")
        if self._container.pixel_count() > _MOST_PIXELS:
            raise too_many("pixels", _MOST_PIXELS)
        image = _open(data)
        frames = getattr(image, "n_frames", 1)
        self._bits = self._container.av1_bits()
        mode = direct_mode(len(image.getbands()), "uint16" if self._bits > 8 else "uint8")
        stored_mode = name_mode(mode, self._bits)
        orientation = self._container.orientation()
        self.header = Header("avif", Size(*image.size), mode, stored_mode, orientation, frames)

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        count = 1 if first_only else self.header.frames
        picture = self._container.decode_whole(partial(self._decode, allocate, count))
        return self._noting_lost_frames(picture)

    def copy(self) -> bytes | None:
        return self._data if self._container.is_bare() else None

    def _decode(self, allocate: Allocate, count: int, data: bytes) -> Picture:
        image, codes = _open(data), self._container.color_codes()
        metadata = color_metadata(image.info.get("icc_profile"), codes)
        if self._keep_metadata:
            metadata = kept_metadata(metadata, image.info.get("exif"), image.info.get("xmp"))
        pixels = allocate(self._buffer(count))
        lossless = codes is not None and codes[2] == _IDENTITY_MATRIX
        picture = Picture(pixels, self.header.mode, "avif", metadata=metadata, lossless=lossless)
        if self._bits > 8:
            self._decode_deep(data, pixels)
            if self.header.frames == 1:
                return picture
        durations = []
        for index, plane in enumerate(pixels):
            with pillow_bridge.decoding("AVIF"):
                image.seek(index)
                image.load()  # also of a deep frame, as only this tells its duration
            if self._bits == 8:
                pillow_bridge.load_into(image, plane, "AVIF")
            durations.append(image.info["duration"])
        if self.header.frames == 1:
            return picture
        timing = Timing(tuple(durations), self._container.plays())
        return without_opaque_alpha(picture._replace(timing=timing))

    def _decode_deep(self, data: bytes, pixels: Pixels) -> None:
        with blaming_file("AVIF", imagecodecs.AvifError, ValueError):
            # Every frame: asked for one of a sequence, imagecodecs 2026.3 writes past its buffer.
            decoded = imagecodecs.avif_decode(data, numthreads=1)
            decoded = decoded.reshape(self.header.frames, *pixels.shape[1:3], -1)[: len(pixels)]
            # Pillow's header calls grey with alpha RGBA.
            pixels[...] = decoded[..., [0, 0, 0, 1]] if decoded.shape[-1] == 2 else decoded
        widen_to_16_bits(pixels, self._bits)


def _open(data: bytes) -> ImageFile.ImageFile:
    with _ONE_THREAD:
        return pillow_bridge.open_as(AvifImagePlugin.AvifImageFile, data, "AVIF")


def write(picture: Picture, options: WriteOptions) -> Encoded:
    if picture.size.pixels > _MOST_PIXELS:
        raise SampleError(f"would be {picture.size}, too large for AVIF", "use --format png")
    picture = picture._replace(notes=())
    if picture.mode.channels == 2:
        picture = convert.promote(picture, rgb=True, alpha=True)
    metadata = picture.metadata
    codes = dict(metadata.color_chunks).get(b"cICP")
    if metadata.profile and not is_hdr(metadata):
        codes = None
    lossless = options.lossless or (picture.lossless and options.quality is None)
    quality = options.quality or DEFAULT_QUALITY
    subsampling = "444" if lossless else options.subsampling or DEFAULT_SUBSAMPLING
    if picture.mode.channels == 1:
        subsampling = "400"
    if not (lossless or codes or picture.mode.dtype == "uint16"):
        return Encoded(_write_with_pillow(picture, quality, subsampling), picture.notes)
    pixels, bits = picture.pixels, 8
    if pixels.dtype == np.uint16:
        # 10 bits are as many as common decoders take.
        bits = 12 if lossless and not _fits(pixels, 10) else 10
        if options.lossless and not _fits(pixels, bits):
            raise SampleError("has 16-bit values, which AVIF cannot hold", "use --format png")
        pixels = pixels >> (16 - bits)
        picture = picture.noting(f"16-bit reduced to {bits}-bit")
    primaries, transfer = (codes or (_UNSPECIFIED_CODES if metadata.profile else _SRGB_CODES))[:2]
    data = imagecodecs.avif_encode(
        pixels if len(pixels) > 1 else pixels[0],
        _LOSSLESS if lossless else min(quality, _LOSSLESS - 1),
        speed=_SPEED,
        bitspersample=bits,
        pixelformat=f"yuv{subsampling}",
        primaries=primaries,
        transfer=transfer,
        numthreads=1,
    )
    return Encoded(avif_boxes.finish(bytes(data), metadata, timing_of(picture)), picture.notes)


def _fits(pixels: Pixels, bits: int) -> bool:
    """Whether 16-bit values come back as they are from so many bits."""
    narrowed = pixels >> (16 - bits)
    widen_to_16_bits(narrowed, bits)
    return np.array_equal(narrowed, pixels)


def _write_with_pillow(picture: Picture, quality: int, subsampling: str) -> bytes:
    first, *rest = map(pillow_bridge.to_image, picture.pixels)
    timing = timing_of(picture)
    data = pillow_bridge.save(
        first,
        "AVIF",
        save_all=True,
        append_images=rest,
        duration=[max(1, round(duration)) for duration in timing.durations],
        quality=quality,
        subsampling=":".join(subsampling),
        speed=_SPEED,
        max_threads=1,
        icc_profile=picture.metadata.profile,
        exif=picture.metadata.exif,
        xmp=picture.metadata.xmp,
    )
    return avif_boxes.finish(data, Metadata(), timing) if rest else data
