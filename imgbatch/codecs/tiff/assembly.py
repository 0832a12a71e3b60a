"""A page's stored samples, put together from its strips or tiles so that none is left unwritten."""

import math
from itertools import product

import imagecodecs
import numpy as np
from tifffile import TiffPage

from imgbatch.codecs import limits
from imgbatch.codecs.failures import damaged, truncated, unsupported
from imgbatch.codecs.picture import Pixels
from imgbatch.codecs.tiff import decoders, tags
from imgbatch.codecs.tiff.file import decoding
from imgbatch.errors import SampleError

_DEFLATES_BEST_RATIO = 1032


def needs_libtiff(page: TiffPage, data: bytes) -> bool:
    """For what tifffile leaves alone: Lab, YCbCr outside a JPEG, and the JPEG of TIFF 6.0."""
    if page.compression == tags.OLD_JPEG:
        whole_streams = all(data.startswith(b"\xff\xd8", at) for at in page.dataoffsets)
        return page.samplesperpixel > 1 or not whole_streams
    if page.compression == tags.JPEG and page.photometric == tags.YCBCR:
        return page.shaped[0] > 1
    return page.photometric in (tags.YCBCR, tags.LAB)


def check_extent(page: TiffPage, data: bytes) -> None:
    """Every strip or tile must be listed, and lie inside the file."""
    offsets, sizes = page.dataoffsets, page.databytecounts
    if 0 in page.shaped or 0 in _segment_shape(page):
        raise damaged("TIFF", "its size, or that of its strips or tiles, is 0")
    expected = math.prod(map(len, _corners(page)))
    # libtiff finds an old JPEG's data by itself.
    listed = page.compression != tags.OLD_JPEG or not needs_libtiff(page, data)
    if listed and min(len(offsets), len(sizes)) < expected:
        raise damaged("TIFF", f"it does not list all {expected} of its strips or tiles")
    if _is_one_run(page, data):
        if not holds_planes(page, data, page.imagedepth):
            raise truncated("TIFF")
    elif any(offset + size > len(data) for offset, size in zip(offsets, sizes, strict=False)):
        raise truncated("TIFF")
    # A sparse file has its directory first. One that follows its pixels has lost its tables.
    table = page.tags.get(tags.TILE_OFFSETS) or page.tags.get(tags.STRIP_OFFSETS)
    late = page.index == 0 and page.offset > 256
    if table and late and not any(offsets) and not data[table.valueoffset :].strip(b"\0"):
        raise truncated("TIFF")


def check_limits(pages: list[TiffPage], file_bytes: int) -> None:
    """Sparse or shared segments let a few bytes stand for any amount of memory and work."""
    spare = 0
    for page in (page for page in pages if page.is_tiled):
        tile_bytes = math.prod(_segment_shape(page)) * np.dtype(page.dtype).itemsize
        spare += max(0, tile_bytes * math.prod(map(len, _corners(page))) - 4 * page.nbytes)
        too_large = tile_bytes > max(limits.MOST_SPARE_TILE_BYTES, 4 * page.nbytes)
        if too_large or spare > limits.MOST_SPARE_TILE_BYTES + _DEFLATES_BEST_RATIO * file_bytes:
            raise SampleError(
                f"has tiles of {page.tilewidth}x{page.tilelength} for a picture of "
                f"{page.imagewidth}x{page.imagelength}, over the limit of "
                f"{limits.MOST_SPARE_TILE_BYTES >> 20} MB outside the picture"
            )
    # Too many bands have a limit, and a message, of their own.
    total = sum(page.nbytes for page in pages if page.samplesperpixel <= limits.MOST_BANDS)
    if total > max(limits.SMALL_TIFF_BYTES, limits.MOST_TIFF_BYTES_A_BYTE * file_bytes):
        raise SampleError(
            f"has {total >> 20:,} MB of pixels but only {file_bytes:,} bytes, "
            f"over the limit of {limits.MOST_TIFF_BYTES_A_BYTE:,} to one"
        )


def holds_planes(page: TiffPage, data: bytes, planes: int) -> bool:
    """Whether that many planes lie one after another from the page's first byte."""
    if not _is_one_run(page, data):
        return False
    start = page.dataoffsets[0]
    end = start + planes * page.nbytes // page.imagedepth
    return start > 0 and end <= len(data) and not start < page.offset < end


