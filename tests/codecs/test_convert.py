import struct

import numpy as np
import pytest
import pyvips
from PIL import Image

from imgbatch.codecs import convert
from imgbatch.codecs.picture import Metadata
from imgbatch.errors import SampleError
from imgbatch.plan.mode import Mode
from tests.codecs.files import (
    SRGB,
    as_pillow,
    assert_same,
    builtin_profile,
    by_pillow,
    decoded,
    distance,
    encoded,
    noise,
    photo,
    picture_of,
    saved,
)

PILLOW_MODES = {"gray": "L", "rgb": "RGB", "rgba": "RGBA"}


@pytest.mark.parametrize("color", PILLOW_MODES)
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_opaque_colour_conversions_match_pillow(mode, color):
    image = as_pillow(noise(height=300, width=300)).convert(mode)
    picture = convert.to_color(decoded(saved(image, "png")), color, (0, 0, 0))
    assert_same(picture.pixels[0], image.convert(PILLOW_MODES[color]))
    assert bool(picture.notes) == (mode != PILLOW_MODES[color])


@pytest.mark.parametrize("color", ["gray", "rgb"])
@pytest.mark.parametrize("channels", [2, 4])
def test_flattening_matches_pillows_paste(channels, color):
    image = as_pillow(noise(channels)).convert("RGBA")
    expected = Image.new("RGB", image.size, (10, 200, 90))
    expected.paste(image, mask=image)
    picture = convert.to_color(picture_of(noise(channels)), color, (10, 200, 90))
    assert_same(picture.pixels[0], expected.convert(PILLOW_MODES[color]))


@pytest.mark.parametrize(("dtype", "peak"), [("uint16", 65535), ("float32", 1)])
def test_conversions_keep_the_depth(dtype, peak):
    unit = noise(4, "uint16") / 65535
    picture = convert.to_color(picture_of((unit * peak).astype(dtype)), "gray", (255, 255, 255))
    flat = unit[..., :3] * unit[..., 3:] + 1 - unit[..., 3:]
    assert picture.mode == Mode("gray", 1, dtype)
    assert distance(picture.pixels[0] / peak, flat @ [0.299, 0.587, 0.114]) < 2e-5


def test_nothing_to_do_gives_the_same_picture():
    picture = picture_of(noise(3))
    assert convert.expand(picture) is picture
    assert convert.to_color(picture, "rgb", (0, 0, 0)) is picture
    assert convert.promote(picture, rgb=True, alpha=False) is picture
    assert convert.to_dtype(picture, "uint8") is picture
    assert convert.to_srgb(picture) is picture


def test_promote_only_widens():
    gray = noise(1, "uint16")
    picture = convert.promote(picture_of(gray), rgb=False, alpha=True)
    assert_same(picture.pixels[0], np.dstack((gray, np.full_like(gray, 65535))))
    assert convert.promote(picture, rgb=False, alpha=False) is picture


def test_8_and_16_bits_scale_by_257():
    levels = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1)
    narrow = convert.to_dtype(picture_of(levels), "uint8")
    assert_same(narrow.pixels[0], np.rint(levels / 257).astype(np.uint8))
    assert_same(convert.to_dtype(narrow, "uint16").pixels[0], narrow.pixels[0] * np.uint16(257))
    written = encoded(picture_of(levels), "bmp")
    assert_same(narrow.pixels[0], by_pillow(written.data))
    assert written.notes == ("16-bit reduced to 8-bit",)


def test_other_types_round_away_from_zero_and_clamp():
    values = np.array([-1e9, -2.5, 0.49, 2.5, np.nan, np.inf], np.float32).reshape(1, -1, 1)
    picture = convert.to_dtype(picture_of(values), "int16")
    assert picture.pixels.ravel().tolist() == [-32768, -3, 0, 3, 0, 32767]
    assert "values clipped to int16" in picture.notes
    assert convert.to_dtype(picture_of(values[:, 1:4]), "int16").notes == (
        "float32 converted to int16",
    )


def test_grey_drops_an_rgb_profile():
    picture = convert.to_color(picture_of(noise(), metadata=Metadata(SRGB)), "gray", (0, 0, 0))
    assert picture.metadata.profile is None


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("described_by", ["profile", "codes"])
def test_to_srgb_matches_libvips(described_by, depth):
    image = pyvips.Image.new_from_array(photo(), interpretation="srgb")
    wide = image.icc_transform("p3", depth=depth).numpy()
    scale = 257 if depth == 16 else 1
    assert distance(wide / scale, photo()) > 3
    metadata = {
        "profile": Metadata(builtin_profile("p3")),
        "codes": Metadata(color_chunks=((b"cICP", b"\x0c\x0d\0\1"),)),
    }[described_by]
    picture = convert.to_srgb(picture_of(np.dstack((wide, wide[..., 0])), metadata=metadata))
    assert distance(picture.pixels[0, ..., :3] / scale, photo()) < 0.8
    assert_same(picture.pixels[0, ..., 3:], wide[..., 0])
    assert picture.metadata == Metadata()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 3])
def test_to_srgb_of_linear_light(channels, dtype):
    peak, array = np.iinfo(dtype).max, noise(channels, dtype)
    linear = Metadata(color_chunks=((b"gAMA", struct.pack(">I", 100_000)),))
    unit = array / peak
    expected = np.where(unit < 0.0031308, 12.92 * unit, 1.055 * unit ** (1 / 2.4) - 0.055)
    actual = convert.to_srgb(picture_of(array, metadata=linear)).pixels[0]
    assert distance(actual / peak, expected) < 0.003


def test_to_srgb_converts_a_palette_and_keeps_its_indices():
    data = saved(as_pillow(photo()).quantize(16), "png", icc_profile=builtin_profile("p3"))
    picture = convert.to_srgb(decoded(data))
    assert_same(picture.pixels[0], by_pillow(data))
    assert_same(
        convert.expand(picture).pixels[0], convert.to_srgb(convert.expand(decoded(data))).pixels[0]
    )


def test_to_srgb_refuses_a_damaged_profile():
    with pytest.raises(SampleError, match="damaged colour profile"):
        convert.to_srgb(picture_of(noise(), metadata=Metadata(SRGB[:140])))
