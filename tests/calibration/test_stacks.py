"""A stack keeps its axes, and its sizes and spacing are true of the output."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.codecs.tiffs import by_tifffile, put

STACK = np.random.default_rng(0).integers(0, 60000, (2, 3, 2, 20, 30), "uint16")
BYTES = (STACK >> 8).astype("uint8")
SPACED = {"resolution": (4, 2), "photometric": "minisblack"}
OME = {"axes": "TZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 3.0}
IMAGEJ = {"axes": "TZCYX", "spacing": 3.0, "unit": "um", "xorigin": 10, "yorigin": 4, "max": 99.0}
FILES = {
    "imagej": by_tifffile(STACK, imagej=True, metadata=IMAGEJ, **SPACED),
    "imagej_in_one_page": by_tifffile(STACK, imagej=True, truncate=True, metadata=IMAGEJ),
    "imagej_rgb": by_tifffile(np.moveaxis(BYTES, 1, -1), imagej=True, metadata={"axes": "TZYXS"}),
    "ome": by_tifffile(STACK, ome=True, metadata=OME, compression="zlib", **SPACED),
    "ome_planes": by_tifffile(
        np.moveaxis(BYTES, 1, 2), ome=True, photometric="rgb", metadata={"axes": "TZSYX"}
    ),
    "shaped": by_tifffile(STACK, metadata={"axes": "TZCYX"}, compression="lzw", **SPACED),
    "shaped_planes": by_tifffile(BYTES.reshape(3, 4, 20, 30), photometric="rgb", planarconfig=2),
    "shaped_unit_axes": by_tifffile(STACK[:1, :, :1, ..., None], metadata={"axes": "TZCYXS"}),
}


def in_planes(series):
    """With height and width last."""
    array = series.asarray()
    return np.moveaxis(array, -1, -3) if series.axes.endswith("S") else array


@pytest.mark.parametrize("option", ["", "--keep-metadata"])
def test_axes_are_kept_and_each_plane_is_pillows(imgbatch, option):
    for name, data in FILES.items():
        put(f"in/{name}.tif", data)
    imgbatch(f"resize --size 15x8 {option} in out")
    for name in FILES:
        with (
            tifffile.TiffFile(f"in/{name}.tif") as old,
            tifffile.TiffFile(f"out/{name}.tif") as new,
        ):
            [before], [after] = old.series, new.series
            assert (after.kind, after.axes) == (before.kind, before.axes)
            source = in_planes(before)
            planes = [
                Image.fromarray(plane).resize((15, 8)) for plane in source.reshape(-1, 20, 30)
            ]
            expected = np.reshape(planes, (*source.shape[:-2], 8, 15))
            np.testing.assert_array_equal(in_planes(after), expected, strict=True)


def test_spacing_follows_a_resize_and_a_turn(imgbatch):
    for name in ("imagej", "ome", "shaped"):
        put(f"in/{name}.tif", FILES[name])
    imgbatch("run --step 'resize --size 15x4' --step 'rotate --angle 90 --expand' in out")
    for name in ("imagej", "ome", "shaped"):
        with tifffile.TiffFile(f"out/{name}.tif") as file:
            assert file.pages.first.resolution == pytest.approx((1 / 2.5, 1 / 0.5))
    with tifffile.TiffFile("out/imagej.tif") as file:
        assert file.series[0].dataoffset  # ImageJ reads an uncompressed stack as one run
        expected = {"spacing": 3, "unit": "um", "xorigin": 0.8, "yorigin": 10, "max": 99}
        assert {key: file.imagej_metadata[key] for key in expected} == pytest.approx(expected)
    with tifffile.TiffFile("out/ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [pixels[f"Size{axis}"] for axis in "XYZ"] == [4, 15, 3]
        assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx([2.5, 0.5, 3])


@pytest.mark.parametrize(
    ("command", "dtype", "samples"),
    [("normalize", "float32", ()), ("flip --vertical --color rgb --dtype uint8", "uint8", (3,))],
)
def test_a_description_follows_the_samples(imgbatch, command, dtype, samples):
    for name in ("imagej", "ome", "shaped"):
        put(f"in/{name}.tif", FILES[name])
    imgbatch(f"{command} in out")
    for name in ("imagej", "ome", "shaped"):
        with tifffile.TiffFile(f"out/{name}.tif") as file:
            assert (file.series[0].kind, file.series[0].dtype) == (name, dtype)
            assert file.asarray().shape == STACK.shape + samples
            assert "max" not in (file.imagej_metadata or {})


def ome(images):
    return (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:1">'
        + "".join(
            f'<Image ID="Image:{uuid}" Name="µ"><AcquisitionDate>Secret</AcquisitionDate>'
            '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="30" SizeY="20" '
            'SizeZ="3" SizeC="1" SizeT="1"><Channel ID="Channel:0:0" Name="DAPI"/>'
            f'<TiffData PlaneCount="3"><UUID FileName="Stale.tif">urn:uuid:{uuid}</UUID></TiffData>'
            '</Pixels><ROIRef ID="ROI:0"/><AnnotationRef ID="Annotation:0"/></Image>'
            for uuid in images
        )
        + '<StructuredAnnotations><XMLAnnotation ID="Annotation:0"><Value>Stale</Value>'
        '</XMLAnnotation></StructuredAnnotations><ROI ID="ROI:0" Name="Stale"/></OME>'
    ).encode()


def described(planes, text):
    return by_tifffile(planes, description=text, metadata=None, photometric="minisblack")


def test_ome_says_nothing_of_old_regions_or_other_files(imgbatch):
    put("in/a.tif", described(STACK[0, :, 0], ome([2, 1])))
    imgbatch("crop --size 8 in out")
    with tifffile.TiffFile("out/a.tif") as file:
        [series], text = file.series, file.ome_metadata
        assert (series.kind, series.axes, series.name) == ("ome", "ZYX", "µ")
        np.testing.assert_array_equal(series.asarray(), STACK[0, :, 0, 6:14, 11:19])
    assert "DAPI" in text
    assert not any(word in text for word in ("Stale", "Secret", "Ref", "Image:2"))


NESTED = b"<a>" * 50_000 + b"</a>" * 50_000


def test_a_description_of_other_pages_is_dropped(imgbatch):
    nested = ome([1]).replace(b'Z="3"', b'Z="2"').replace(b"<Channel", NESTED + b"<Channel")
    texts = [
        nested,
        ome([1]),
        ome([2]),
        "ImageJ=1.54f\nimages=6\nslices=6\n",
        '{"shape": [6, 40, 60]}',
    ]
    for number, text in enumerate(texts):
        put(f"in/{number}.tif", described(STACK[0, 0], text))
    for record in imgbatch("flip --vertical --keep-metadata --json in out").records:
        assert record["notes"] == [
            "stack description dropped, as it tells of other planes than this file has"
        ]
        with tifffile.TiffFile(f"out/{record['output']}") as file:
            assert not file.pages.first.description
            np.testing.assert_array_equal(file.asarray(), STACK[0, 0, :, ::-1])


def test_no_spacing_is_made_up(imgbatch):
    put("in/a.tif", by_tifffile(BYTES[0, 0, 0]))
    imgbatch("resize --size 16 in square")
    imgbatch("flip --vertical --format png square out")
    assert Image.open("out/a.png").size == (16, 16)


def test_another_format_says_that_it_lost_the_axes(imgbatch):
    put("in/a.tif", FILES["imagej_in_one_page"])
    [record] = imgbatch("flip --vertical --format npy --json in out").records
    assert record["notes"] == ["stack axes dropped"]
    np.testing.assert_array_equal(np.load("out/a.npy"), STACK.reshape(12, 20, 30, 1)[:, ::-1])
