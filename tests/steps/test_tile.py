"""Tiles: where they are, their pixels, and their labels."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pycocotools.coco import COCO

from imgbatch import Pipeline, SampleError, Tile, UsageError
from imgbatch.backends.cpu import backend
from tests.codecs.tiffs import ON_THE_MAP, by_gdal
from tests.support import COMMAND, assert_same, noise, photo, pixels, run_here, save, tree

pytestmark = pytest.mark.usefixtures("imgbatch")


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("side", "tile", "overlap", "starts"),
    [  # from SAHI 0.12's get_slice_bboxes
        (1000, 512, 0.2, [0, 410, 488]),
        (922, 512, 0.2, [0, 410]),
        (1024, 512, 0, [0, 512]),
        (513, 512, 0.5, [0, 1]),
        (300, 512, 0.2, [0]),
        (25, 10, 0.25, [0, 8, 15]),
    ],
)
def test_tiles_are_sahis_and_their_pixels_pillows(device, side, tile, overlap, starts):
    save(image := noise(side, 7), "in/a.png")
    records = run_here([Tile(size=tile, overlap=overlap)], device=device)
    assert [record.output for record in records] == [f"a_{x}_0.png" for x in starts]
    assert [record.box for record in records] == [(x, 0, min(side, x + tile), 7) for x in starts]
    for record in records:
        assert_same(f"out/{record.output}", image.crop(record.box))


def test_a_short_side_is_padded_only_with_a_fill():
    [first, second] = Pipeline("tile --size 8x6 --fill 9").apply([image := noise(12, 4)])
    assert_same(pixels(second)[:4], pixels(image)[:, 4:])
    assert (pixels(first)[4:] == 9).all()
    assert first.size == (8, 6)


@pytest.mark.parametrize(
    "before",
    [
        "resize --scale 1.5",
        "rotate --angle 20 --expand",
        "pad-square",
        "normalize",
        "color-jitter --shift 1",
    ],
)
def test_in_a_chain_the_steps_before_are_done_once(device, monkeypatch, before):
    image, passes = np.asarray(noise(90, 70)), []
    [whole] = Pipeline(before).apply([image], ["a"])
    launch = backend.launch
    monkeypatch.setattr(
        backend, "launch", lambda step, *rest: (passes.append(step), launch(step, *rest))
    )
    steps = [before, "tile --size 32 --overlap 0", "flip --horizontal", "pad --size 33 --fill 7"]
    tiles = Pipeline(steps, device=device).apply([image], ["a"])
    assert sum(step.result.width * step.result.height >= whole[..., 0].size for step in passes) <= 1
    assert len(tiles) >= 9
    for tile, part in ((tiles[0], whole[:32, :32]), (tiles[-1], whole[-32:, -32:])):
        assert_same(tile[:32, :32], part[:, ::-1])
        assert (tile[32] == 7).all()


def test_each_tile_draws_for_itself():
    tiles = Pipeline(["tile --size 2x1 --overlap 0", "flip --horizontal --probability 0.5"])
    firsts = [tile[0, 0] for tile in tiles.apply([np.tile(np.uint8([0, 1]), (1, 60))], ["a"])]
    assert 15 < sum(firsts) < 45


def test_absurd_numbers_of_tiles_are_refused():
    with pytest.raises(UsageError, match="--overlap"):
        Tile(size=640, overlap=0.999)
    with pytest.raises(SampleError, match="160,000 tiles"):
        Pipeline("tile --size 1").apply([np.zeros((400, 400), np.uint8)])


def scene(count=30):
    """Boxes in a picture of 200x120, in every format."""
    rng, boxes = random.Random(0), []
    for _ in range(count):
        left, top = rng.randrange(180), rng.randrange(100)
        boxes.append((left, top, left + rng.randint(3, 20), top + rng.randint(3, 20)))
    save(photo(200, 120), "in/images/a.jpg")
    rows = (
        f"0 {(a + c) / 400} {(b + d) / 240} {(c - a) / 200} {(d - b) / 120}\n"
        for a, b, c, d in boxes
    )
    put("in/labels/a.txt", "".join(rows))
    sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (
        f"<object><bndbox>{sides.format(a + 1, b + 1, c, d)}</bndbox></object>"
        for a, b, c, d in boxes
    )
    put("in/Annotations/a.xml", f"<annotation>{''.join(objects)}</annotation>")
    shapes = [
        {"label": "x", "shape_type": "rectangle", "points": [box[:2], box[2:]]} for box in boxes
    ]
    put("in/images/a.json", json.dumps({"shapes": shapes, "imagePath": "a.jpg"}))
    annotations = [
        {"id": n, "image_id": 7, "category_id": 1, "bbox": [a, b, c - a, d - b]}
        for n, (a, b, c, d) in enumerate(boxes)
    ]
    images = [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 120}]
    put("in/coco.json", json.dumps({"images": images, "annotations": annotations}))
    return boxes


def test_every_format_has_the_boxes_that_shapely_cuts():
    boxes = [shapely.box(*box) for box in scene()]
    records = run_here("tile --size 64", min_visibility=0.3)
    coco = COCO("out/coco.json")
    assert len(records) == len(coco.imgs) == 12
    for record, image in zip(records, coco.imgs.values(), strict=True):
        cuts = [(box & shapely.box(*record.box), box.area) for box in boxes]
        kept = [cut.bounds for cut, area in cuts if cut.area >= 0.3 * area]
        expected = np.reshape(kept, (-1, 2, 2)) - record.box[:2]
        stem = Path(record.output).stem
        assert image["file_name"] == f"{stem}.jpg"
        in_coco = np.reshape([each["bbox"] for each in coco.imgToAnns[image["id"]]], (-1, 2, 2))
        np.testing.assert_allclose(in_coco.cumsum(axis=1), expected)
        rows = np.reshape(Path(f"out/labels/{stem}.txt").read_text().split(), (-1, 5)).astype(float)
        np.testing.assert_allclose(rows[:, 1:3] * 64, expected.mean(axis=1), atol=1e-3)
        shapes = json.loads(Path(f"out/images/{stem}.json").read_text())["shapes"]
        np.testing.assert_allclose(np.reshape([s["points"] for s in shapes], (-1, 2, 2)), expected)
        xml = Path(f"out/Annotations/{stem}.xml").read_text()
        in_voc = [int(end.split("<")[0]) for end in xml.split("<xmax>")[1:]]
        assert in_voc == [end[0] for start, end in expected if min(end - start) > 1]
    assert len(coco.anns) == sum(map(len, coco.imgToAnns.values())) > len(boxes)


def test_coco_ids_depend_on_no_jobs_or_shard():
    for name, width in {"a": 100, "b": 30, "c": 70, "d": 40}.items():
        save(photo(width, 30), f"in/{name}.jpg")
    images = [{"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate("abcd")]
    boxes = [{"id": n, "image_id": n, "bbox": [9, 9, 20, 9]} for n in range(4)]
    put("in/coco.json", json.dumps({"images": images, "annotations": boxes}))
    run_here("tile --size 32", target="whole", jobs=2)
    for share in (2, 0, 1):
        run_here("tile --size 32", shard=(share, 3))
    assert tree("out") == tree("whole")


def test_unlabelled_tiles_are_left_out_with_their_files(imgbatch):
    save(photo(96, 32), "in/images/a.jpg")
    save(photo(32, 32), "in/images/bare.jpg")
    mask = Image.new("L", (96, 32))
    mask.paste(3, (70, 5, 80, 20))
    save(mask, "in/masks/a.png")
    put("in/labels/a.txt", "0 0.1 0.5 0.1 0.5\n")
    put("in/images/a.caption", "words")
    put("in/metadata.csv", "file_name,width,height\nimages/a.jpg,96,32\nimages/bare.jpg,32,32\n")
    line = "tile --size 32 --overlap 0 --drop unlabelled --json in out"
    for status in ("written", "skipped"):
        result = imgbatch(line)
        assert [r["status"] for r in result.records] == [status] * 2 + ["filtered"] * 2
        assert "2  unlabelled" in result.stderr
    assert result.records[2]["box"] == [32, 0, 64, 32]
    assert {Path(name).stem for name in tree("out")} == {"a_0_0", "a_64_0", "metadata"}
    assert_same("out/masks/a_64_0.png", mask.crop((64, 0, 96, 32)))
    assert tree("out")["metadata.csv"].split()[1:] == [
        b"images/a_0_0.jpg,32,32",
        b"images/a_64_0.jpg,32,32",
    ]
    save(photo(9, 9), "plain/a.jpg")
    assert (
        "found no shapes or masks"
        in imgbatch("tile --size 9 --drop unlabelled plain x", status=2).stderr
    )


@pytest.mark.parametrize("before", [[], ["resize --scale 2"]])
def test_a_tile_of_a_geotiff_stays_on_the_map_with_its_no_data(before):
    heights = np.random.default_rng(0).integers(1, 9000, (40, 50, 1)).astype("int16")
    heights[10:30, 20:25] = -1
    put("in/a.tif", by_gdal(heights, nodata=-1, **ON_THE_MAP))
    run_here(before or "flip --vertical --probability 0", target="whole")
    records = run_here([*before, "tile --size 24"])
    with rasterio.open("whole/a.tif") as whole:
        for record in records:
            with rasterio.open(f"out/{record.output}") as tile:
                assert tile.nodata == -1
                assert_same(tile.read(), whole.read(window=whole.window(*tile.bounds)))


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_tiles_are_written_as_they_are_made():
    """They come to 16 times the picture's 12 MB."""
    save(photo(2000, 2000), "in/a.bmp")
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def peak(overlap):
        words = f"tile --size 256 --overlap {overlap} --device cpu in {overlap}".split()
        return int(subprocess.check_output([sys.executable, "-c", measure, *COMMAND, *words]))

    peak("0.1")  # compiles the kernel
    assert peak("0.75") - peak("0") < 30_000
    assert sum(map(os.path.getsize, Path("0.75").iterdir())) > 150e6


def test_a_voc_box_is_not_cut_to_one_pixel():
    save(photo(64, 32), "in/a.png")
    sides = "<xmin>10</xmin><ymin>5</ymin><xmax>33</xmax><ymax>20</ymax>"
    put(
        "in/a.xml",
        f"<annotation><object><name>a</name><bndbox>{sides}</bndbox></object></annotation>",
    )
    run_here("tile --size 32 --overlap 0")
    assert [b"<object>" in tree("out")[f"a_{x}_0.xml"] for x in (0, 32)] == [True, False]
