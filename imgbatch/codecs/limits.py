"""What a file may declare. docs/formats.md states these; `--max-pixels` bounds the size."""

from imgbatch.codecs.picture import Header
from imgbatch.errors import SampleError

MOST_BANDS = 4096  # hyperspectral cameras have some hundreds
MOST_FRAMES = 65_535  # frames or pages
MOST_SCANS = 100  # of a JPEG; encoders write about ten
MOST_PARTS = 500_000  # chunks, blocks or boxes; 4 GB of PNG in libpng's usual chunks

# Small pictures may be packed as tightly as they like; larger ones are held to these ratios.
_MOST_PIXELS_A_BYTE = 65_536  # a blank PNG has 8,256, and a blank GIF 2,730
_SMALL_PIXELS = 8192 * 8192
MOST_JPEG_PIXELS_A_BYTE = 512  # with Huffman codes, every block of 64 takes at least one bit
SMALL_ARITHMETIC_JPEG_PIXELS = 50_000_000
MOST_TIFF_BYTES_A_BYTE = 65_536  # an empty sparse file in GDAL's usual tiles has half of that
SMALL_TIFF_BYTES = 1 << 26
MOST_SPARE_TILE_BYTES = 1 << 28  # tiles may reach past the picture, but are decoded whole
# Their readers know how much data a picture needs: a sparse TIFF needs none.
_BOUNDED_BY_READER = ("jpeg", "tiff")


def check_header(header: Header, file_bytes: int) -> None:
    if header.frames > MOST_FRAMES:
        raise too_many("frames", MOST_FRAMES)
    if header.mode.channels > MOST_BANDS:
        raise too_many("bands", MOST_BANDS)
    pixels = header.size.pixels * header.frames
    inflated = pixels > _SMALL_PIXELS and pixels > _MOST_PIXELS_A_BYTE * file_bytes
    if inflated and header.format not in _BOUNDED_BY_READER:
        frames = f" in {header.frames} frames" if header.frames > 1 else ""
        raise SampleError(
            f"is {header.size}{frames} but only {file_bytes:,} bytes, "
            f"over the limit of {_MOST_PIXELS_A_BYTE:,} pixels a byte"
        )


def too_many(things: str, most: int) -> SampleError:
    return SampleError(f"has more {things} than the limit of {most:,}")
