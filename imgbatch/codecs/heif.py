"""Decode a HEIF file's main picture."""

from functools import partial
from typing import Any

import numpy as np
import pillow_heif

from imgbatch.codecs.arithmetic import unpremultiply, widen_to_16_bits
from imgbatch.codecs.failures import blaming_file
from imgbatch.codecs.isobmff import Container, color_metadata
from imgbatch.codecs.metadata import kept_metadata
from imgbatch.codecs.picture import (
    FIRST_FRAME_ONLY,
    Allocate,
    Header,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.codecs.pillow_bridge import overriding
from imgbatch.plan.geometry import Size

_DECODER_ERRORS = (ValueError, EOFError, SyntaxError, RuntimeError, OSError)
_MAIN_PICTURE_ONLY = overriding(
    pillow_heif.options, DECODE_THREADS=1, THUMBNAILS=False, DEPTH_IMAGES=False, AUX_IMAGES=False
)
# By orientation: whether rows become columns, and then the steps down and across.
_TURNS = {
    1: (False, 1, 1), 2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


class HeifReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        self._container = Container(data, "HEIF")
        image, _ = _open(data)
        bands, _, depth = image.mode.partition(";")
        self._bits = image.info["bit_depth"]
        mode = direct_mode(len(bands), "uint16" if depth else "uint8")
        # The container's turns are the orientation; the one in EXIF only repeats them.
        orientation = self._container.orientation()
        width, height = image.size
        size = Size(height, width) if _TURNS[orientation][0] else Size(width, height)
        self.header = Header(
            "heif", size, mode, stored_mode=name_mode(mode, self._bits), orientation=orientation
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        return self._container.decode_whole(partial(self._decode, allocate))

    def _decode(self, allocate: Allocate, data: bytes) -> Picture:
        image, count = _open(data)
        pixels, mode = allocate(self._buffer()), self.header.mode
        # libheif turns the picture upright, but labels and --no-auto-orient may need it as stored.
        upright = _upright_view(pixels[0], self.header.orientation)
        with blaming_file("HEIF", *_DECODER_ERRORS):
            decoded = np.asarray(image).reshape(*upright.shape[:2], mode.channels)
        upright[...] = decoded.view(upright.dtype)
        if mode.dtype == "uint16":
            widen_to_16_bits(pixels, self._bits)
        if image.premultiplied_alpha:
            pixels = unpremultiply(pixels)
        info, codes = image.info, self._container.color_codes()
        if not codes and (tiles := info.get("nclx_profile")):  # a grid may leave it to its tiles
            codes = tiles["color_primaries"], tiles["transfer_characteristics"], 0
        metadata = color_metadata(info.get("icc_profile") or None, codes)
        if self._keep_metadata:
            metadata = kept_metadata(metadata, info.get("exif"), info.get("xmp"))
        picture = Picture(pixels, mode, "heif", metadata=metadata)
        return picture.noting(FIRST_FRAME_ONLY) if count > 1 else picture


def _open(data: bytes) -> tuple[Any, int]:
    """Opened afresh each time, because an image holds on to its decoded pixels."""
    with _MAIN_PICTURE_ONLY, blaming_file("HEIF", *_DECODER_ERRORS, IndexError):
        images = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        return images[images.primary_index], len(images)


def _upright_view(plane: Pixels, orientation: int) -> Pixels:
    """Of whole pixels: NumPy is slow when its innermost loop is three long."""
    transposed, down, across = _TURNS[orientation]
    view = plane.view(f"V{plane[0, 0].nbytes}")
    return (view.swapaxes(0, 1) if transposed else view)[::down, ::across]
