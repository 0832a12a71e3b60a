import io

import imagecodecs
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms, features

from imgbatch.errors import SampleError
from tests.codecs.files import (
    SRGB,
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
from tests.codecs.tiffs import by_gdal, by_tifffile, put, read_by_gdal, segments_of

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
        monkeypatch.setattr("imgbatch.codecs.arithmetic._STRIP_BYTES", 500)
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
    # Releases of Little CMS differ by two levels, so the oracle must hold one like ours.
    if depth == 16 and features.version("littlecms2") in imagecodecs.cms_version():
        narrowed = np.rint(inks.numpy() / 257).astype(np.uint8)
        profiles = io.BytesIO(builtin_profile("cmyk")), io.BytesIO(SRGB)
        exactly = {"outputMode": "RGB", "flags": ImageCms.Flags.NOOPTIMIZE}
        image = Image.frombytes("CMYK", (inks.width, inks.height), narrowed.tobytes())
        expected = np.asarray(ImageCms.profileToProfile(image, *profiles, **exactly)) * 257.0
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


GDAL_LAYOUTS = {
    "strips": {"blockysize": 8},
    "planes": {"interleave": "band", "blockysize": 8},
    "tiles": {"tiled": True, "blockxsize": 16, "blockysize": 16},
    "big": {
        "tiled": True,
        "blockxsize": 32,
        "blockysize": 16,
        "interleave": "band",
        "bigtiff": "yes",
    },
    "big-endian": {"endianness": "big", "blockysize": 8},
}
GDAL_CODINGS = [
    *(
        ("uint8", 3, {"compress": name})
        for name in ("none", "lzw", "deflate", "packbits", "zstd", "lerc")
    ),
    ("uint8", 4, {"compress": "lzma"}),
    ("uint8", 3, {"compress": "jpeg"}),
    ("uint8", 1, {"compress": "jpeg"}),
    ("uint16", 3, {"compress": "lzw", "predictor": 2}),
    ("uint16", 2, {"nbits": 11}),
    ("int16", 7, {"compress": "deflate", "predictor": 2}),
    ("uint32", 1, {"nbits": 20}),
    ("float32", 2, {"compress": "deflate", "predictor": 3}),
    ("float32", 1, {"compress": "deflate", "predictor": 2}),
    ("float32", 1, {"nbits": 16}),
    ("float64", 1, {"compress": "lzw"}),
]


@pytest.mark.parametrize("layout", GDAL_LAYOUTS)
@pytest.mark.parametrize(("dtype", "bands", "coding"), GDAL_CODINGS, ids=str)
def test_reads_what_gdal_writes_as_gdal_does(dtype, bands, coding, layout):
    if layout == "big-endian" and (coding.get("predictor") == 3 or "lerc" in coding.values()):
        layout = "strips"  # GDAL's libtiff writes these two against the standard
    array = noise(bands, dtype)
    if "nbits" in coding and array.dtype.kind == "u":
        array >>= 8 * array.itemsize - coding["nbits"]
    data = by_gdal(array, **coding, **GDAL_LAYOUTS[layout])
    assert_same(decoded(data).pixels[0], read_by_gdal(data).astype(dtype))


@pytest.mark.parametrize(
    ("array", "coding"),
    [
        (photo(), {"compress": "jpeg", "photometric": "ycbcr"}),
        (photo(), {"compress": "webp", "webp_lossless": True}),
        (np.dstack((photo(), photo()[..., :1] * 0 + 255)), {"compress": "webp"}),
        (np.dstack((photo(), (photo()[..., :1] > 99) * np.uint8(255))), {"compress": "lerc"}),
        (np.where(photo()[..., :1] > 99, np.nan, 1.5), {"compress": "lerc_zstd"}),
        (np.where(photo() > 99, np.nan, 1.5), {"compress": "lerc"}),
    ],
    ids=["ycbcr", "webp", "opaque webp", "lerc alpha", "lerc nan", "lerc nan in bands"],
)
def test_codecs_with_ways_of_their_own(array, coding):
    data = by_gdal(array, tiled=True, blockxsize=48, blockysize=48, **coding)
    # GDAL's libjpeg enlarges colour otherwise than Pillow's.
    assert_same(
        decoded(data).pixels[0], by_pillow(data) if "photometric" in coding else read_by_gdal(data)
    )


@pytest.mark.parametrize("layout", ["strips", "planes", "tiles"])
@pytest.mark.parametrize("coding", [{}, {"compress": "lzw"}, {"compress": "deflate"}], ids=str)
@pytest.mark.parametrize("no_data", [None, -7])
@pytest.mark.parametrize("rows", [slice(16), slice(16, None), slice(None)], ids=str)
def test_what_a_sparse_file_leaves_out_is_no_data(layout, coding, no_data, rows):
    array = noise(2, "int16")
    array[rows] = no_data or 0
    data = by_gdal(array, sparse_ok=True, nodata=no_data, **coding, **GDAL_LAYOUTS[layout])
    assert slice(0, 0) in segments_of(data)
    assert_same(opened(data).decode(lambda b: np.full(b.shape, 99, b.dtype)).pixels[0], array)


@pytest.mark.parametrize("kind", [{"imagej": True, "byteorder": ">"}, {}], ids=["imagej", "shaped"])
def test_a_stack_with_one_directory_is_read_whole(kind):
    stack = noise(6, "uint16").transpose(2, 0, 1).copy()
    data = by_tifffile(stack, truncate=True, **kind)
    assert by_pillow(data).n_frames == 1
    assert_same(decoded(data).pixels[..., 0], stack)
    assert_same(opened(data).decode(first_only=True).pixels[..., 0], stack[:1])
    with pytest.raises(SampleError, match="truncated"):
        opened(data[: len(data) // 2])


def test_a_metamorph_stack_is_read_whole():
    stack = noise(3).transpose(2, 0, 1).copy()
    marks = [(33628, "2I", 1, (0, 0)), (33629, "2I", 3, (1, 1) * 3)]
    data = by_tifffile(stack[0], extratags=marks, metadata=None) + stack[1:].tobytes()
    assert_same(decoded(data).pixels[..., 0], stack)


@pytest.mark.parametrize("layout", [{}, {"tile": (4, 16, 16), "compression": "zlib"}], ids=str)
def test_the_slices_of_a_volume_are_frames(layout):
    volume = noise(6).transpose(2, 0, 1).copy()
    data = by_tifffile(volume, volumetric=True, photometric="minisblack", **layout)
    assert_same(decoded(data).pixels[..., 0], volume)
    assert_same(opened(data).decode(first_only=True).pixels[..., 0], volume[:1])


@pytest.mark.parametrize("options", [{}, {"tiffinfo": {292: 1}}, {"strip_size": 50}], ids=str)
@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
def test_faxes_match_pillow(compression, options):
    page = as_pillow(np.pad(photo()[..., :1], ((0, 9), (0, 3), (0, 0)))).convert("1")
    picture = decoded(saved(page, "tiff", compression=compression, **options))
    assert_same(picture.pixels[0], np.asarray(page, np.uint8).clip(0, 1))


def test_a_picture_too_large_for_tiff_is_written_as_bigtiff(monkeypatch):
    monkeypatch.setattr("imgbatch.codecs.tiff.writing._MOST_CLASSIC_BYTES", 1000)
    data = encoded(picture_of(noise()), "tiff").data
    assert data.startswith(b"II+\0")
    assert_same(read_by_gdal(data), noise())


def test_12_bits_keep_their_values_in_png_and_their_brightness_in_bmp(imgbatch):
    levels = noise(1, "uint16") >> 4
    put("a.tif", by_gdal(levels, nbits=12))
    imgbatch("flip --vertical a.tif b.png")
    imgbatch("flip --vertical a.tif b.bmp")
    np.testing.assert_array_equal(Image.open("b.png"), levels[::-1, :, 0])
    np.testing.assert_allclose(Image.open("b.bmp"), levels[::-1, :, 0] / 4095 * 255, atol=0.51)


def test_premultiplied_alpha_before_a_further_band_stays_marked():
    data = by_tifffile(noise(5), photometric="rgb", planarconfig="contig", extrasamples=(1, 0))
    written = encoded(decoded(data), "tiff").data
    assert tifffile.TiffFile(io.BytesIO(written)).pages[0].extrasamples == (1, 0)
