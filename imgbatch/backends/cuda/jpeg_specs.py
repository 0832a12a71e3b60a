"""Describe JPEGs to the decoding kernels. The struct and the sizes mirror `kernels/jpeg.cuh`."""

import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from imgbatch.backends.base import CompressedJpeg
from imgbatch.backends.cuda.specs import THREADS, TILE_ITEMS, count_tiles
from imgbatch.backends.cuda.tables import aligned

_SPEC = struct.Struct("8Q5i4ii6i3i4i0Q")
_PIECE_BYTES, _PIXELS_PER_ITEM = 128, 4
_SIZEOF_CODEBOOK, _SIZEOF_PIECE, _SIZEOF_TILE, _SIZEOF_BLOCK_START = 14976, 72, 48, 16
_BLOCK_SAMPLES = 64


class Tiles(NamedTuple):
    """How many a file takes, in kernels that share it out by each of these."""

    pieces: int
    blocks: int
    pixels: int


# In the order of their launches, each with its count of tiles.
KERNELS = {
    "prepare_scans": attrgetter("pieces"),
    "guess_pieces": attrgetter("pieces"),
    "join_pieces": attrgetter("pieces"),
    "index_blocks": attrgetter("pieces"),
    "decode_blocks": attrgetter("blocks"),
    "convert_colors": attrgetter("pixels"),
}


class JpegSpec:
    """What decoding one file takes: tiles, and arrays, of which the first gets the picture."""

    def __init__(self, jpeg: CompressedJpeg) -> None:
        self.jpeg = jpeg
        data, scan, buffer, _ = jpeg
        assert scan
        luma_across, luma_down, chroma_across, chroma_down = scan.sampling
        self._across = count_tiles(buffer.width, 8 * luma_across)
        self._down = count_tiles(buffer.height, 8 * luma_down)
        unit_blocks = luma_across * luma_down + 2 * chroma_across * chroma_down
        blocks = self._across * self._down * unit_blocks
        items = count_tiles(buffer.width * buffer.height, _PIXELS_PER_ITEM)
        piece_tiles = count_tiles(len(data) - scan.start, THREADS * _PIECE_BYTES)
        self.tiles = Tiles(
            piece_tiles, count_tiles(blocks, THREADS), count_tiles(items, TILE_ITEMS)
        )
        # In the struct's order. Each is a multiple of 16.
        self.array_sizes = (
            aligned(items * _PIXELS_PER_ITEM * buffer.channels),
            _SIZEOF_CODEBOOK,
            piece_tiles * THREADS * _SIZEOF_PIECE,
            piece_tiles * _SIZEOF_TILE,
            blocks * _SIZEOF_BLOCK_START,
            blocks * _BLOCK_SAMPLES,
        )

    def pack(self, file_at: int, verdict_at: int, arrays_at: Sequence[int]) -> bytes:
        data, scan, buffer, _ = self.jpeg
        assert scan
        last_marker = len(data) - 2
        return _SPEC.pack(
            file_at, verdict_at, *arrays_at,
            buffer.width, buffer.height, buffer.channels, self._across, self._down,
            *scan.sampling, scan.restart_units or self._across * self._down,
            *scan.huffman, *scan.quantisation, scan.start, last_marker, last_marker, False,
        )  # fmt: skip
