"""AVIF. Pillow handles 8 bits, sequences and metadata; imagecodecs 10 and 12 bits, and lossless."""

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin, ImageFile

from imgbatch.codecs import convert, pillow_bridge
from imgbatch.codecs.animation import timing_of, without_opaque_alpha
from imgbatch.codecs.failures import blaming_file
from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING
from imgbatch.codecs.isobmff import Container
from imgbatch.codecs.metadata import kept_metadata
from imgbatch.codecs.picture import (
    Allocate,
    Encoded,
    Header,
    Metadata,
    Picture,
    Reader,
    ReadOptions,
    Timing,
    WriteOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.samples import widen_to_16_bits
from imgbatch.plan.geometry import Size

_SPEED = 8
_IDENTITY_MATRIX = 0  # RGB stored as it is, which only lossless encoders do


class AvifReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        self._keep_metadata = options.keep_metadata
        self._container = Container(data, "AVIF")
        image = self._open()
        frames = getattr(image, "n_frames", 1)
        self._bits = self._container.av1_bits()
        deep = self._bits > 8 and frames == 1
        mode = direct_mode(len(image.getbands()), "uint16" if deep else "uint8")
        stored_mode = name_mode(mode, self._bits)
        orientation = self._container.orientation()
        self.header = Header("avif", Size(*image.size), mode, stored_mode, orientation, frames)

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        image, container = self._open(), self._container
        profile = image.info.get("icc_profile")
        metadata = Metadata(profile, () if profile else container.color_chunks())
        if self._keep_metadata:
            metadata = kept_metadata(metadata, image.info.get("exif"), image.info.get("xmp"))
        pixels = allocate(self._buffer(1 if first_only else self.header.frames))
        lossless = (container.color_codes() or ())[2:] == (_IDENTITY_MATRIX,)
        picture = Picture(pixels, self.header.mode, "avif", metadata=metadata, lossless=lossless)
        if pixels.dtype == np.uint16:
            with blaming_file("AVIF", imagecodecs.AvifError, ValueError):
                decoded = np.atleast_3d(imagecodecs.avif_decode(self._data, numthreads=1))
                # Pillow's header calls grey with alpha RGBA.
                pixels[0] = decoded[..., [0, 0, 0, 1]] if decoded.shape[-1] == 2 else decoded
            widen_to_16_bits(pixels, self._bits)
            return picture
        durations = []
        for index, plane in enumerate(pixels):
            with pillow_bridge.decoding("AVIF"):
                image.seek(index)
            pillow_bridge.load_into(image, plane, "AVIF")
            durations.append(image.info["duration"])
        if self.header.frames > 1:
            timing = Timing(tuple(durations), container.plays())
            picture = without_opaque_alpha(picture._replace(timing=timing))
        if self._bits > 8:
            picture = picture.noting(f"{self._bits}-bit reduced to 8-bit")
        return self._noting_lost_frames(picture)

    def _open(self) -> ImageFile.ImageFile:
        threads, AvifImagePlugin.DEFAULT_MAX_THREADS = AvifImagePlugin.DEFAULT_MAX_THREADS, 1
        try:
            return pillow_bridge.open_as(AvifImagePlugin.AvifImageFile, self._data, "AVIF")
        finally:
            AvifImagePlugin.DEFAULT_MAX_THREADS = threads


def write(picture: Picture, options: WriteOptions) -> Encoded:
    picture = picture._replace(notes=())
    if picture.mode.channels == 2:
        picture = convert.promote(picture, rgb=True, alpha=True)
    metadata = picture.metadata
    codes = None if metadata.profile else dict(metadata.color_chunks).get(b"cICP")
    lossless = options.lossless or (picture.lossless and options.quality is None)
    quality = 100 if lossless else options.quality or DEFAULT_QUALITY
    subsampling = "444" if lossless else options.subsampling or DEFAULT_SUBSAMPLING
    if picture.mode.channels == 1:
        subsampling = "400"
    bare = len(picture.pixels) == 1 and not (metadata.profile or metadata.exif or metadata.xmp)
    if bare and (lossless or codes or picture.mode.dtype == "uint16"):
        return _write_bare(picture, quality if lossless else min(quality, 99), subsampling, codes)
    picture = convert.to_dtype(picture, "uint8")
    if codes:
        picture = picture.noting(convert.PROFILE_DROPPED)
    if lossless:
        picture = picture.noting("lossless AVIF written at quality 100")
    first, *rest = map(pillow_bridge.to_image, picture.pixels)
    durations, plays = timing_of(picture)
    data = pillow_bridge.save(
        first,
        "AVIF",
        save_all=True,
        append_images=rest,
        duration=[max(1, round(duration)) for duration in durations],
        quality=quality,
        subsampling=":".join(subsampling),
        speed=_SPEED,
        max_threads=1,
        icc_profile=metadata.profile,
        exif=metadata.exif,
        xmp=metadata.xmp,
    )
    if rest:
        data = Container(data, "AVIF").with_plays(plays)
    return Encoded(data, picture.notes)


def _write_bare(picture: Picture, quality: int, subsampling: str, codes: bytes | None) -> Encoded:
    """Quality 100 is lossless here. This encoder takes no profile, EXIF or XMP."""
    plane, bits = picture.pixels[0], 8
    if plane.dtype == np.uint16:
        # 10 bits are as many as common decoders take, but a lossless source may have had 12.
        bits = 12 if quality == 100 else 10
        plane = plane >> (16 - bits)
        picture = picture.noting(f"16-bit reduced to {bits}-bit")
    primaries, transfer = (codes or (1, 13))[:2]
    data = imagecodecs.avif_encode(
        plane,
        quality,
        speed=_SPEED,
        bitspersample=bits,
        pixelformat=f"yuv{subsampling}",
        primaries=primaries,
        transfer=transfer,
        numthreads=1,
    )
    return Encoded(bytes(data), picture.notes)
