"""Open a file with the reader that its content calls for."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from imgbatch.codecs.failures import damaged
from imgbatch.codecs.formats import FORMATS
from imgbatch.codecs.limits import check_header
from imgbatch.codecs.picture import Reader, ReadOptions
from imgbatch.codecs.signatures import explain_unknown, format_of_content

_Open = Callable[[bytes, ReadOptions], Reader]

# Loaded on first use: a run pays only for the libraries of the formats that it meets.
_READERS = {
    "jpeg": ("jpeg.reading", "JpegReader"),
    "png": ("png.reading", "PngReader"),
    "webp": ("webp", "WebpReader"),
    "tiff": ("tiff.reading", "TiffReader"),
    "gif": ("gif", "GifReader"),
    "bmp": ("bmp", "open_bmp"),
    "npy": ("npy", "open_npy"),
    "avif": ("avif", "AvifReader"),
    "heif": ("heif", "HeifReader"),
}


def open_image(data: bytes, options: ReadOptions) -> Reader:
    """Read the header only: nothing is decoded, or allocated by the size that the file claims."""
    format_name = format_of_content(data)
    if format_name is None:
        raise explain_unknown(data)
    reader = _reader_of(format_name)(data, options)
    header = reader.header
    if header.size.width < 1 or header.size.height < 1:
        raise damaged(FORMATS[header.format].title, f"its size is {header.size}")
    check_header(header, len(data))
    return reader


@cache
def _reader_of(format_name: str) -> _Open:
    module, name = _READERS[format_name]
    reader: _Open = getattr(import_module(f"imgbatch.codecs.{module}"), name)
    return reader
