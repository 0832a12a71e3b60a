"""A label mask's indices, palette and bit depth survive."""

import cv2
import numpy as np
import pytest
from PIL import Image

from imgbatch.errors import SampleError
from tests.codecs.files import (
    as_pillow,
    assert_same,
    by_pillow,
    by_vips,
    decoded,
    encoded,
    noise,
    picture_of,
    saved,
)


def mask(count):
    image = as_pillow(noise(1) % np.uint8(count) if count < 256 else noise(1))
    image.putpalette(noise(height=1, width=count, seed=1).tobytes())
    return image


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("format_name", ["png", "tiff", "bmp"])
def test_palette_survives(format_name, bits):
    source = mask(2**bits)
    written = encoded(decoded(saved(source, "png")), format_name, lossless=True)
    again = decoded(written.data)
    assert written.notes == ()
    assert again.bits == (4 if (format_name, bits) == ("bmp", 2) else bits)
    assert_same(again.pixels[0], source)
    assert [level for color in again.palette for level in color[:3]] == source.getpalette()
    np.testing.assert_array_equal(by_pillow(written.data), source)
    assert by_pillow(written.data).getpalette() == source.getpalette()


@pytest.mark.parametrize("format_name", ["png", "tiff", "bmp"])
def test_bilevel_survives(format_name):
    source = as_pillow(noise(1)).convert("1")
    picture = decoded(saved(source, format_name))
    assert picture.mode.color == "bilevel"
    assert_same(picture.pixels[0], np.asarray(source.convert("L")) // 255)
    written = by_pillow(encoded(picture, format_name).data)
    assert (written.mode, written.tobytes()) == ("1", source.tobytes())


@pytest.mark.parametrize("source", [mask(3), Image.new("1", (9, 9))], ids=["palette", "bilevel"])
@pytest.mark.parametrize("format_name", ["png", "tiff", "bmp"])
def test_a_fill_past_the_palette_survives(format_name, source):
    picture = decoded(saved(source, "png"))
    picture.pixels[0, 0] = 255
    assert_same(picture.pixels[0], by_pillow(encoded(picture, format_name).data))


def test_palette_transparency_survives_in_png_and_is_expanded_elsewhere():
    data = saved(mask(4), "png", transparency=b"\0\x80")
    again = by_pillow(encoded(decoded(data), "png").data)
    assert again.mode == "P"
    assert_same(by_vips(data), again.convert("RGBA"))
    for format_name in ("tiff", "bmp"):
        written = encoded(decoded(data), format_name)
        assert_same(by_vips(data), by_pillow(written.data))
        assert written.notes == ("palette expanded",)


@pytest.mark.parametrize(("levels", "bits"), [((0, 255), 8), ((0, 1, 2), 4), ((0, 1), 1)])
def test_bmp_with_a_short_grey_palette(levels, bits):
    source = mask(len(levels))
    source.putpalette([level for level in levels for _ in range(3)])
    data = encoded(
        decoded(saved(source, "png", bits=bits))._replace(
            palette=tuple((level, level, level, 255) for level in levels)
        ),
        "bmp",
    ).data
    picture = decoded(data)
    assert_same(picture.pixels[0], source)
    shown = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(shown, source.convert("L"))


@pytest.mark.parametrize("format_name", ["webp", "bmp"])
def test_16_bit_labels_are_never_narrowed(format_name):
    with pytest.raises(SampleError, match="16-bit"):
        encoded(picture_of(noise(1, "uint16")), format_name, lossless=True)
