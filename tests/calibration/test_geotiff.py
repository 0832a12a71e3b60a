"""A GeoTIFF stays on the map, as GDAL sees it."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

from tests.codecs.files import noise
from tests.codecs.tiffs import ON_THE_MAP, by_gdal, by_tifffile, put, read_by_gdal

WIDTH, HEIGHT = 60, 44
# Each pixel holds where its own centre is, which a linear filter keeps true.
PLACES = np.dstack(np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5))
SLANTED = Affine(8, 3, 500_000, 2, -9, 4_000_000)
CORNERS = [(0, 0), (WIDTH, 0), (0, HEIGHT), (41.5, 30.25)]
GCPS = [GroundControlPoint(y, x, *(SLANTED @ (x, y)), z=5) for x, y in CORNERS]


def by_centre(dataset):
    dataset.update_tags(AREA_OR_POINT="Point")


def terms(*first):
    return [*first, *[0] * (20 - len(first))]


CAMERA = RPC(
    height_off=0, height_scale=100, lat_off=45, lat_scale=0.1, long_off=9, long_scale=0.1,
    line_off=22, line_scale=22, line_num_coeff=terms(0, 0.1, -1), line_den_coeff=terms(1),
    samp_off=30, samp_scale=30, samp_num_coeff=terms(0, 1, 0.2), samp_den_coeff=terms(1, 0.01),
)  # fmt: skip
FILES = {
    "north": by_gdal(PLACES, **ON_THE_MAP),
    "point": by_gdal(PLACES, by_centre, **ON_THE_MAP),
    "slanted": by_gdal(PLACES, crs="+proj=laea +lat_0=12.5 +lon_0=7", transform=SLANTED),
    "gcps": by_gdal(PLACES, crs="EPSG:32633", gcps=GCPS),
    "gcps_point": by_gdal(PLACES, by_centre, crs="EPSG:32633", gcps=GCPS),
    "turned": by_tifffile(
        PLACES,
        planarconfig="contig",
        extratags=[
            (274, "H", 1, 6),
            (33550, "d", 3, (2, 3, 0)),
            (33922, "d", 6, (4, 5, 0, 70, 80, 0)),
        ],
    ),
    "camera": by_gdal(PLACES, rpcs=CAMERA),
}


def on_the_map(dataset, x, y):
    if dataset.rpcs:
        with RPCTransformer(dataset.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-7) as camera:
            return np.array(camera.xy(y, x, offset="ul")) * 3000  # to about one unit a pixel
    points, _ = dataset.gcps
    return (rasterio.transform.from_gcps(points) if points else dataset.transform) @ (x, y)


@pytest.mark.parametrize(
    "steps",
    [
        ["resize --size 120x66 --filter bilinear"],
        ["crop --box 7,5,50,40", "pad --size 64"],
        ["flip --horizontal"],
        ["rotate --angle 90 --expand", "flip --vertical"],
        ["rotate --angle 25"],
        ["random-resized-crop --size 88 --scale 0.5,1"],
    ],
    ids=" + ".join,
)
def test_every_pixel_keeps_its_place(imgbatch, device, steps):
    for name, data in FILES.items():
        put(f"in/{name}.tif", data)
    words = [word for step in steps for word in ("--step", step)]
    records = imgbatch(["run", *words, "--device", device, "--json", "in", "out"]).records
    assert len(records) == len(FILES)
    for record in records:
        name = record["input"]
        if name == "camera.tif" and "25" in steps[0]:
            assert record["notes"] == ["RPC camera model dropped"]
            continue
        with rasterio.open(f"in/{name}") as before, rasterio.open(f"out/{name}") as after:
            assert (after.crs, after.gcps[1]) == (before.crs, before.gcps[1])
            assert after.tags().get("AREA_OR_POINT") == before.tags().get("AREA_OR_POINT")
            places = after.read()
            y, x = (side // 2 + np.array([-9, -9, 8, 3]) for side in places.shape[1:])
            x = x[::-1]
            expected = on_the_map(before, *places[:, y, x])
            found = on_the_map(after, x + 0.5, y + 0.5)
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3, err_msg=name)


def test_a_mask_stays_on_the_map_and_is_padded_with_its_no_data(imgbatch):
    classes = noise(1, height=HEIGHT, width=WIDTH) % 5
    put("in/a.tif", FILES["north"])
    put("masks/a.tif", by_gdal(classes, nodata=255, **ON_THE_MAP))
    imgbatch("letterbox --size 120 --masks masks moved in out")
    with rasterio.open("out/a.tif") as image, rasterio.open("moved/a.tif") as mask:
        assert (mask.crs, mask.transform, mask.nodata) == (image.crs, image.transform, 255)
        assert mask.bounds == (500_000, 4_000_000 - 1040, 500_600, 4_000_160)
        np.testing.assert_array_equal(mask.read(1)[16:104:2, ::2], classes[..., 0])
        np.testing.assert_array_equal(mask.read_masks(1), image.read_masks(1))


def test_pages_at_different_places_fail(imgbatch):
    Path("in").mkdir()
    with tifffile.TiffWriter("in/a.tif") as writer:
        for east in (0, 900):
            place = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, east, 0, 0))]
            writer.write(noise(), extratags=place, metadata=None)
    assert "different places" in imgbatch("flip --vertical in out", status=1).stderr


def test_what_the_bands_are_is_kept_while_it_is_true(imgbatch):
    def describe(dataset):
        dataset.descriptions, dataset.scales = ("red", "green", "nir"), (0.5, 2, 4)
        dataset.update_tags(1, STATISTICS_MEAN="7", owner="Secret")

    put("in/a.tif", by_gdal(noise(3, "uint16"), describe, **ON_THE_MAP))
    imgbatch("resize --scale 2 in out")
    imgbatch("normalize in normalized")
    with rasterio.open("in/a.tif") as before, rasterio.open("out/a.tif") as after:
        for fact in ("descriptions", "scales", "colorinterp"):
            assert getattr(after, fact) == getattr(before, fact)
        assert after.tags(1) == {}
    with rasterio.open("normalized/a.tif") as normalized:
        assert (normalized.scales, normalized.crs) == ((1, 1, 1), "EPSG:32633")


def test_a_fourth_band_is_resampled_like_the_others(imgbatch, device):
    bands = noise(4)
    bands[:, :9, 3] = 0
    put("in/four.tif", by_gdal(bands, **ON_THE_MAP))
    put("in/three.tif", by_gdal(bands[..., :3], **ON_THE_MAP))
    put("in/last.tif", by_gdal(bands[..., 3:], **ON_THE_MAP))
    imgbatch(f"resize --size 20 --device {device} in out")
    apart = np.dstack([read_by_gdal(f"out/{name}.tif") for name in ("three", "last")])
    np.testing.assert_array_equal(read_by_gdal("out/four.tif"), apart)
    with rasterio.open("in/four.tif") as before, rasterio.open("out/four.tif") as after:
        assert after.colorinterp == before.colorinterp


@pytest.mark.parametrize("marks", ["rgb", "minisblack"])
@pytest.mark.parametrize("option", ["--format jpeg", "--format png --color rgb"])
def test_another_format_says_what_it_lost_and_is_not_washed_out(imgbatch, option, marks):
    bands = np.full((16, 16, 4), (40, 90, 130, 60), "u1")
    alpha = "yes" if marks == "rgb" else "unspecified"
    put("in/a.tif", by_gdal(bands, nodata=0, photometric=marks, alpha=alpha, **ON_THE_MAP))
    [record] = imgbatch(f"resize --size 8 {option} --json in out").records
    lost = ["extra band dropped", "place on the map dropped", "no-data value dropped"]
    assert record["notes"] == lost
    assert np.abs(read_by_gdal(f"out/{record['output']}") - np.array([40, 90, 130])).max() <= 1
