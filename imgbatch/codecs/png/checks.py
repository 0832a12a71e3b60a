"""Prove that a PNG will load elsewhere, without making its pixels."""

import re
from collections.abc import Iterator

import imagecodecs
import numpy as np

from imgbatch.codecs.png.chunks import FCTL, FRAME_COUNT, IHDR, PALETTE_TYPE, SEQUENCE_BYTES, Chunk
from imgbatch.plan.geometry import Size

_ORDER = re.compile(
    rb"(?:sBIT|pHYs|PLTE|tRNS)*(?:IDAT)++"
    rb"|(?:sBIT|pHYs|PLTE|tRNS|acTL|fcTL)*(?:IDAT)++(?:fcTL(?:fdAT)++)*+"
)
_CHANNELS = {0: 1, 2: 3, PALETTE_TYPE: 3, 4: 2, 6: 4}  # by colour type, as sBIT counts them
# The left, top, and steps across and down, of each pass of an interlaced picture.
_ADAM7 = (
    (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4),
    (1, 0, 2, 2), (0, 1, 1, 2),
)  # fmt: skip
_LAST_FILTER = 4


def follows_the_standard(header: Chunk, chunks: list[Chunk]) -> bool:
    """Whether the chunks that decoding needs have their due order, sizes and numbers."""
    kinds = [chunk.kind for chunk in chunks]
    before = {chunk.kind: chunk for chunk in chunks[: kinds.index(b"IDAT")]}
    if len(before) < kinds.index(b"IDAT") or not _ORDER.fullmatch(b"".join(kinds)):
        return False
    _, _, bits, color_type, *_ = IHDR.unpack(header.body)
    indexed = color_type == PALETTE_TYPE
    colors = len(before[b"PLTE"].body) // 3 if b"PLTE" in before else 0
    sizes = {
        b"sBIT": [_CHANNELS[color_type]],
        b"pHYs": [9],
        b"PLTE": range(3, (3 << bits if indexed else 768) + 1, 3) if color_type & 2 else [],
        b"tRNS": range(1, colors + 1) if indexed else {0: [2], 2: [6]}.get(color_type, []),
        b"acTL": [8],
        b"fcTL": [FCTL.size],
    }
    if not all(len(chunk.body) in sizes[kind] and chunk.intact for kind, chunk in before.items()):
        return False
    if colors and b"tRNS" in kinds[: kinds.index(b"PLTE")]:
        return False
    if b"acTL" not in before:
        return b"fcTL" not in kinds
    numbered = [chunk for chunk in chunks if chunk.kind in (b"fcTL", b"fdAT")]
    numbers = [int.from_bytes(chunk.body[:SEQUENCE_BYTES]) for chunk in numbered]
    return (
        0 < kinds.count(b"fcTL") == int.from_bytes(before[b"acTL"].body[FRAME_COUNT])
        and numbers == list(range(len(numbers)))
        and all(len(chunk.body) >= SEQUENCE_BYTES for chunk in chunks if chunk.kind == b"fdAT")
    )


def has_every_row(stream: bytes, size: Size, pixel_bits: int, interlaced: bool) -> bool:
    """Whether it inflates to just the rows, each with a known filter. Undoing those cannot fail."""
    passes = [(1 + -(-width * pixel_bits // 8), rows) for width, rows in _passes(size, interlaced)]
    rest = np.empty(sum(row_bytes * rows for row_bytes, rows in passes), np.uint8)
    try:
        # zlib-ng is Pillow's. Quicker inflaters let pass some streams that it refuses.
        if len(imagecodecs.zlibng_decode(stream, out=rest.data)) < len(rest):
            return False
    except imagecodecs.ZlibngError:
        return False
    for row_bytes, rows in passes:
        if rest[: row_bytes * rows : row_bytes].max() > _LAST_FILTER:
            return False
        rest = rest[row_bytes * rows :]
    return True


def _passes(size: Size, interlaced: bool) -> Iterator[tuple[int, int]]:
    for left, top, across, down in _ADAM7 if interlaced else [(0, 0, 1, 1)]:
        width, height = len(range(left, size.width, across)), len(range(top, size.height, down))
        if width and height:
            yield width, height
