"""Open a TIFF with tifffile, and refuse the damage that it would only log and step over."""

import io
import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import tifffile
from tifffile import TiffPage, TiffTag

from imgbatch.codecs.failures import damaged, truncated
from imgbatch.codecs.limits import MOST_FRAMES, too_many
from imgbatch.codecs.tiff import tags
from imgbatch.errors import SampleError

# tifffile mends these dialects by reading every page its own way, which nothing here could bound.
_PLAIN: dict[str, Any] = {"is_lsm": False, "is_ndpi": False, "is_scanimage": False}
_WHOLE_NUMBERS = (
    "imagewidth", "imagelength", "imagedepth", "samplesperpixel", "rowsperstrip", "tilewidth",
    "tilelength", "tiledepth", "compression", "photometric", "planarconfig", "predictor",
    "fillorder", "subfiletype",
)  # fmt: skip

# The log is silenced for our calls only: it belongs to the program that imported us.
_ours = ContextVar("ours", default=False)
logging.getLogger("tifffile").addFilter(lambda record: not _ours.get())


@contextmanager
def decoding() -> Iterator[None]:
    """Put around tifffile and its codecs, which meet bad input with errors of any type."""
    token = _ours.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    except SampleError, MemoryError:
        raise
    except Exception as error:
        raise damaged("TIFF", str(error)[:120] or type(error).__name__) from error
    finally:
        _ours.reset(token)


def read_pages(data: bytes) -> list[TiffPage]:
    """Every page, thumbnails and masks too."""
    directories = _directories(data)
    with decoding():
        file = tifffile.TiffFile(_Metered(data), **_PLAIN)
        pages = [file.pages.first]
        for offset, _ in directories[1:]:
            file.filehandle.seek(offset)
            pages.append(TiffPage(file, len(pages)))
    for page, (_, tag_count) in zip(pages, directories, strict=True):
        _check_types(page)
        _check_repeated_tags(page, data)
        if len(page.tags) < tag_count:
            _check_lost_tags(page, tag_count, data)
    return pages


def numbers(page: TiffPage, tag: int) -> tuple[float, ...]:
    """Empty if the tag is absent or holds no numbers. A rational is two."""
    if tag not in page.tags:
        return ()
    with decoding():
        value = page.tags[tag].value
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist())
    if isinstance(value, int | float):
        return (value,)
    return value if isinstance(value, tuple) else ()


def blob(page: TiffPage, tag: int, data: bytes) -> bytes | None:
    """A tag's bytes as stored, since tifffile would trim and decode a text."""
    found = page.tags.get(tag)
    return found and _stored(found, data)


def _stored(tag: TiffTag, data: bytes) -> bytes:
    return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]


class _Metered(io.BytesIO):
    """Tags may share their values, so a small file could otherwise unfold to gigabytes."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._left = 8 * len(data) + (1 << 21)

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._left -= len(chunk)
        if self._left < 0:
            raise damaged("TIFF", "its tags repeat the same bytes without end")
        return chunk


def _directories(data: bytes) -> list[tuple[int, int]]:
    """Each page's offset and count of tags. tifffile follows a loop of pages for ever."""
    order = "<" if data[:2] == b"II" else ">"
    count, link = (struct.Struct(order + code) for code in ("QQ" if b"+" in data[2:4] else "HI"))
    tag_counts: dict[int, int] = {}
    try:
        position = link.size
        while offset := link.unpack_from(data, position)[0]:
            if offset in tag_counts:
                raise damaged("TIFF", "its pages form a loop")
            if len(tag_counts) == MOST_FRAMES:
                raise too_many("pages", MOST_FRAMES)
            (tag_counts[offset],) = count.unpack_from(data, offset)
            position = offset + count.size + tag_counts[offset] * (4 + 2 * link.size)
    except struct.error, OverflowError:
        raise truncated("TIFF") from None
    if not tag_counts or not all(tag_counts.values()):
        raise truncated("TIFF")  # an unfinished writer or download leaves zeros here
    return list(tag_counts.items())


def _check_types(page: TiffPage) -> None:
    """tifffile hands on whatever a tag holds, be it a text or a list."""
    for name in _WHOLE_NUMBERS:
        if not (isinstance(value := getattr(page, name), int) and value >= 0):
            raise damaged("TIFF", f"its {name} is not a whole number")
    for table in (page.dataoffsets, page.databytecounts, page.extrasamples):
        whole = isinstance(table, tuple) and all(isinstance(each, int) for each in table[:1])
        if not whole or min(table, default=0) < 0:
            raise damaged("TIFF", "a table in it does not hold whole numbers")


def _check_repeated_tags(page: TiffPage, data: bytes) -> None:
    """Libraries differ in which of two they believe."""
    for tag in page.tags:
        first = page.tags[tag.code]
        if (
            tag is not first
            and tag.code in tags.ESSENTIAL
            and _stored(tag, data) != _stored(first, data)
        ):
            raise damaged("TIFF", f"tag {tag.code} has two values")


def _check_lost_tags(page: TiffPage, tag_count: int, data: bytes) -> None:
    """tifffile leaves out a tag of no known type, or whose value lies outside the file."""
    layout = page.parent.tiff
    start = page.offset + layout.tagnosize
    end = start + tag_count * layout.tagsize
    for code, kind, _, _ in struct.iter_unpack(layout.tagheaderformat, data[start:end]):
        if code in tags.ESSENTIAL and code not in page.tags:
            known = kind in tifffile.TIFF.DATA_FORMATS
            raise truncated("TIFF") if known else damaged("TIFF", f"tag {code} has no valid type")
    # Some old writers leave spare entries. In other files they are where a download stopped.
    ends_in_zeros = not data[end - layout.tagsize :].strip(b"\0")
    if ends_in_zeros and page.compression not in (tags.OLD_JPEG, tags.FAX_3, tags.FAX_4):
        raise truncated("TIFF")
