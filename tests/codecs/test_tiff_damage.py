"""A TIFF is read whole or fails by name, quickly, and never shows what was in memory before."""

import logging
import random
import struct
import subprocess
import sys
import time
import tracemalloc
import zlib
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest

from imgbatch.codecs.picture import ReadOptions
from imgbatch.codecs.tiff.reading import TiffReader
from imgbatch.errors import SampleError
from tests.codecs.files import as_pillow, assert_same, decoded, noise, opened, photo, saved
from tests.codecs.tiffs import ON_THE_MAP, by_gdal, by_hand, by_tifffile, segments_of

DEFLATE = {259: [8]}
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32}
GREY = photo()[..., :1]
FAX = as_pillow(GREY).convert("1")
FILES = {
    "plain": by_gdal(photo(), blockysize=16),
    "deflate": by_gdal(photo(), compress="deflate", blockysize=24, predictor=2),
    "deflate tiles": by_gdal(photo(), compress="deflate", interleave="band", **TILES, **ON_THE_MAP),
    "lzw": saved(photo(), "tiff", compression="tiff_lzw", strip_size=4000),
    "lzw planes": by_gdal(photo(), compress="lzw", interleave="band"),
    "packbits": saved(photo(), "tiff", compression="packbits"),
    "zstd": by_gdal(photo(), compress="zstd"),
    "jpeg": saved(photo(), "tiff", compression="jpeg"),
    "grey jpeg": saved(GREY, "tiff", compression="jpeg"),
    "ycbcr": saved(as_pillow(photo()).convert("YCbCr"), "tiff", compression="tiff_adobe_deflate"),
    "group 3": saved(FAX, "tiff", compression="group3"),
    "group 4": saved(FAX, "tiff", compression="group4"),
    "stack": by_tifffile(photo().reshape(6, 40, 64), imagej=True),
    "ome": by_tifffile(photo().reshape(6, 40, 64), ome=True, compression="zlib"),
}


def decoded_over(data, byte):
    def allocate(buffer):
        return np.full(buffer.nbytes, byte, np.uint8).view(buffer.dtype).reshape(buffer.shape)

    return opened(data).decode(allocate).pixels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FILES)
def test_nothing_shows_of_what_the_buffer_held(kind, capfd, caplog):
    rng, whole = random.Random(kind), FILES[kind]
    assert_same(decoded_over(whole, 0), decoded_over(whole, 0xA5))
    for _ in range(150):
        data = bytearray(whole)
        # The directory is at one end or the other.
        position = rng.choice(
            [rng.randrange(8, 200), -rng.randrange(1, 200), rng.randrange(8, 900)]
        )
        data[position] = rng.choice([0, 1, 255, data[position] ^ 1, rng.randrange(256)])
        with suppress(SampleError):
            header = opened(bytes(data)).header
            if header.size.pixels * header.frames * header.mode.channels < 1_000_000:
                assert_same(decoded_over(bytes(data), 0), decoded_over(bytes(data), 0xA5))
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


