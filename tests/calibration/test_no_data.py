"""No-data never reaches a valid pixel, and no valid pixel becomes no-data."""

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from tests.codecs.files import noise
from tests.codecs.tiffs import ON_THE_MAP, by_gdal, by_tifffile, put, read_by_gdal
from tests.support import tree

Y, X = np.mgrid[:48, :64]
HOLE = ((X - 20) ** 2 + (Y - 24) ** 2 < 150)[..., None]
FLOAT32_LOWEST = float(np.finfo("float32").min)
# The type, the value of valid pixels, and that of the others.
KINDS = [
    ("uint8", 250, 0),
    ("uint8", 3, 255),
    ("uint16", 65000, 0),
    ("int16", 500, -32768),
    ("int32", 2**30 + 1, -(2**31)),
    ("float32", 512.25, -9999),
    ("float32", 512.25, FLOAT32_LOWEST),
    ("float32", 512.25, np.nan),
]


def masked(path):
    with rasterio.open(path) as dataset:
        return dataset.read(masked=True)


def flat_with_a_hole(dtype, value, no_data, **profile):
    array = np.where(HOLE, no_data, value).astype(dtype)
    return by_gdal(array, nodata=no_data, **ON_THE_MAP, **profile)


@pytest.mark.parametrize(
    ("steps", "scale"),
    [
        ("--step 'resize --scale 1/2 --filter lanczos'", 0.5),
        ("--step 'resize --scale 2.5'", 2.5),
        ("--step 'rotate --angle 20 --expand'", 1),
        ("--step pad-square --step 'resize --size 96'", 1.5),
        ("--step 'letterbox --size 128'", 2),
    ],
)
def test_a_flat_field_stays_flat_up_to_its_edges(imgbatch, steps, scale):
    for number, kind in enumerate(KINDS):
        put(f"in/{number}.tif", flat_with_a_hole(*kind))
    two_bands = np.dstack([np.where(hole, 0, 90) for hole in (HOLE, HOLE[:, ::-1])]).astype("u1")
    put("in/bands.tif", by_gdal(two_bands, nodata=0, **ON_THE_MAP))
    imgbatch(f"run {steps} in out")
    for name, (dtype, value, no_data) in [*enumerate(KINDS), ("bands", ("uint8", 90, 0))]:
        for band in masked(f"out/{name}.tif"):
            assert band.dtype == dtype
            np.testing.assert_array_equal(np.unique(band.compressed()), [value])
            np.testing.assert_array_equal(band.data[band.mask], np.array(no_data, dtype))
            assert band.count() == pytest.approx((~HOLE).sum() * scale**2, rel=0.02)


