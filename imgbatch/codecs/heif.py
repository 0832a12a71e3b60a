"""Decode a HEIF file's main picture."""

import numpy as np
import pi_heif

from imgbatch.codecs.failures import blaming_file
from imgbatch.codecs.isobmff import Container
from imgbatch.codecs.metadata import kept_metadata
from imgbatch.codecs.picture import (
    FIRST_FRAME_ONLY,
    Allocate,
    Header,
    Metadata,
    Picture,
    Reader,
    ReadOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.samples import unpremultiply, widen_to_16_bits
from imgbatch.plan.geometry import Size

_DECODER_ERRORS = (ValueError, EOFError, SyntaxError, RuntimeError, OSError)

pi_heif.options.DECODE_THREADS = 1
pi_heif.options.THUMBNAILS = pi_heif.options.DEPTH_IMAGES = pi_heif.options.AUX_IMAGES = False


class HeifReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        self._container = Container(Container(data, "HEIF").with_ascii_names(), "HEIF")
        # The container's turns are the orientation; the one in EXIF only repeats them.
        self._data, orientation = self._container.without_orientation()
        image, _ = self._open()
        bands, _, depth = image.mode.partition(";")
        self._bits = image.info["bit_depth"]
        mode = direct_mode(len(bands), "uint16" if depth else "uint8")
        self.header = Header(
            "heif", Size(*image.size), mode, name_mode(mode, self._bits), orientation
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        image, count = self._open()
        mode = self.header.mode
        with blaming_file("HEIF", *_DECODER_ERRORS):
            decoded = np.asarray(image).reshape(self._buffer().shape)
        pixels = allocate(self._buffer())
        pixels[...] = decoded
        if mode.dtype == "uint16":
            widen_to_16_bits(pixels, self._bits)
        if image.premultiplied_alpha:
            pixels = unpremultiply(pixels)
        profile = image.info.get("icc_profile") or None
        metadata = Metadata(profile, () if profile else self._container.color_chunks())
        if self._keep_metadata:
            metadata = kept_metadata(metadata, image.info.get("exif"), image.info.get("xmp"))
        picture = Picture(pixels, mode, "heif", metadata=metadata)
        return picture.noting(FIRST_FRAME_ONLY) if count > 1 else picture

    def _open(self) -> tuple[pi_heif.HeifImage, int]:
        """Opened afresh each time, because an image holds on to its decoded pixels."""
        with blaming_file("HEIF", *_DECODER_ERRORS, IndexError):
            images = pi_heif.open_heif(self._data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
            return images[images.primary_index], len(images)