def read_samples(page: TiffPage, data: bytes, pixels: Pixels, blank: float) -> None:
    """Fill (planes, height, width, samples). `blank` stands for what a sparse file leaves out."""
    with decoding():
        if needs_libtiff(page, data):
            _render(page, data, pixels)
        elif _is_one_run(page, data):
            _copy_run(page, data, pixels)
        elif decoders.decodes_in_place(page):
            decoders.decode_in_place(page, data, pixels)
        else:
            _assemble(page, data, pixels, blank)


def _segment_shape(page: TiffPage) -> tuple[int, int, int, int]:
    if page.is_tiled:
        return page.tiledepth, page.tilelength, page.tilewidth, page.shaped[-1]
    return 1, page.rowsperstrip, page.imagewidth, page.shaped[-1]


def _corners(page: TiffPage) -> list[range]:
    """Where segments start: by band, plane, row and column, which is the order they are listed."""
    steps = (1, *_segment_shape(page)[:3])
    return [range(0, side, step) for side, step in zip(page.shaped[:4], steps, strict=True)]


def _is_one_run(page: TiffPage, data: bytes) -> bool:
    plain = page.compression == page.predictor == page.fillorder == 1
    if not plain or page.is_tiled or needs_libtiff(page, data):
        return False
    return page.is_contiguous and any(page.dataoffsets[:1])


def _copy_run(page: TiffPage, data: bytes, pixels: Pixels) -> None:
    bands, _, height, width, samples = page.shaped
    planes = max(len(pixels), page.imagedepth)
    dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
    run = np.frombuffer(data, dtype, planes * height * width * bands * samples, page.dataoffsets[0])
    # A volume keeps each band's planes together, and a stack each plane's bands.
    volumes = run.reshape(-1, *page.shaped)
    for band in range(bands):
        stored = volumes[:, band].reshape(planes, height, width, samples)
        pixels[..., band : band + samples] = stored[: len(pixels)]


def _assemble(page: TiffPage, data: bytes, pixels: Pixels, blank: float) -> None:
    depth, rows, columns, samples = _segment_shape(page)
    decode = decoders.decoder_of(page)
    segments = zip(product(*_corners(page)), page.dataoffsets, page.databytecounts, strict=False)
    for (band, z, y, x), offset, size in segments:
        area = pixels[z : z + depth, y : y + rows, x : x + columns, band : band + samples]
        if z >= len(pixels):
            continue
        if not (offset or size):
            area[...] = blank
            continue
        planes, height, width, _ = area.shape
        # Writers may leave out the rows of a tile that lie below the picture.
        shape = (depth, rows if depth > 1 else height, columns, samples)
        if not (offset and size):
            raise decoders.incomplete()
        segment = decode(page, data[offset : offset + size], shape)[:planes, :height, :width]
        if segment.shape != area.shape or not np.can_cast(segment.dtype, area.dtype):
            raise decoders.incomplete()
        area[...] = segment


def _render(page: TiffPage, data: bytes, pixels: Pixels) -> None:
    """Through libtiff's RGBA interface, which passes over a bad strip and turns the picture."""
    _, height, width, samples = pixels.shape
    subsampled_planes = page.shaped[0] > 1 and page.is_subsampled
    if samples not in (1, 3) or page.imagedepth > 1 or subsampled_planes:
        raise unsupported("a TIFF with YCbCr or Lab samples in a rare arrangement")
    if page.compression not in (tags.OLD_JPEG, tags.JPEG):
        across, down = page.subsampling or ((2, 2) if page.is_subsampled else (1, 1))
        _, rows, columns, _ = _segment_shape(page)
        segments = zip(
            product(*_corners(page)), page.dataoffsets, page.databytecounts, strict=False
        )
        for (_, _, y, _), offset, size in segments:
            blocks = -(-min(rows, height - y) // down) * -(-columns // across)
            needed = blocks * (across * down + page.shaped[-1] - 1)
            decoders.decompressed(page, data[offset : offset + size], needed)
    if (tag := page.tags.get(tags.ORIENTATION)) and tag.value != 1:
        upright = (1).to_bytes(tag.valuebytecount, "little" if data[0] == ord("I") else "big")
        data = data[: tag.valueoffset] + upright + data[tag.valueoffset + len(upright) :]
    rendered = np.zeros((height, width, 4), np.uint8)
    imagecodecs.tiff_decode(data, page.index, asrgb=True, out=rendered)
    pixels[0] = rendered[..., :samples]
