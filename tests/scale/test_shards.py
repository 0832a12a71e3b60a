"""--shard I/N."""

import json
import os
from pathlib import Path

import pytest
from PIL import Image

from tests.scale.archives import RESIZE, captioned, make_tar
from tests.scale.background import side_by_side
from tests.support import make_photos, tree


def write_coco(paths):
    images = [
        dict(
            zip(("width", "height"), Image.open(path).size, strict=True), id=n, file_name=path.name
        )
        for n, path in enumerate(paths)
    ]
    boxes = [
        {"id": n, "image_id": n, "category_id": 1, "bbox": [2, 3, 10, 12]}
        for n in range(len(paths))
    ]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}
    Path("coco.json").write_text(json.dumps(document))


def test_shards_at_once_equal_the_whole_run_with_attributes_and_coco(imgbatch):
    write_coco(make_photos("in", 40))
    line = "random-resized-crop --size 16 --save-attrs --coco coco.json {0}/coco.json in {0}"
    imgbatch(line.format("whole"))
    side_by_side(f"{line.format('out')} -j 1 --shard {index}/4" for index in range(4))
    assert tree("out") == tree("whole")
    assert len(json.loads(tree("out")["coco.json"])["images"]) == 40


@pytest.mark.parametrize("words", ["tars", "--shard-size 3 photos"])
def test_shards_of_tars_equal_the_whole_run(imgbatch, words):
    make_photos("photos", 10)
    for n in range(4):
        make_tar(f"tars/{n}.tar", captioned(n + 1))
    imgbatch(f"{RESIZE} --save-attrs {words} whole")
    side_by_side(f"{RESIZE} -j 1 --shard {index}/3 {words} out" for index in range(3))
    assert "10 skipped" in imgbatch(f"{RESIZE} --save-attrs {words} out").stderr
    assert tree("out") == tree("whole")


def test_a_files_shard_depends_on_its_path_alone(imgbatch):
    make_photos("in", 12)
    line = f"{RESIZE} --dry-run --json --shard 1/3 in out"
    before = [record["input"] for record in imgbatch(line).records]
    assert before == ["008.jpg", "009.jpg"]
    os.remove("in/000.jpg")
    assert [record["input"] for record in imgbatch(line).records] == before


@pytest.mark.parametrize("words", ["", "--shard-size 10"])
def test_two_runs_of_one_shard_do_not_corrupt_each_other(imgbatch, words):
    make_photos("in", 60)
    line = f"resize --shorter 300 -j 1 --shard 0/2 --save-attrs {words} in"
    imgbatch(f"{line} alone")
    side_by_side([f"{line} out"] * 2)
    assert tree("out") == tree("alone")
    assert tree("out", hidden=True).keys() == tree("alone", hidden=True).keys()
