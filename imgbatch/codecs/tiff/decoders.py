"""Decode one strip or tile of a TIFF, with the codec that tifffile names for it.

tifffile's own `decode` fills in for missing data, refuses a padded strip, and allocates whatever a
strip's header asks for.
"""

import re
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from tifffile import TIFF, TiffPage

from imgbatch.codecs.failures import damaged, unsupported
from imgbatch.codecs.limits import MOST_SCANS, too_many
from imgbatch.codecs.picture import Pixels
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.fax import decode_fax
from imgbatch.errors import SampleError

Shape = tuple[int, int, int, int]  # planes, rows, columns, samples
Decode = Callable[[TiffPage, bytes, Shape], Pixels]

_FAXES = (tags.FAX_RUNS, tags.FAX_3, tags.FAX_4)
_JPEGS = (tags.OLD_JPEG, tags.JPEG, 33007, 34892)
_DETECTORS_OWN = (48124, 65000, 65001, 65002)  # Jetraw, and electron events
_DIFFERENCES, _FLOAT_PREDICTORS = 2, (3, 34894, 34895)

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_STORES_RGB = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_COLORSPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
# libjpeg's complaints of lost data. A few spare bytes are only untidy.
_LOST_DATA = re.compile(r"(Corrupt JPEG data|Premature end)(?!: \d extraneous bytes).*")


def decoder_of(page: TiffPage) -> Decode:
    """It returns (planes, rows, columns, samples), which may be more or fewer than asked for."""
    compression = page.compression
    if compression in _FAXES:
        return _decode_fax
    if compression not in TIFF.DECOMPRESSORS or compression in _DETECTORS_OWN:
        name = getattr(compression, "name", f"type {compression}")
        raise unsupported(f"a TIFF with {name} compression")
    if compression in _JPEGS:
        return _decode_jpeg
    if compression == tags.LERC:
        return _decode_lerc
    return _decode_image if compression in TIFF.IMAGE_COMPRESSIONS else _decode_bytes


def decompressed(page: TiffPage, chunk: bytes, size: int, room: Any = None) -> memoryview:
    """Exactly `size` bytes. Any more are padding, which a checksum covers too."""
    if page.fillorder == 2:
        chunk = bytes(imagecodecs.bitorder_decode(chunk))
    if page.compression == tags.LZW and chunk.endswith(b"\0\0"):
        chunk = chunk.rstrip(b"\0") + b"\0"  # or the zeros of a broken download would decode
    stored: Any = chunk
    if page.compression != tags.UNCOMPRESSED:
        stored = TIFF.DECOMPRESSORS[page.compression](chunk, out=room or _room(page))
    if len(stored) < size:
        raise incomplete()
    return memoryview(stored)[:size]


def decodes_in_place(page: TiffPage) -> bool:
    """Whether its strips, laid end to end, are the page's samples."""
    return (
        decoder_of(page) is _decode_bytes
        and page.compression != tags.UNCOMPRESSED
        and not page.is_tiled
        and page.shaped[:2] == (1, 1)
        and page.bitspersample == 8 * np.dtype(page.dtype).itemsize
        and page.predictor in (1, _DIFFERENCES)
        and all(page.dataoffsets)
    )


def decode_in_place(page: TiffPage, data: bytes, pixels: Pixels) -> None:
    """Spares a copy and most of the calls, which count where strips are GDAL's 8 kB."""
    stored, strip_bytes = pixels.data.cast("B"), page.rowsperstrip * pixels[0, 0].nbytes
    starts = range(0, len(stored), strip_bytes)
    for start, offset, size in zip(starts, page.dataoffsets, page.databytecounts, strict=False):
        chunk, strip = data[offset : offset + size], stored[start : start + strip_bytes]
        try:
            decompressed(page, chunk, len(strip), strip)
        except RuntimeError:  # it is padded, or else it will fail again
            strip[:] = decompressed(page, chunk, len(strip))
    if not pixels.dtype.newbyteorder(page.parent.byteorder).isnative:
        pixels.byteswap(inplace=True)
    if page.predictor == _DIFFERENCES:
        _add_up(pixels, pixels)


def incomplete() -> SampleError:
    return damaged("TIFF", "a strip or tile does not hold all its pixels")


def _room(page: TiffPage) -> Any:
    """Memory to decode into. A last strip may be padded, but a codec must stop somewhere."""
    whole = page.tiledepth * page.tilelength * page.tilewidth or page.rowsperstrip * page.imagewidth
    return np.empty(
        whole * page.shaped[-1] * np.dtype(page.dtype).itemsize + (1 << 20), np.uint8
    ).data


