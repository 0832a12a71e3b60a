"""COCO, VOC, labelme, captions and tables; and what is copied or left behind."""

import json
from xml.etree import ElementTree

import pytest
from pycocotools.coco import COCO

from imgbatch import UsageError
from tests.labels.datasets import voc_box, voc_file
from tests.layouts.making import ROW, coco, put, run, text
from tests.support import run_here, tree


def boxes(name):
    loaded = COCO(f"out/{name}")
    return {loaded.imgs[a["image_id"]]["file_name"]: a["bbox"] for a in loaded.anns.values()}


@pytest.mark.parametrize(
    ("images", "file"),
    [
        ("{}2017/", "annotations/instances_{}2017.json"),
        ("images/{}/", "annotations/{}.json"),
        ("{}/", "{}/_annotations.coco.json"),
        ("{}/data/", "{}/labels.json"),
    ],
)
def test_each_coco_file_finds_its_own_split_among_equal_names(images, file):
    for left, split in enumerate(("train", "val")):
        put(
            {
                images.format(split) + "1.jpg": None,
                file.format(split): coco("1.jpg", box=[left, 5, 9, 9]),
            }
        )
    put({images.format("val") + "2.jpg": None})
    run(format="png", exclude=images.format("train") + "*.jpg")
    assert boxes(file.format("train")) == {}
    assert boxes(file.format("val")) == {"1.png": [1, 30, 9, 9]}


def test_some_images_of_a_coco_file_may_lie_in_images_beside_it():
    put(dict.fromkeys(["val/a.jpg", "val/b.jpg", "val/images/c.jpg", "val/other/d.jpg"]))
    put({"val/all.json": coco("a.jpg", "b.jpg", "c.jpg", "d.jpg")})
    assert run().orphans == ["in/val/all.json: d.jpg"]
    assert list(boxes("val/all.json").values()) == [[10, 30, 20, 10]] * 3


def test_several_coco_files_of_one_image_stay_apart():
    put({"a.jpg": None, "one.json": coco("a.jpg"), "two.json": coco("a.jpg", box=[0, 0, 5, 5])})
    put({"results.json": "[]", "other.json": coco("absent.jpg")})
    assert run().left_behind == ["other.json", "results.json"]
    assert (boxes("one.json"), boxes("two.json")) == (
        {"a.jpg": [10, 30, 20, 10]},
        {"a.jpg": [0, 25, 5, 5]},
    )


def test_a_cut_coco_file_refuses_the_run():
    put({"a.jpg": None, "all.json": json.dumps(coco("a.jpg"))[:-9]})
    with pytest.raises(UsageError, match=r"'in/all.json' is not JSON.*--images-only"):
        run()
    run(exclude="*.json")


def test_voc_and_its_image_sets():
    xml = voc_file(voc_box((1, 1, 100, 50)))
    put({"JPEGImages/a.jpg": None, "JPEGImages/bad.jpg": b"", "Visualization/a.jpg": None})
    put({"Annotations/a.xml": xml, "Annotations/lost.xml": xml, "JPEGImages/a.xml": "<xmp/>"})
    put({"ImageSets/Main/cat_val.txt": "a -1\r\nbad  1\r\n"})
    run_here("pad-square", copies=2)
    box = ElementTree.parse("out/Annotations/a_1.xml").find(".//bndbox")
    assert [side.text for side in box] == ["1", "26", "100", "75"]
    assert tree("out")["ImageSets/Main/cat_val.txt"] == b"a_0 -1\r\na_1 -1\r\n"
    assert not any("lost" in name or "JPEGImages/a_0.xml" in name for name in tree("out"))


@pytest.mark.parametrize("name", ["images/a.json", "labels/a.json"])
def test_labelme_beside_its_image_or_in_a_folder(name):
    shape = {"label": "thing", "shape_type": "point", "points": [[7, 9]]}
    put({"images/a.jpg": None, name: {"shapes": [shape], "imagePath": "a.jpg", "imageData": "AA"}})
    assert run().recognised == ["labelme: 1 file"]
    moved = json.loads(text(name))
    assert (moved["shapes"][0]["points"], moved["imageData"]) == ([[7, 34]], None)


