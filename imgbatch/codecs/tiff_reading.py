"""Decode TIFF, with its pages as frames."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from imgbatch.codecs import convert
from imgbatch.codecs import tiff_tags as tags
from imgbatch.codecs.failures import truncated, unsupported
from imgbatch.codecs.ifd import BrokenDirectoryError, Directory
from imgbatch.codecs.metadata import kept_metadata
from imgbatch.codecs.picture import (
    Allocate,
    Header,
    Picture,
    Reader,
    ReadOptions,
    direct_mode,
    fresh,
)
from imgbatch.codecs.tiff_page import Page
from imgbatch.errors import SampleError
from imgbatch.plan.mode import Mode

_THUMBNAIL_OR_MASK = 0b101


class TiffReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._keep_metadata = options.keep_metadata
        with _bounds_checked():
            self._pages = _read_pages(data)
        first = self._pages[0]
        self._alike = len({(page.mode, page.palette) for page in self._pages}) == 1
        mode = first.mode if self._alike else _common_mode(self._pages) or first.mode
        self.header = Header(
            "tiff", first.size, mode, first.stored_mode, first.orientation, len(self._pages)
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        first = self._pages[0]
        if first_only or len(self._pages) == 1:
            picture = self._decode_page(first, allocate)
        else:
            picture = self._decode_pages(allocate)
        if self._keep_metadata:
            xmp = None
            with suppress(BrokenDirectoryError):
                xmp = first.directory.blob(tags.XMP)
            picture = picture._replace(
                metadata=kept_metadata(picture.metadata, first.directory, xmp)
            )
        return self._noting_lost_frames(picture)

    def _decode_pages(self, allocate: Allocate) -> Picture:
        remedy = "split it, or use --format jpeg to keep the first page"
        if len({(page.size, page.orientation) for page in self._pages}) > 1:
            raise SampleError("has pages of different sizes or orientations", remedy)
        if not (self._alike or _common_mode(self._pages)):
            raise SampleError("has pages with different kinds of samples", remedy)
        picture = self._decode_page(self._pages[0], fresh)
        pixels = allocate(self._buffer(len(self._pages)))
        pixels[:1] = picture.pixels
        picture = picture._replace(pixels=pixels)
        for index, page in enumerate(self._pages[1:], 1):
            decoded = self._decode_page(page, fresh)
            pixels[index] = decoded.pixels[0]
            for note in decoded.notes:
                picture = picture.noting(note)
        return picture

    def _decode_page(self, page: Page, allocate: Allocate) -> Picture:
        with _bounds_checked():
            picture = page.decode(allocate)
        mode = self.header.mode
        if picture.mode == mode:
            return picture
        picture = convert.to_dtype(convert.expand(picture), mode.dtype)
        return convert.promote(picture, rgb=mode.color == "rgb", alpha=mode.has_alpha)


@contextmanager
def _bounds_checked() -> Iterator[None]:
    try:
        yield
    except BrokenDirectoryError:
        raise truncated("TIFF") from None


def _read_pages(data: bytes) -> list[Page]:
    directories = [Directory(data)]
    seen = {0, directories[0].offset}
    while (offset := directories[-1].following()) not in seen:
        seen.add(offset)
        directories.append(Directory(data, offset))
    pages = [
        Page(directory, index)
        for index, directory in enumerate(directories)
        if not directory.number(tags.SUBFILE_TYPE) & _THUMBNAIL_OR_MASK
    ]
    if not pages and tags.SUB_DIRECTORIES in directories[0]:
        raise unsupported("a camera raw file")
    return pages or [Page(directories[0], 0)]


def _common_mode(pages: list[Page]) -> Mode | None:
    """The mode that holds every page without loss, if there is one."""
    modes = [page.mode for page in pages]
    if any(mode.color == "bands" or mode.dtype not in ("uint8", "uint16") for mode in modes):
        return None
    colors = 3 if any(mode.color in ("rgb", "palette") for mode in modes) else 1
    dtype = "uint16" if any(mode.dtype == "uint16" for mode in modes) else "uint8"
    return direct_mode(colors + any(mode.has_alpha for mode in modes), dtype)
