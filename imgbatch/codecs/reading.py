"""Tell a file's format from its content, and open it."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

from imgbatch.codecs.failures import damaged, unsupported
from imgbatch.codecs.formats import FORMATS
from imgbatch.codecs.picture import Reader, ReadOptions
from imgbatch.errors import SampleError

_Open = Callable[[bytes, ReadOptions], Reader]

_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)"
    rb"|(?P<png>\x89PNG\r\n\x1a\n)"
    rb"|(?P<webp>RIFF....WEBP)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])"
    rb"|(?P<gif>GIF8[79]a)"
    rb"|(?P<bmp>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<npy>\x93NUMPY)"
    # The brands that follow `ftyp` are four letters each, in any order.
    rb"|(?P<avif>....ftyp(?:....){0,8}?avi[fs])"
    rb"|(?P<heif>....ftyp(?:....){0,8}?(?:hei[cxms]|hev[cx]|m[is]f1))",
    re.DOTALL,
)

# Loaded on first use: a job pays only for the libraries of the formats that it meets.
_READERS = {
    "jpeg": ("jpeg_reading", "JpegReader"),
    "png": ("png_reading", "PngReader"),
    "webp": ("webp", "WebpReader"),
    "tiff": ("tiff_reading", "TiffReader"),
    "gif": ("gif", "GifReader"),
    "bmp": ("bmp", "BmpReader"),
    "npy": ("npy", "open_npy"),
    "avif": ("avif", "AvifReader"),
    "heif": ("heif", "HeifReader"),
}

_OTHER_FORMATS = {
    rb"%PDF": "a PDF document",
    rb"%!PS|\xc5\xd0\xd3\xc6": "PostScript",
    rb"(<\?xml.*)?<svg": "an SVG drawing",
    rb"8BPS": "a Photoshop document",
    rb"\xff\x0a|....JXL ": "a JPEG XL image",
    rb"\xff\x4f\xff\x51|....jP  ": "a JPEG 2000 image",
    rb"P[1-7]\s": "a Netpbm image",
    rb"\0\0\x01\0": "an icon file",
    rb"v/1\x01": "an OpenEXR image",
    rb"....ftyp": "a video",
}


def open_image(data: bytes, options: ReadOptions) -> Reader:
    """Read the header only: nothing is decoded, or allocated by the size that the file claims."""
    signature = _SIGNATURES.match(data)
    if signature is None or signature.lastgroup is None:
        raise _explain_unknown(data[:512])
    reader = _reader_of(signature.lastgroup)(data, options)
    header = reader.header
    if header.size.width < 1 or header.size.height < 1:
        raise damaged(FORMATS[header.format].title, f"its size is {header.size}")
    return reader


@cache
def _reader_of(format_name: str) -> _Open:
    module, name = _READERS[format_name]
    reader: _Open = getattr(import_module(f"imgbatch.codecs.{module}"), name)
    return reader


def _explain_unknown(start: bytes) -> SampleError:
    if not start:
        return SampleError("is empty", "fetch or copy it again")
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            return unsupported(kind)
    if start.startswith(b"version https://git-lfs"):
        return SampleError("is a Git LFS pointer, not an image", "run `git lfs pull`")
    if re.search(rb"<(!doctype html|html|head|body)", start, re.IGNORECASE):
        return SampleError("is an HTML page, not an image", "its download probably failed")
    if len(start) < 18 and start.startswith((b"\xff", b"\x89", b"RIFF", b"GIF", b"BM", b"\0\0")):
        return SampleError("is truncated: it ends inside its header", "fetch or copy it again")
    if not re.search(rb"[\0-\x08\x0e-\x1a]", start):
        return SampleError("is text, not an image")
    return SampleError("is not an image in any format that imgbatch reads")