def test_captions_go_with_each_output():
    captions = {"a.txt": "é\r\n", "a.caption": "b", "a.cls": "3", "a.json": "{}", "a.jpg.txt": "c"}
    put({"a.jpg": None, "captions/a.txt": "d", "lone.txt": "e", "a.xmp": "f"} | captions)
    assert run(copies=2, format="png").left_behind == ["a.xmp", "lone.txt"]
    for name, caption in (captions | {"captions/a.txt": "d"}).items():
        assert tree("out")[name.replace("a.", "a_1.").replace("jpg", "png")] == caption.encode()


def test_two_images_may_share_a_caption():
    put({"a.jpg": None, "a.png": None, "a.txt": "a wall", "a.json": {"text": "a wall"}})
    run()
    assert tree("out").keys() == tree("in").keys()
    assert {record.status for record in run_here("pad-square")} == {"skipped"}


def test_a_table_has_a_true_row_for_each_output_of_every_run():
    rows = [{"file_name": f"x/{n}.jpg", "text": n, "width": 100, "height": 50} for n in "abc"]
    put({"train/metadata.jsonl": "\n".join(map(json.dumps, rows)), "train/x/c.jpg": b""})
    put({"train/x/a.jpg": None, "train/x/b.jpg": None})
    for share in range(2):
        run_here("pad-square", format="png", shard=(share, 2))
    assert list(map(json.loads, text("train/metadata.jsonl").splitlines())) == [
        {"file_name": f"x/{n}.png", "text": n, "width": 100, "height": 100} for n in "ab"
    ]


@pytest.mark.parametrize("name", ["metadata.jsonl", "a.json"])
def test_unknown_coordinates_fail_their_sample_until_they_are_let_through(name):
    put({"a.jpg": None, "mailbox.jpg": None, name: {"file_name": "a.jpg", "bbox": [9, 9, 20, 20]}})
    assert "--as-is bbox" in run_here("pad-square")[0].error
    run(as_is="*box*")
    assert json.loads(text(name))["bbox"] == [9, 9, 20, 20]
    assert tree("out")["mailbox.jpg"] != tree("in")["mailbox.jpg"]


def test_what_is_copied_and_what_is_left_behind(imgbatch):
    copied = dict.fromkeys(["README.md", "LICENSE", "x/classes.txt", "obj.names"], "words")
    left = {"labels.txt": "a.jpg 1 2 30 40", "train.txt": "a.jpg 1,2,30,40,0", "gps.csv": "1,2"}
    put({"a.jpg": None, "a.srt": "s", "logos/b.png": None} | copied | left)
    for line in ("pad-square --dry-run in out", "check in", "pad-square in out"):
        result = imgbatch(line)
        said = result.stderr + result.stdout.decode()
        assert "recognised: copied: LICENSE, README.md" in said
        assert "left behind: a.srt, gps.csv, labels.txt, train.txt (--as-is" in said
    assert tree("out").keys() == {"a.jpg", "logos/b.png", *copied}
    run(target="more", as_is=["*.srt", "*.csv", "logos/*"], copies=2)
    assert {"a_0.srt", "a_1.srt", "gps.csv"} < tree("more").keys()
    assert tree("more")["logos/b.png"] == tree("in")["logos/b.png"]


def test_check_reads_every_label_that_it_recognises(imgbatch):
    put({f"images/{n}.jpg": None for n in "ab"} | {"labels/a.txt": ROW, "labels/b.txt": "0 1 x"})
    result = imgbatch("check in", status=1)
    assert "labels/b.txt: line 1" in result.stderr
    assert b"recognised: YOLO: 2 labels" in result.stdout
