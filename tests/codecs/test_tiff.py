import imagecodecs
import numpy as np
import pytest
import pyvips
from PIL import Image

from imgbatch.errors import SampleError
from tests.codecs.files import (
    as_pillow,
    assert_same,
    builtin_profile,
    by_pillow,
    by_vips,
    decoded,
    distance,
    encoded,
    noise,
    opened,
    photo,
    picture_of,
    saved,
    saved_by_vips,
)

SAMPLES = [
    *((channels, dtype) for channels in (1, 2, 3, 4) for dtype in ("uint8", "uint16")),
    *((1, dtype) for dtype in ("int16", "int32", "uint32", "float32", "float64")),
    (3, "float32"),
]


@pytest.mark.parametrize(("channels", "dtype"), SAMPLES)
class TestSamples:
    @pytest.mark.parametrize(
        "layout",
        [
            {},
            {"byteorder": ">", "compression": "lzw"},
            {"bigtiff": True, "compression": "deflate", "tile": (16, 16)},
        ],
        ids=["plain", "big-endian", "tiled"],
    )
    def test_reads(self, channels, dtype, layout):
        array = noise(channels, dtype)
        settings = {"photometric": "rgb" if channels > 2 else "minisblack", **layout}
        if channels % 2 == 0:
            settings |= {"extrasample": "unassalpha", "planarconfig": "contig"}
        data = bytes(imagecodecs.tiff_encode(array.squeeze().copy(), **settings))
        picture = decoded(data)
        assert_same(picture.pixels[0], array)
        assert picture.mode == picture_of(array).mode

    @pytest.mark.parametrize("uncompressed", [False, True])
    def test_writes(self, monkeypatch, channels, dtype, uncompressed):
        monkeypatch.setattr("imgbatch.codecs.samples._STRIP_BYTES", 500)
        array = noise(channels, dtype)
        data = encoded(picture_of(array, uncompressed=uncompressed), "tiff").data
        assert_same(np.atleast_3d(imagecodecs.tiff_decode(data)), array)


def test_planar():
    array = noise(3, "uint16")
    planes = np.ascontiguousarray(array.transpose(2, 0, 1))
    data = imagecodecs.tiff_encode(planes, photometric="rgb", planarconfig="separate")
    assert_same(decoded(bytes(data)).pixels[0], array)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "jpeg"), ("L", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "jpeg"), ("CMYK", "tiff_lzw")],
)
def test_jpeg_and_cmyk_match_pillow(mode, compression):
    data = saved(as_pillow(photo()).convert(mode), "tiff", compression=compression)
    expected = by_pillow(data).convert("L" if mode == "L" else "RGB")
    assert distance(decoded(data).pixels[0], expected) < 0.1


@pytest.mark.parametrize(("depth", "most"), [(8, 2.5), (16, 256)])
def test_cmyk_goes_through_its_profile(depth, most):
    inks = pyvips.Image.new_from_array(photo(), interpretation="srgb").icc_transform(
        "cmyk", depth=depth
    )
    assert inks.get("icc-profile-data") == builtin_profile("cmyk")
    expected = inks.icc_transform("srgb", intent="perceptual", depth=depth).numpy()
    picture = decoded(inks.write_to_buffer(".tif"))
    assert distance(picture.pixels[0], expected) < most


@pytest.mark.parametrize(
    "options", ["bitdepth=1,compression=ccittfax4", "bitdepth=4", "bitdepth=8"]
)
def test_white_is_zero(options):
    data = saved_by_vips(noise(1), f".tif[miniswhite,{options}]")
    picture = decoded(data)
    assert_same(picture.pixels[0] * (255 if picture.mode.indexed else 1), by_vips(data))


def test_premultiplied_alpha_is_undone():
    straight = as_pillow(noise(4))
    stored = np.frombuffer(straight.convert("RGBa").tobytes(), np.uint8).reshape(29, 37, 4)
    data = bytes(imagecodecs.tiff_encode(stored, photometric="rgb", extrasample="assocalpha"))
    assert_same(decoded(data).pixels[0], by_pillow(data))


def test_extra_bands_are_not_alpha():
    array = noise(6, "uint16")
    data = saved_by_vips(array, ".tif", "multiband")
    picture = decoded(data)
    assert picture.mode.color == "bands"
    assert_same(by_vips(encoded(picture, "tiff").data), array)


def test_every_page_is_kept():
    pages = [noise(seed=seed) for seed in range(3)]
    data = saved(pages[0], "tiff", save_all=True, append_images=map(as_pillow, pages[1:]))
    assert opened(data).header.frames == 3
    assert_same(by_vips(encoded(decoded(data), "tiff").data, "n=-1"), np.vstack(pages))


def test_pages_of_different_modes_are_widened():
    pages = [as_pillow(noise()).convert(mode) for mode in ("1", "L", "P", "RGB")]
    picture = decoded(saved(pages[0], "tiff", save_all=True, append_images=pages[1:]))
    assert_same(np.vstack(picture.pixels), np.vstack([page.convert("RGB") for page in pages]))


def test_pages_of_different_sizes_fail_unless_only_the_first_is_wanted():
    data = saved(noise(), "tiff", save_all=True, append_images=[Image.new("RGB", (3, 3))])
    with pytest.raises(SampleError, match="different sizes"):
        decoded(data)
    picture = opened(data).decode(first_only=True)
    assert_same(picture.pixels[0], noise())
    assert picture.notes == ("only the first frame kept",)


def test_a_pyramid_is_one_picture():
    data = saved_by_vips(photo(), ".tif[pyramid,tile,tile-width=16,tile-height=16]")
    assert_same(np.vstack(decoded(data).pixels), photo())
