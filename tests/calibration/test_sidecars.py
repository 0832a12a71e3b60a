"""A raster whose place or no-data lies in files beside it stays right, as GDAL sees it."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from tests.codecs.tiffs import ON_THE_MAP, by_gdal, put
from tests.support import noise, save, tree

pytestmark = pytest.mark.filterwarnings("ignore:.*no geotransform", "ignore:.*shadowing the alpha")

Y, X = np.mgrid[:48, :64]
# Each pixel holds four times its column and row, which a linear filter keeps true.
PLACES = Image.fromarray(np.dstack([4 * X, 4 * Y, 0 * X]).astype("u1"))
HOLE = (X - 20) ** 2 + (Y - 24) ** 2 < 150
WORLD = b"8\r\n2\r\n3\r\n-9\r\n500000,5\r\n4000000\r\n"
TRANSFORM = "<SRS>EPSG:4326</SRS><GeoTransform>10, 0.5, 0, 50, 0, -0.25</GeoTransform>"
STATISTICS = "<Histograms/><Metadata><MDI key='STATISTICS_MEAN'>1</MDI></Metadata>"
HALVE = "resize --scale 1/2 --filter lanczos"
MOVE = (
    "run --step 'crop --box 8,4,44,46' --step 'rotate --angle 90 --expand' "
    "--step 'resize --size 21x18 --filter bilinear'"
)


def aux(*parts):
    return f"<PAMDataset>{''.join(parts)}</PAMDataset>".encode()


def bands(inside, count=1):
    return "".join(f'<PAMRasterBand band="{n + 1}">{inside}</PAMRasterBand>' for n in range(count))


def no_data(value, count=1):
    return bands(f"<NoDataValue>{value}</NoDataValue>", count)


def placed(name, beside, **options):
    save(PLACES, f"in/{name}", quality=100, subsampling=0, **options)
    for each, data in beside.items():
        put(f"in/{each}", data)


def assert_in_place(source, output, within=0.3):
    with rasterio.open(source) as before, rasterio.open(output) as after:
        assert not before.transform.is_identity
        assert after.crs == before.crs
        for column, row in [(4, 5), (after.width - 5, 4), (6, after.height - 5)]:
            shown = after.read()[:2, row, column] / 4 + 0.5
            stated = ~before.transform @ after.transform @ (column + 0.5, row + 0.5)
            np.testing.assert_allclose(stated, shown, atol=within, err_msg=str(output))


def assert_flat_with_a_hole(path, value, within=0):
    with rasterio.open(path) as dataset:
        band = dataset.read(1, masked=True)
    np.testing.assert_allclose(band.compressed(), value, atol=within, err_msg=str(path))
    assert band.mask.mean() == pytest.approx(HOLE.mean(), abs=0.02), path


def unpack(tar, folder):
    with tarfile.open(tar) as opened:
        opened.extractall(folder, filter="data")


@pytest.mark.parametrize("format_name", [None, "tiff", "png", "webp --lossless"])
def test_the_place_that_gdal_takes_follows_the_steps(imgbatch, format_name):
    placed("a.tif", {"a.tfw": WORLD, "a.prj": b"any", "a.tif.ovr": b"stale"})
    placed("b.jpg", {"b.JGW": WORLD}, orientation=6)
    placed("c.png", {"c.wld": WORLD, "c.png.aux.xml": aux(TRANSFORM)})
    placed("d.jpeg", {"d.jpegw": WORLD, "d.jpeg.aux.xml": aux(TRANSFORM)})
    placed("e.tif", {"e.tfw": WORLD, "e.wld": b"1\n0\n0\n-1\n0\n0\n"})
    for name, beside in [("f.tfw", WORLD), ("g.tif.aux.xml", aux(TRANSFORM))]:
        tagged = by_gdal(
            np.asarray(PLACES), lambda d: d.update_tags(AREA_OR_POINT="Point"), **ON_THE_MAP
        )
        put(f"in/{name[0]}.tif", tagged)
        put(f"in/{name}", beside)
    line = f"{MOVE} in out --json" + (f" --format {format_name}" if format_name else "")
    records = imgbatch(line).records
    assert len(records) == 7
    for record in records:
        is_lossy = ".jp" in record["output"]
        assert_in_place(
            f"in/{record['input']}", f"out/{record['output']}", 1.5 if is_lossy else 0.3
        )
        assert not [note for note in record["notes"] if "dropped" in note]
    assert tree("out")["a.prj"] == b"any"
    assert not list(Path("out").glob("*.ovr"))
    assert {record["status"] for record in imgbatch(line).records} == {"skipped"}


def test_copies_and_masks_through_tars(imgbatch):
    placed("v1.a.tif", {"v1.a.tfw": WORLD, "v1.a.tif.aux.xml": aux("<SRS>EPSG:32633</SRS>")})
    save(Image.fromarray(HOLE.astype("u1")), "in/v1.a_mask.png")
    put("in/v1.a_mask.pgw", WORLD)
    put("in/v1.a_mask.prj", b"any")
    imgbatch("random-resized-crop --size 40 --copies 2 in one.tar")
    imgbatch("resize --size 30 --format png one.tar two.tar")
    unpack("two.tar", "out")
    for copy in ("out/v1_a_0", "out/v1_a_1"):
        assert_in_place("in/v1.a.tif", f"{copy}.png")
        with rasterio.open(f"{copy}.png") as image, rasterio.open(f"{copy}.mask.png") as mask:
            assert mask.transform.almost_equals(image.transform)
        assert Path(f"{copy}.mask.prj").exists()


def test_a_tar_whose_files_lie_apart(imgbatch):
    for name in "ab":
        placed(f"{name}.png", {f"{name}.pgw": WORLD, f"{name}.png.ovr": b"stale"})
    with tarfile.open("a.tar", "w") as tar:
        for name in ("a.pgw", "b.png", "a.png", "a.png.ovr", "b.pgw"):
            tar.add(f"in/{name}", name)
    imgbatch(f"{MOVE} a.tar out --unpack")
    assert list(tree("out")) == ["a.pgw", "a.png", "b.pgw", "b.png"]
    assert_in_place("in/a.png", "out/a.png")
    shutil.copy("a.tar", "b.tar")
    imgbatch(f"{MOVE} {{a,b}}.tar shards")
    for name in "ab":
        with tarfile.open(f"shards/{name}.tar") as tar:
            tar.extractall(f"from-{name}", filter="data")
        assert tree(f"from-{name}") == tree("out")


def test_masks_in_a_folder_of_their_own_and_a_renamed_class_map(imgbatch):
    placed("a.png", {"a.pgw": WORLD})
    save(Image.fromarray(HOLE.astype("u1")), "truth/a.png")
    put("truth/a.pgw", WORLD)
    imgbatch(f"{MOVE} in out --masks truth moved")
    imgbatch(f"{MOVE.replace(' --filter bilinear', '')} truth alone --format jpeg")
    assert tree("moved")["a.pgw"] == tree("alone")["a.pgw"] == tree("out")["a.pgw"]
    assert list(tree("alone")) == ["a.pgw", "a.png"]


def test_control_points_and_bands_are_kept_and_statistics_dropped(imgbatch):
    Path("in").mkdir()
    place = {"crs": "EPSG:32633", "gcps": [GroundControlPoint(10, 20, 5e5, 4e6)]}
    with rasterio.open("in/a.png", "w", "PNG", 64, 48, 1, dtype="uint8", **place) as dataset:
        dataset.write(np.asarray(noise(64, 48, "L")), 1)
    meaning = "<Description>höhe</Description><Scale>2</Scale>"
    placed("b.tif", {"b.tif.aux.xml": aux(bands(meaning + STATISTICS))})
    placed("c.tif", {"c.tif.aux.xml": aux(bands(STATISTICS))})
    imgbatch(f"{HALVE} in out")
    with rasterio.open("out/a.png") as a, rasterio.open("out/b.tif") as b:
        [point], crs = a.gcps
        assert (point.row, point.col, point.x, crs) == (5, 10, 5e5, "EPSG:32633")
        assert (b.descriptions[0], b.scales[0], b.tags(1)) == ("höhe", 2, {})
    assert "c.tif.aux.xml" not in tree("out")
    imgbatch(f"{HALVE} --color gray in gray")
    assert "b.tif.aux.xml" not in tree("gray")


@pytest.mark.parametrize(
    ("format_name", "within"), [("tiff", 0), ("png", 0), ("jpeg", 15), ("webp", 15)]
)
def test_no_data_is_never_blended(imgbatch, format_name, within):
    flat = np.where(HOLE, 7, 200).astype("u1")
    gray = Image.fromarray(flat)
    indexed = Image.fromarray(HOLE.astype("u1"))
    indexed.putpalette([200, 200, 200, 9, 9, 9])
    color = "<Metadata><MDI key='NODATA_VALUES'>7 7 7</MDI></Metadata>"
    for name, image, said in [
        ("gray.png", gray, no_data(7)),
        ("rgb.bmp", gray.convert("RGB"), no_data(7, 3)),
        ("rgba.png", gray.convert("RGBA"), no_data(7, 4)),
        ("color.tif", gray.convert("RGB"), color),
        ("indexed.png", indexed, no_data(1)),
    ]:
        save(image, f"in/{name}")
        put(f"in/{name}.aux.xml", aux(said))
    put("in/overruled.tif", by_gdal(flat[..., None], nodata=200))
    put("in/overruled.tif.aux.xml", aux(no_data(7)))
    profile = {"dtype": "uint8", **ON_THE_MAP}
    with rasterio.open("in/keyed.png", "w", "PNG", 64, 48, 1, nodata=7, **profile) as dataset:
        dataset.write(flat, 1)
    save(gray, "in/holed.tif")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open("in/holed.tif", "r+") as each:
        each.write_mask(~HOLE)
    records = imgbatch(f"{HALVE} in out --json --format {format_name}").records
    assert len(records) == 8
    for record in records:
        assert_flat_with_a_hole(f"out/{record['output']}", 200, within)


def test_an_unchanged_jpeg_keeps_its_bytes_and_its_files(imgbatch):
    placed("a.jpg", {"a.jgw": WORLD, "a.jpg.aux.xml": aux(no_data(255, 3))})
    [record] = imgbatch("resize --size 64x48 in out --json").records
    assert record["status"] == "unchanged"
    assert_in_place("in/a.jpg", "out/a.jpg", 1)
    with rasterio.open("out/a.jpg") as dataset:
        assert dataset.nodatavals == (255, 255, 255)


def test_padding_is_missing_and_no_data_is_converted(imgbatch):
    save(Image.fromarray(np.full((48, 64), 200, "u1")), "in/a.png")
    put("in/a.png.aux.xml", aux(no_data(7)))
    imgbatch("pad-square --color rgb --dtype uint16 in out")
    with rasterio.open("out/a.png") as dataset:
        assert dataset.nodatavals == (7 * 257,) * 3
        assert dataset.read(masked=True).mask.mean() == 1 / 4


def test_two_images_may_share_a_projection(imgbatch):
    placed("a.png", {"a.pgw": WORLD, "a.prj": b"any"})
    placed("a.tif", {"a.tfw": WORLD})
    imgbatch(f"{HALVE} in out")
    assert list(tree("out")) == list(tree("in"))


def test_a_single_file(imgbatch):
    put("a.tif", by_gdal(np.where(HOLE, -9999, 512.25).astype("f4")[..., None]))
    put("a.tif.aux.xml", aux(no_data(-9999)))
    assert imgbatch(f"{HALVE} a.tif -").stdout
    put("a.tfw", WORLD)
    imgbatch(f"{HALVE} a.tif b.tif")
    assert_flat_with_a_hole("b.tif", 512.25, 1e-3)
    with rasterio.open("a.tif") as before, rasterio.open("b.tif") as after:
        assert after.transform.almost_equals(before.transform @ Affine.scale(2))
    assert "several files" in imgbatch(f"{HALVE} a.tif -", status=1).stderr


def test_bad_files_fail_by_name(imgbatch):
    bad = {
        "a.pgw": (b"1\n2\n", "six numbers"),
        "b.png.aux.xml": (b"<PAMDataset>", "well-formed"),
        "c.png.aux.xml": (aux(no_data(0)), "all bands"),
        "d.png.aux.xml": (aux("<Metadata domain='RPC'/>"), "RPC"),
        "e.png.aux.xml": (aux(no_data("none", 3)), "'none'"),
        "f.png.msk": (by_gdal(np.zeros((2, 2, 1), "u1")), "is 2x2"),
    }
    for name, (data, _) in bad.items():
        placed(f"{name[0]}.png", {name: data})
    errors = {
        r["input"][0]: r["error"] for r in imgbatch(f"{HALVE} in out --json", status=1).records
    }
    for name, (_, cause) in bad.items():
        assert name in errors[name[0]]
        assert cause in errors[name[0]]
    assert not tree("out")
