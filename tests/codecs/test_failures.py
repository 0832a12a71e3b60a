"""Whatever is wrong with a file is a SampleError, and nothing else is ever raised or printed."""

import os
import random
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from imgbatch.codecs.formats import FORMATS, check_writable, format_of_name
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode
from tests.codecs.files import (
    SRGB,
    as_pillow,
    decoded,
    encoded,
    exif_with,
    noise,
    opened,
    photo,
    picture_of,
    png_chunk,
    saved,
    saved_array,
)

MUTATIONS = int(os.environ.get("IMGBATCH_MUTATIONS", "150"))

SMALL = as_pillow(photo(24, 16))
TAGS = {"exif": exif_with(6), "xmp": b"<x/>", "icc_profile": SRGB[:132]}
FRAMES = {"save_all": True, "append_images": [as_pillow(photo(24, 16, seed=1))]}
FILES = {
    "jpeg": saved(SMALL, "jpeg", **TAGS),
    "progressive jpeg": saved(SMALL, "jpeg", progressive=True, restart_marker_blocks=1),
    "png": saved(SMALL.convert("LA"), "png", **TAGS),
    "palette png": saved(SMALL.quantize(4), "png", transparency=1),
    "apng": saved(SMALL.resize((24, 16)).quantize(2), "png", **FRAMES),
    "webp": saved(SMALL, "webp", **TAGS),
    "animated webp": saved(SMALL, "webp", **FRAMES),
    "gif": saved(SMALL.quantize(4), "gif", comment="hello", loop=0, duration=50, **FRAMES),
    "tiff": saved(SMALL.resize((4, 4)), "tiff", **TAGS),
    "paged tiff": saved(SMALL.convert("1"), "tiff", compression="tiff_lzw", **FRAMES),
    "tiff of jpeg": saved(SMALL.convert("CMYK"), "tiff", compression="jpeg"),
    "bmp": saved(SMALL.quantize(4).resize((8, 4)), "bmp"),
    "avif": saved(SMALL, "avif", **TAGS),
    "animated avif": saved(SMALL, "avif", **FRAMES),
    "heif": saved(SMALL, "heif", **TAGS),
    "npy": saved_array(noise(height=5, width=2)),
}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"Access denied\n", "is text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (saved(SMALL, "eps"), "PostScript"),
        (saved(SMALL, "ppm"), "Netpbm"),
        (b"\x89PN", "truncated"),
        (bytes(100), "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_cause_has_its_own_words(data, message):
    with pytest.raises(SampleError, match=message):
        opened(data)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_fails_or_has_lost_nothing(kind, capfd):
    data = FILES[kind]
    whole = decoded(data).pixels
    for cut in range(20, len(data), len(data) // 40):
        with suppress(SampleError):
            pixels = decoded(data[:cut]).pixels
            np.testing.assert_array_equal(pixels, whole)
    with pytest.raises(SampleError, match="truncated"):
        decoded(data[: len(data) * 7 // 8 - 4])
    assert capfd.readouterr() == ("", "")


def with_png_checksums(data):
    """Or no mutation would get past them."""
    position = 8
    while (end := position + 8 + int.from_bytes(data[position : position + 4])) + 4 <= len(data):
        data[end : end + 4] = zlib.crc32(data[position + 4 : end]).to_bytes(4)
        position = end + 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FILES)
def test_mutated_files_decode_as_their_header_says_or_fail(kind, capfd, caplog):
    rng = random.Random(kind)
    for _ in range(MUTATIONS):
        data = bytearray(FILES[kind])
        for _ in range(rng.randint(1, 3)):
            position = rng.randrange(len(data))
            value = rng.choice([0, 1, 2, 255, rng.randrange(256), data[position] ^ 1])
            data[position : position + rng.choice([1] * 8 + [0, 5])] = bytes((value,))
        if "png" in kind:
            with_png_checksums(data)
        with suppress(SampleError):
            reader = opened(bytes(data), keep_metadata=True)
            header = reader.header
            if header.size.pixels * header.frames * header.mode.channels > 1_000_000:
                continue
            with suppress(SampleError):
                reader.copy()
            picture = reader.decode()
            assert (picture.size, len(picture.pixels)) == (header.size, header.frames)
            assert picture.pixels.shape[3] == picture.mode.channels
            assert picture.pixels.dtype == picture.mode.dtype == header.mode.dtype
            for format_name in ("tiff", "png"):
                encoded(picture, format_name)
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


def huge_files():
    jpeg, png, gif, bmp = (FILES[kind] for kind in ("progressive jpeg", "png", "gif", "bmp"))
    frame = jpeg.index(b"\xff\xc2") + 5
    yield jpeg[:frame] + struct.pack(">HH", 60000, 60000) + jpeg[frame + 4 :]
    yield png[:8] + png_chunk(b"IHDR", struct.pack(">II", 60000, 60000) + png[24:29]) + png[33:]
    yield gif[:6] + struct.pack("<HH", 60000, 60000) + gif[10:]
    yield bmp[:18] + struct.pack("<ii", 60000, 60000) + bmp[26:]


@pytest.mark.parametrize("data", list(huge_files()), ids=["jpeg", "png", "gif", "bmp"])
def test_a_huge_claim_is_reported_from_the_header(data):
    limit = Image.MAX_IMAGE_PIXELS
    assert opened(data).header.size == Size(60000, 60000)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(
    ("format_name", "size", "mode", "message"),
    [
        ("webp", Size(16384, 1), Mode("rgb", 3), "16383"),
        ("jpeg", Size(1, 65501), Mode("rgb", 3), "65500"),
        ("png", Size(1, 1), Mode("gray", 1, "float32"), "--format tiff"),
        ("jpeg", Size(1, 1), Mode("gray", 1, "int16"), "--dtype"),
        ("png", Size(1, 1), Mode("bands", 5), "5 channels"),
        ("tiff", Size(1, 1, 2), Mode("bands", 1), "volume"),
        ("heif", Size(1, 1), Mode("rgb", 3), "cannot be written"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(format_name, size, mode, message):
    with pytest.raises(SampleError, match=message):
        check_writable(format_name, size, mode)


@pytest.mark.parametrize("format_name", ["jpeg", "webp", "gif", "avif"])
def test_the_longest_side_can_be_written(format_name):
    side = FORMATS[format_name].max_side
    data = encoded(picture_of(np.zeros((2, side, 3), np.uint8)), format_name).data
    assert decoded(data).size == Size(side, 2)


@pytest.mark.parametrize("format_name", [name for name in FORMATS if FORMATS[name].writable])
def test_bytes_depend_on_the_pixels_alone(format_name):
    array = photo(90, 70) // 2 + noise(height=70, width=90) // 16
    first = encoded(picture_of(array), format_name)
    encoded(picture_of(noise()), format_name)
    shifted = np.empty(array.size + 3, np.uint8)[3:].reshape(array.shape)
    shifted[...] = array
    assert encoded(picture_of(shifted), format_name) == first


def test_format_of_name():
    names = ["a.b/C.JPEG", "x.tif", "x.HEIC", "jpg", "a.png/b", "x.txt", ""]
    found = [known and known.name for known in map(format_of_name, names)]
    assert found == ["jpeg", "tiff", "heif", None, None, None, None]
