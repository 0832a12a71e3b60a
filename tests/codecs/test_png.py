import struct
import zlib
from contextlib import nullcontext

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageDraw

from imgbatch.codecs import convert
from imgbatch.errors import SampleError
from tests.codecs.files import (
    SRGB,
    as_pillow,
    assert_same,
    by_pillow,
    by_vips,
    decoded,
    encoded,
    noise,
    opened,
    photo,
    picture_of,
    png_chunk,
    saved,
    saved_by_vips,
    with_png_chunk,
)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
class TestDirectColor:
    @pytest.mark.parametrize("interlace", [0, 1])
    def test_reads(self, channels, dtype, interlace):
        array = noise(channels, dtype)
        data = saved_by_vips(array, f".png[interlace={interlace},filter=all]")
        assert_same(decoded(data).pixels[0], array)
        opened(data).verify()

    @pytest.mark.parametrize("size", [(1, 1), (37, 29)], ids=str)
    def test_writes(self, channels, dtype, size):
        array = noise(channels, dtype, width=size[0], height=size[1])
        assert_same(by_vips(encoded(picture_of(array), "png").data), array)


@pytest.mark.parametrize("method", range(5))
@pytest.mark.parametrize("flat", [False, True])
def test_every_filter_is_undone_by_libpng(monkeypatch, method, flat):
    monkeypatch.setattr("imgbatch.codecs.png.writing._choose_filter", lambda *_: (method, flat))
    monkeypatch.setattr("imgbatch.codecs.arithmetic._STRIP_BYTES", 1000)
    array = noise() // np.array([1, 32, 128], np.uint8)  # few levels make ties for Paeth
    assert_same(by_vips(encoded(picture_of(array), "png").data), array)


@pytest.mark.parametrize("interlace", [0, 1])
@pytest.mark.parametrize("bits", [1, 2, 4])
def test_packed_grey_keeps_its_values_and_depth(bits, interlace):
    data = saved_by_vips(noise(1), f".png[bitdepth={bits},interlace={interlace}]")
    picture = decoded(data)
    assert_same(convert.expand(picture).pixels[0], by_vips(data))
    opened(data).verify()
    written = encoded(picture, "png").data
    assert written[24:26] == bytes((bits, 0))
    assert_same(by_vips(written), by_vips(data))


def test_packed_grey_widens_once_filtered():
    picture = picture_of(noise(1), bits=2)
    assert_same(by_vips(encoded(picture, "png").data), picture.pixels[0])


@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (3, "uint8"), (3, "uint16")])
def test_colour_key_becomes_alpha(channels, dtype):
    array = noise(channels, dtype) % 2 + 7
    key = struct.pack(f">{channels}H", *array[0, 0])
    data = with_png_chunk(saved_by_vips(array, ".png"), b"tRNS", key)
    assert_same(decoded(data).pixels[0], by_vips(data))


def test_huge_text_and_profile_chunks_pass():
    profile = SRGB + bytes(5_000_000)
    data = saved(photo(), "png", icc_profile=profile)
    data = with_png_chunk(data, b"zTXt", b"Comment\0\0" + zlib.compress(b"x" * 5_000_000))
    picture = decoded(data, keep_metadata=True)
    assert_same(picture.pixels[0], photo())
    assert picture.metadata.profile == profile
    assert len(picture.metadata.comments[0][1]) == 5_000_000


def test_gamma_and_chromaticities_are_kept():
    gamma = png_chunk(b"gAMA", struct.pack(">I", 100_000))
    data = with_png_chunk(saved(photo(), "png"), b"gAMA", gamma[8:-4])
    assert gamma in encoded(decoded(data), "png").data
    assert gamma in opened(data).copy()


def test_missing_end_chunk_passes():
    data = saved(photo(), "png")[:-12]
    assert_same(decoded(data).pixels[0], photo())
    assert_same(by_vips(opened(data).copy()), photo())


@pytest.mark.parametrize("mode", ["RGB", "1"])
def test_flipped_bit_fails(mode):
    data = bytearray(saved(as_pillow(noise()).convert(mode), "png"))
    data[-30] ^= 1
    for use in (opened(bytes(data)).decode, opened(bytes(data)).copy):
        with pytest.raises(SampleError, match="damaged"):
            use()


def test_cut_between_chunks_and_closed_again_fails():
    data = pyvips.Image.new_from_array(noise(height=100, width=100)).write_to_buffer(".png")
    cut = data[: data.rindex(b"IDAT") - 4] + png_chunk(b"IEND")
    for use in (opened(cut).decode, opened(cut).verify):
        with pytest.raises(SampleError):
            use()


@pytest.mark.parametrize("channels", [3, 4])
def test_apples_png_is_read_and_written_as_an_ordinary_one(channels):
    image = as_pillow(noise(channels))
    stored = np.array(image.convert("RGBa") if channels == 4 else image)
    rows = b"".join(b"\0" + row.tobytes() for row in stored[..., [2, 1, 0, 3][:channels]])
    plain = saved(image, "png")
    idat = png_chunk(b"IDAT", zlib.compress(rows, wbits=-15))
    data = plain[:8] + png_chunk(b"CgBI", b"\x50\0\x20\6") + plain[8:33] + idat + plain[-12:]
    expected = image.convert("RGBa").convert("RGBA") if channels == 4 else image
    assert_same(decoded(data).pixels[0], expected)
    assert opened(data).copy() is None


@pytest.mark.parametrize(
    ("spoil", "loads"),
    [
        (lambda rows: zlib.compress(rows + bytes(99)), True),
        (lambda rows: zlib.compress(rows)[:-4], True),
        (lambda rows: zlib.compress(rows)[:-4] + bytes(4), False),
        (lambda rows: zlib.compress(rows[:-1]), False),
        (lambda rows: zlib.compress(b"\5" + rows[1:]), False),
        (lambda rows: b"", False),
    ],
    ids=["runs on", "no end", "wrong sum", "short", "unknown filter", "empty"],
)
def test_verify_agrees_with_pillow(spoil, loads):
    plain = saved(photo(), "png")
    rows = b"".join(b"\0" + row.tobytes() for row in photo())
    data = plain[:33] + png_chunk(b"IDAT", spoil(rows)) + plain[-12:]
    for load, error in ((by_pillow(data).load, OSError), (opened(data).verify, SampleError)):
        with nullcontext() if loads else pytest.raises(error):
            load()


def test_a_damaged_density_is_left_out():
    data = bytearray(saved(photo(), "png", dpi=(300, 300)))
    data[data.index(b"pHYs") + 5] ^= 1
    assert opened(bytes(data)).copy() is None
    assert_same(decoded(bytes(data)).pixels[0], photo())


def drawing(mode):
    image = Image.new(mode, (400, 300))
    for index, (x, y) in enumerate(np.random.default_rng(0).integers(0, 280, (25, 2)).tolist()):
        ImageDraw.Draw(image).ellipse((x, y, x + 90, y + 40), fill=9 * index)
    return np.atleast_3d(np.array(image))


@pytest.mark.parametrize(
    "array",
    [drawing("L"), drawing("RGB"), photo(384, 256) // 2 + noise(height=256, width=384) // 16],
    ids=["mask", "drawing", "photo"],
)
def test_files_are_about_as_small_as_pillows(array):
    data = encoded(picture_of(array), "png").data
    assert len(data) < 1.1 * len(saved(array, "png"))
    np.testing.assert_array_equal(np.atleast_3d(np.asarray(by_pillow(data))), array)