def _decode_bytes(page: TiffPage, chunk: bytes, shape: Shape) -> Pixels:
    planes, rows, columns, samples = shape
    dtype, bits, order = np.dtype(page.dtype), page.bitspersample, page.parent.byteorder
    stored: Any = decompressed(page, chunk, planes * rows * -(-columns * samples * bits // 8))
    values: Pixels
    if bits == 8 * dtype.itemsize:
        # The predictor for floats puts the bytes in order by itself.
        stored_type = dtype if page.predictor in _FLOAT_PREDICTORS else dtype.newbyteorder(order)
        values = np.frombuffer(stored, stored_type).astype(dtype, copy=False)
    elif dtype.kind == "f":
        values = imagecodecs.float24_decode(stored, byteorder=order)
    else:
        values = imagecodecs.packints_decode(stored, dtype, bits, runlen=columns * samples)
    values = values.reshape(shape)
    if page.predictor == _DIFFERENCES:
        return _add_up(values, values if values.flags.writeable else np.empty_like(values))
    return TIFF.UNPREDICTORS[page.predictor](values, axis=-2) if page.predictor != 1 else values


def _add_up(differences: Pixels, result: Pixels) -> Pixels:
    """As whole numbers, even in a page of floats: libtiff subtracted their bits."""
    whole = f"u{result.itemsize}"
    imagecodecs.delta_decode(differences.view(whole), axis=-2, out=result.view(whole))
    return result


def _decode_fax(page: TiffPage, chunk: bytes, shape: Shape) -> Pixels:
    return decode_fax(page, chunk, *shape[1:3])[None, ..., None]


def _decode_jpeg(page: TiffPage, chunk: bytes, shape: Shape) -> Pixels:
    if chunk.count(_JPEG_SCAN) > MOST_SCANS:
        raise too_many("scans", MOST_SCANS)
    samples, room = shape[-1], _room(page)
    stores_rgb = samples == 3 and page.photometric != tags.YCBCR
    tables = (page.jpegtables or b"").rstrip(b"\0")[2:].removesuffix(_JPEG_END)
    stream = b"".join((_JPEG_START, _STORES_RGB * stores_rgb, tables, chunk[2:], _JPEG_END))
    if page.bitspersample == 8 and samples in _COLORSPACES:
        try:
            return _as_plane(
                simplejpeg.decode_jpeg(
                    stream, _COLORSPACES[samples], fastdct=False, fastupsample=False, buffer=room
                )
            )
        except ValueError as complaint:
            if lost := _LOST_DATA.search(str(complaint)):
                raise damaged("TIFF", lost[0]) from None
    # Deep, lossless or oddly sampled. This decoder fills in for what is missing, and says nothing.
    if not chunk.rstrip(b"\0").endswith(_JPEG_END):
        raise incomplete()
    space = "RGB" if stores_rgb else None
    return _as_plane(imagecodecs.jpeg8_decode(stream, colorspace=space, out=room))


def _decode_lerc(page: TiffPage, chunk: bytes, shape: Shape) -> Pixels:
    """LERC stores NaN, and alpha that is only on or off, as a mask."""
    values, valid = imagecodecs.lerc_decode(chunk, masks=True, out=_room(page))
    if valid is not None and valid.ndim == 3:  # bands whose masks differ are stored apart
        values, valid = np.moveaxis(values, 0, -1), np.moveaxis(valid, 0, -1)
    values = _as_plane(values)
    valid = _as_plane(np.ones(values.shape[1:3], bool) if valid is None else valid)
    values = np.where(valid, values, np.nan if values.dtype.kind == "f" else 0)
    if values.shape[-1] == shape[-1] - 1:
        return np.concatenate((values, valid * np.uint8(255)), axis=-1)
    return values


def _decode_image(page: TiffPage, chunk: bytes, shape: Shape) -> Pixels:
    # WebP leaves out alpha where it is opaque.
    options = {"hasalpha": shape[-1] == 4} if page.compression == tags.WEBP else {}
    decode = TIFF.DECOMPRESSORS[page.compression]
    return _as_plane(decode(chunk, out=_room(page), **options))


def _as_plane(image: Any) -> Pixels:
    pixels: Pixels = np.atleast_3d(image)
    return pixels[None]
