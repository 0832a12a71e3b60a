"""A dropped sample leaves no trace in the labels, tables and lists."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools.coco import COCO

from imgbatch import UsageError
from tests.cleaning.making import SOURCES, dropped, write_parquet
from tests.layouts.making import ROW, class_map, coco, put, text
from tests.scale.archives import encoded, make_tar, names_in
from tests.support import photo, run_here, save, tree

# Each way of dropping `b`: before the run, from its header, and from its pixels.
WAYS = {
    "duplicates": photo(100, 50),
    "aspect-over=2": photo(100, 49, 1),
    "blank": Image.new("RGB", (100, 50)),
}


@pytest.fixture(params=WAYS)
def rule(request):
    return request.param


def images(rule, folder=""):
    pictures = photo(100, 50), WAYS[rule], photo(100, 50, 2)
    return {f"{folder}{name}.jpg": each for name, each in zip("abc", pictures, strict=True)}


def run(rule, steps="pad-square", source="in", **options):
    records = run_here(steps, source, drop=rule, **options)
    assert [record.error for record in records if record.error] == []
    assert list(dropped(records)) == ["b"]


def yolo(rule):
    return {
        **images(rule, "images/"),
        **{f"labels/{name}.txt": ROW for name in "abc"},
        "train.txt": "".join(f"./images/{name}.jpg\n" for name in "abc"),
        "data.yaml": "train: train.txt\nval: train.txt\nnames: [thing]\n",
    }


def test_yolo_labels_and_list_lines(rule):
    put(yolo(rule))
    run(rule)
    assert [name for name in tree("out") if "/" in name] == [
        *("images/a.jpg", "images/c.jpg", "labels/a.txt", "labels/c.txt")
    ]
    assert text("train.txt").split() == ["./images/a.jpg", "./images/c.jpg"]


def test_a_whole_dataset_in_a_tar(rule):
    put(yolo(rule), "folder")
    make_tar("in/set.tar", tree("folder").items())
    run(rule)
    shutil.unpack_archive("out/set.tar", "unpacked")
    run_here("pad-square", "folder", "expected", drop=rule)
    assert tree("unpacked") == tree("expected")


def test_coco_entries(rule):
    put({**images(rule), "coco.json": coco("a.jpg", "b.jpg", "c.jpg")})
    run(rule, "convert")
    read = COCO("out/coco.json")
    assert [image["file_name"] for image in read.imgs.values()] == ["a.jpg", "c.jpg"]
    assert [read.imgs[each["image_id"]]["file_name"] for each in read.anns.values()] == [
        *("a.jpg", "c.jpg")
    ]


def test_voc_files_masks_and_image_sets(rule):
    put(pictures := images(rule, "JPEGImages/"))
    for name, picture in zip("abc", pictures.values(), strict=True):
        xml = f"<annotation><filename>{name}.jpg</filename></annotation>"
        mask = class_map("P").resize(picture.size)
        put({f"Annotations/{name}.xml": xml, f"SegmentationClass/{name}.png": mask})
    put({"ImageSets/Main/train.txt": "a\nb\nc\n"})
    run(rule)
    assert sorted(Path(name).stem for name in tree("out")) == [*"aaaccc", "train"]
    assert text("ImageSets/Main/train.txt") == "a\nc\n"


def test_rows_of_tables(rule):
    rows = [{"file_name": f"{name}.jpg", "text": name} for name in "abc"]
    put(images(rule))
    put({"metadata.jsonl": "".join(json.dumps(row) + "\n" for row in rows)})
    put({"labels.csv": "image,class\na.jpg,x\nb.jpg,y\nc.jpg,z\n"})
    run(rule)
    assert list(map(json.loads, text("metadata.jsonl").splitlines())) == rows[::2]
    assert [row["class"] for row in csv.DictReader(text("labels.csv").splitlines())] == ["x", "z"]


def test_rows_of_img2datasets_table(rule):
    make_tar("in/00000.tar", [(name, encoded(each)) for name, each in images(rule).items()])
    write_parquet("in/00000.parquet", [{"key": key, "caption": key} for key in "abc"])
    run(rule)
    assert names_in("out/00000.tar") == ["a.jpg", "c.jpg"]
    assert pq.read_table("out/00000.parquet")["key"].to_pylist() == ["a", "c"]


def test_a_twin_that_comes_later_takes_the_entries_of_an_earlier_output():
    put({**images("duplicates"), "coco.json": coco("a.jpg", "b.jpg", "c.jpg")})
    put({"a.jpg": photo(100, 50, 9)})
    run_here("convert", drop="duplicates")
    put({"a.jpg": photo(100, 50)})
    run("duplicates", "convert")
    assert list(tree("out")) == ["a.jpg", "c.jpg", "coco.json"]
    assert len(COCO("out/coco.json").anns) == 2


def test_unlabelled_is_no_shape_and_an_empty_mask():
    empty = Image.fromarray(np.zeros((50, 100), np.uint8))
    put({f"images/{name}.jpg": None for name in "abc"})
    put({"labels/a.txt": ROW, "labels/b.txt": ""})
    put({"masks/a.png": empty, "masks/b.png": empty, "masks/c.png": class_map()})
    run("unlabelled")


def objects(name):
    boxes = [] if name == "b" else [[60.0, 25.0, 20.0, 10.0]]
    return {"objects": {"bbox": boxes, "area": [200.0] * len(boxes)}}


def test_unlabelled_rows_of_parquet():
    files = {name: encoded(photo(100, 50, seed)) for seed, name in enumerate("abc")}
    rows = [{"image": {"bytes": files[n], "path": f"{n}.jpg"}, **objects(n)} for n in files]
    write_parquet("in/train.parquet", rows)
    run("unlabelled")
    assert pq.read_table("out/train.parquet").num_rows == 2


def test_unlabelled_samples_of_tars():
    rows = {"a": ROW, "b": "", "c": ROW}
    image = encoded(photo(100, 50))
    members = [((f"{n}.jpg", image), (f"{n}.yolo.txt", rows[n].encode())) for n in rows]
    make_tar("in/0.tar", [member for each in members for member in each])
    run("unlabelled", shard_size=2)
    assert list(tree("out")) == ["00000.tar"]


@pytest.mark.parametrize("kind", ["folder", "zip", "parquet"])
def test_unlabelled_is_refused_where_it_would_drop_everything(kind):
    with pytest.raises(UsageError, match="found no shapes or masks"):
        run_here("convert", SOURCES[kind](), drop="unlabelled")


@pytest.mark.parametrize(
    ("label", "text"), [("images/b.txt", "a caption"), ("labels/b.txt", "0 0.5 0.5 0.2 0.2\n")]
)
def test_of_equal_twins_the_labelled_one_is_kept(imgbatch, label, text):
    for name in ("b (1)", "b"):
        save(photo(64, 48), f"in/images/{name}.png")
    put({label: text})
    imgbatch("convert --drop duplicates in out")
    assert tree("out").keys() == {"images/b.png", label}
    save(photo(64, 48).resize((96, 72)), "in/images/large.png")
    said = imgbatch("convert --drop near-duplicates in other").stderr
    assert "dropping 1 labelled image for a larger twin" in said
