"""Decode a fax-compressed strip or tile. At damage, the codec stops and leaves the rest white."""

import functools
from collections.abc import Callable

import imagecodecs
import numpy as np
from tifffile import TiffPage

from imgbatch.codecs.picture import Pixels
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.file import numbers

_END_OF_BLOCK = "000000000001" * 2
_ONE_BLACK_PIXEL = "00100110101010"  # opens a row of Group 4, in which each 1 then follows above
_STOP = bytes(8)  # no code, so it ends a cut stream, on which imagecodecs 2026.3 would hang
_MOST_COUNTED_PIXELS = 1 << 28


def decode_fax(page: TiffPage, chunk: bytes, height: int, width: int) -> Pixels:
    """`height` rows, or fewer if the data ends or breaks before that."""
    if page.fillorder == 2:
        chunk = bytes(imagecodecs.bitorder_decode(chunk))
    decode: Callable[..., Pixels] = imagecodecs.ccittrle_decode
    least_row_bits, marked = 8, None
    if page.compression == tags.FAX_3:
        (options, *_) = numbers(page, tags.FAX_OPTIONS) or (0,)
        decode = functools.partial(imagecodecs.ccittfax3_decode, t4options=int(options))
    elif page.compression == tags.FAX_4:
        decode, least_row_bits = imagecodecs.ccittfax4_decode, 1
        marked = _with_a_marked_row(chunk, width)
    if marked and (rows := decode(marked + _STOP, height + 1, width))[-1, 0]:
        return rows[:-1]
    # Given no height it counts the rows, but takes twice as long and any amount of memory.
    # It counts those of Group 3 by the code that opens each, which a few writers leave out.
    countable = page.compression != tags.FAX_3 or chunk.startswith(b"\0")
    if countable and 8 * len(chunk) // least_row_bits * width <= _MOST_COUNTED_PIXELS:
        return decode(chunk + _STOP, 0, width)[:height]
    rows = decode(chunk + _STOP, height, width)
    doubtful = marked or chunk.endswith(_STOP)
    return rows[: 1 + np.flatnonzero(rows.any(axis=1)).max(initial=0)] if doubtful else rows


def _with_a_marked_row(chunk: bytes, width: int) -> bytes | None:
    """Group 4 with one more row in place of its end code. Only a whole stream reaches that row."""
    chunk = chunk.rstrip(b"\0")
    tail = "".join(f"{byte:08b}" for byte in chunk[-4:]).rstrip("0")
    if not tail.endswith(_END_OF_BLOCK):
        return None
    bits = tail.removesuffix(_END_OF_BLOCK) + _ONE_BLACK_PIXEL
    bits += "1" * (-len(bits) % 8)
    return chunk[:-4] + int(bits, 2).to_bytes(len(bits) // 8) + b"\xff" * (width // 8 + 1)