@pytest.mark.parametrize("rows_per_strip", [20, 40], ids=["last of two", "only one"])
@pytest.mark.parametrize(
    ("code", "compress"),
    [
        (1, bytes),
        (5, imagecodecs.lzw_encode),
        (8, zlib.compress),
        (32773, imagecodecs.packbits_encode),
        (50000, imagecodecs.zstd_encode),
    ],
)
def test_a_padded_strip_is_read_whole(code, compress, rows_per_strip):
    padded = noise(1, height=40)
    strips = [bytes(compress(strip.tobytes())) for strip in np.split(padded, 40 // rows_per_strip)]
    data = by_hand(strips, 37, 29, {259: [code], 278: [rows_per_strip]})
    assert_same(decoded_over(data, 0xA5)[0], padded[:29])


@pytest.mark.parametrize("kind", ["deflate", "deflate tiles", "ycbcr", "ome"])
@pytest.mark.parametrize("segment", [0, -1])
def test_a_bad_checksum_fails(kind, segment):
    data = bytearray(FILES[kind])
    data[segments_of(FILES[kind])[segment].stop - 1] ^= 1
    with pytest.raises(SampleError, match="damaged TIFF"):
        decoded(bytes(data))


def test_a_bad_checksum_fails_in_a_padded_strip():
    strip = bytearray(zlib.compress(noise(1, height=40).tobytes(), 0))
    strip[100] ^= 1
    with pytest.raises(SampleError, match="damaged TIFF"):
        decoded(by_hand([bytes(strip)], 37, 29, DEFLATE))


@pytest.mark.parametrize("kind", sorted(FILES.keys() - {"plain", "stack"}))
def test_a_strip_that_ends_in_zeros_fails(kind):
    data, last = bytearray(FILES[kind]), segments_of(FILES[kind])[-1]
    half = (last.stop - last.start) // 2
    data[last.stop - half : last.stop] = bytes(half)
    with pytest.raises(SampleError, match="damaged TIFF"):
        decoded(bytes(data))


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_fails_or_has_lost_nothing(kind):
    whole = decoded(data := FILES[kind]).pixels
    for cut in (*range(8, len(data), len(data) // 30), *range(len(data) - 150, len(data), 3)):
        with suppress(SampleError):
            assert_same(decoded(data[:cut]).pixels, whole)


STRIP = zlib.compress(bytes(100))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (by_hand([STRIP], 10, 20, DEFLATE | {278: [10]}), "does not list all 2"),
        (by_hand([STRIP], 10, 10, {259: [6], 273: [], 277: [1]}), "does not list all 1"),
        (by_hand([bytes(100)], 5, 10).replace(b"\x16\1\4\0", b"\0\1\4\0"), "256 has two values"),
        (by_hand([STRIP], 10, 11, DEFLATE), "does not hold all its pixels"),
        (by_hand([STRIP, b""], 10, 20, DEFLATE | {278: [10]}), "damaged"),
        (by_hand([bytes(90)], 10, 10), "truncated"),
        (by_hand([bytes(100)], 10, 10, following=5000), "truncated"),
        (by_hand([STRIP], 10, 10, DEFLATE | {317: [2]})[:-16] + bytes(16), "truncated"),
        (by_hand([STRIP], 10, 10, DEFLATE).replace(b"\3\1\4\0", b"\3\1\x63\0"), "tag 259"),
        (by_hand([STRIP], 10, 10, {256: [10, 10]}), "not a whole number"),
        (by_hand([STRIP], 10, 10, {259: [32809]}), "THUNDERSCAN compression, which imgbatch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_tifffile_would_step_over_fails(data, message):
    with pytest.raises(SampleError, match=message):
        decoded(data)


def pages(count, last_leads_to=0):
    """Directories of 78 bytes, from byte 10 on, that share one pixel."""
    first = by_hand([b"\0\0"], 1, 1, {278: []})
    links = [*range(88, 10 + 78 * count, 78), last_leads_to]
    return first[:10] + b"".join(first[10:-4] + struct.pack("<I", link) for link in links)


def shared_values():
    entry = struct.pack("<HHII", 270, 2, 500_000, 8)
    return (
        b"II*\0"
        + struct.pack("<I", 500_008)
        + b"a" * 500_000
        + b"\xa0\x0f"
        + entry * 4000
        + bytes(4)
    )


def huge_jpeg():
    jpeg = saved(GREY, "jpeg")
    frame = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:frame] + struct.pack(">HH", 60000, 60000) + jpeg[frame + 4 :]


def tiled(width, height, across, down, count=1):
    tiles = {322: [across], 323: [down], 324: [8] * count, 325: [len(STRIP)] * count}
    return by_hand([STRIP], width, height, DEFLATE | {273: [], 278: [], 279: []} | tiles)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (tiled(16, 16, 65536, 65536), "tiles of 65536x65536"),
        (tiled(1, 1600, 1 << 23, 16, 100), "tiles of 8388608x16"),
        (by_hand([STRIP], 2**31, 2**31, DEFLATE | {278: [1]}), "does not list all"),
        (by_hand([b""], 22000, 22000, {273: [0]}), "MB of pixels but only"),
        (pages(1, 10), "loop"),
        (pages(300, 10 + 78 * 200), "loop"),
        (pages(70_000), "more pages than the limit of 65,535"),
        (shared_values(), "repeat the same bytes"),
        (by_hand([huge_jpeg()], 80, 64, {259: [7]}), "damaged"),
        (by_hand([b"\xff\xd8" + b"\xff\xda" * 20_000], 80, 64, {259: [7]}), "more scans"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_claims_fail_at_once(data, message):
    tracemalloc.start()
    start = time.process_time()
    try:
        with pytest.raises(SampleError, match=message):
            decoded(data)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert time.process_time() - start < 2


def test_a_count_of_bands_is_known_from_the_header():
    data = by_hand([STRIP], 300, 300, DEFLATE | {277: [60000]})
    assert TiffReader(data, ReadOptions()).header.mode.channels == 60000


def test_tifffile_is_loaded_by_the_first_tiff_and_its_log_is_left_to_the_program(caplog):
    code = "import sys, imgbatch.engine.engine; sys.exit('tifffile' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    decoded(FILES["plain"])
    logging.getLogger("tifffile").warning("theirs")
    assert caplog.messages == ["theirs"]