def test_values_are_gdals_at_the_edge_and_pillows_away_from_it(imgbatch):
    heights = noise(1, height=48, width=64) // 2 + 50
    put("in/float.tif", by_gdal(np.where(HOLE, -1, heights.astype("f4")), nodata=-1, **ON_THE_MAP))
    put("in/byte.tif", by_gdal(np.where(HOLE, 0, heights), nodata=0, **ON_THE_MAP))
    imgbatch("resize --scale 1/2 --filter bilinear in out")
    with rasterio.open("in/float.tif") as dataset:
        halved = {"width": 32, "height": 24, "transform": dataset.transform @ Affine.scale(2)}
        with WarpedVRT(dataset, resampling=Resampling.bilinear, **halved) as warped:
            expected = warped.read(masked=True)
    assert np.abs(masked("out/float.tif") - expected).max() < 1e-3
    assert np.abs(masked("out/byte.tif") - expected).max() <= 1
    pillows = Image.fromarray(heights[..., 0]).resize((32, 24), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(masked("out/byte.tif")[0, :, 19:], np.asarray(pillows)[:, 19:])


def test_an_overshoot_makes_no_hole(imgbatch):
    put("in/a.tif", by_gdal(np.where(HOLE, 1, 255).astype("u1"), nodata=0, **ON_THE_MAP))
    imgbatch("resize --scale 2 --filter lanczos in out")
    assert masked("out/a.tif").count() == 96 * 128


def test_nan_does_not_spread_in_any_tiff(imgbatch):
    put("in/a.tif", by_tifffile(np.where(HOLE[..., 0], np.nan, 7).astype("f4"), imagej=True))
    imgbatch("resize --scale 2 in out")
    result = read_by_gdal("out/a.tif")
    np.testing.assert_array_equal(np.unique(result), [7, np.nan])
    assert np.isnan(result).sum() == pytest.approx(4 * HOLE.sum(), rel=0.02)


def test_what_has_no_value_for_it_is_still_masked(imgbatch):
    field, valid = np.where(HOLE, 0, np.full(3, 200, "u1")), np.where(HOLE, 0, np.uint8(255))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        put("in/mask.tif", by_gdal(field, lambda d: d.write_mask(valid[..., 0]), **ON_THE_MAP))
    put("in/alpha.tif", by_gdal(np.dstack((field, valid)), **ON_THE_MAP))
    put("in/byte.tif", by_gdal(field * 0 + 200, **ON_THE_MAP))
    put("in/float.tif", by_gdal(field * np.float32(0) + 200, **ON_THE_MAP))
    imgbatch("run --step pad-square --step 'resize --scale 2' in out")
    for name in ("mask", "alpha", "byte", "float"):
        red = masked(f"out/{name}.tif")[0]
        assert set(red.compressed()) == {200}
        assert red.mask[:16].all()
        hole = HOLE.sum() if name in ("mask", "alpha") else 0
        assert red.count() == pytest.approx(4 * (HOLE.size - hole), rel=0.005)


def test_a_palette_is_padded_with_its_no_data_index(imgbatch):
    classes, colors = noise(1) % 4, {index: (index, 9, 9, 255) for index in range(8)}
    put("in/a.tif", by_gdal(classes, lambda d: d.write_colormap(1, colors), nodata=7, **ON_THE_MAP))
    imgbatch("pad-square in out")
    expected = np.pad(classes, ((4, 4), (0, 0), (0, 0)), constant_values=7)
    np.testing.assert_array_equal(read_by_gdal("out/a.tif"), expected)


def test_a_crop_that_leaves_the_picture_makes_nothing_up(imgbatch):
    put("in/a.tif", by_gdal(np.full((48, 64, 1), 9, "u1"), nodata=0, **ON_THE_MAP))
    for record in imgbatch("jitter-crop --size 100 --copies 4 --json in out").records:
        left, top, right, bottom = record["box"]
        inside = (min(right, 64) - max(left, 0)) * (min(bottom, 48) - max(top, 0))
        share = inside / ((right - left) * (bottom - top))
        assert masked(f"out/{record['output']}").count() == pytest.approx(share * 100**2, rel=0.02)


def test_a_named_fill_is_data(imgbatch):
    put("in/a.tif", flat_with_a_hole("uint8", 250, 0))
    imgbatch("run --step 'pad-square --fill 40' --step 'resize --scale 2' in out")
    assert (masked("out/a.tif")[0, :8] == 40).filled(False).all()


@pytest.mark.parametrize(
    ("command", "value", "no_data"),
    [
        ("flip --vertical --dtype uint16", 3 * 257, 65535),
        ("resize --scale 2 --dtype float32", 3, 255),
        ("normalize --divisor 2 --mean 1", 0.5, 255),
    ],
)
def test_no_data_survives_a_change_of_values(imgbatch, command, value, no_data):
    put("in/a.tif", flat_with_a_hole("uint8", 3, 255))
    imgbatch(f"{command} in out")
    result = masked("out/a.tif")
    assert (set(result.compressed()), set(result.data[result.mask])) == ({value}, {no_data})


def test_a_chain_equals_its_steps_on_any_device(imgbatch, device):
    for dtype in ("uint8", "float32"):
        array = np.where(HOLE, 0, noise(3, dtype, height=48, width=64))
        put(f"in/{dtype}.tif", by_gdal(array, nodata=0, **ON_THE_MAP))
    imgbatch(f"run --step 'rotate --angle 9' --step 'resize --size 40' --device {device} in out")
    imgbatch("rotate --angle 9 --device cpu in turned")
    imgbatch("resize --size 40 --device cpu turned apart")
    for name in tree("in"):
        np.testing.assert_array_equal(read_by_gdal(f"out/{name}"), read_by_gdal(f"apart/{name}"))


@pytest.mark.parametrize("bands", [4, 5])
def test_padding_is_missing_where_alpha_follows_bands_that_are_no_colours(imgbatch, bands):
    roles = [ColorInterp.gray, *[ColorInterp.undefined] * (bands - 2), ColorInterp.alpha]
    array = np.full((48, 64, bands), 900, "uint16")
    array[..., -1:] = np.where(HOLE, 0, 65535)
    put("a.tif", by_gdal(array, roles=roles, photometric="minisblack", **ON_THE_MAP))
    imgbatch("letterbox --size 64 a.tif b.tif")
    alpha = np.pad(array[..., -1], ((8, 8), (0, 0)))
    np.testing.assert_array_equal(read_by_gdal("b.tif")[..., -1], alpha)
    np.testing.assert_array_equal(masked("b.tif").mask[0], alpha == 0)


@pytest.mark.parametrize("stored", [{"nbits": 2}, {"nbits": 4}, {"photometric": "miniswhite"}])
def test_values_on_a_map_stay_as_stored(imgbatch, stored):
    array = noise(1) % 4
    put("a.tif", by_gdal(array, nodata=3, **ON_THE_MAP, **stored))
    imgbatch("flip --horizontal a.tif b.tif")
    np.testing.assert_array_equal(read_by_gdal("b.tif"), array[:, ::-1])
    np.testing.assert_array_equal(masked("b.tif").mask[0], array[:, ::-1, 0] == 3)
