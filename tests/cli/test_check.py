import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from imgbatch import Pipeline
from tests.cleaning.making import SOURCES, as_folder, members, scraped, stem, write_parquet
from tests.layouts import making
from tests.scale.archives import encoded, make_tar, tar_bytes
from tests.support import make_photos, noise, photo, pixels, run_here, save, tree


def test_check_counts_the_good_and_lists_the_bad(imgbatch):
    save(photo(300, 200), "in/a.jpg")
    save(photo(300, 200), "in/b.jpg", orientation=6)
    save(noise(20, 20, "RGBA"), "in/c.png")
    whole = Path("in/a.jpg").read_bytes()
    Path("in/cut.jpg").write_bytes(whole[: len(whole) // 2] + b"\xff\xd9")
    before = tree(".", hidden=True)
    result = imgbatch("check in", status=1)
    report = re.sub(" +", " ", result.stdout.decode())
    for row in ("jpeg 2", "RGBA 1", "6 turn right 1", "128+ 2", "2:3 1", "3:2 1", "1:1 1"):
        assert f" {row} #" in report
    assert "4 images: 3 good, 1 bad" in report
    assert "cut.jpg: is a truncated JPEG" in result.stderr
    assert tree(".", hidden=True) == before


def test_check_for_scripts(imgbatch):
    save(noise(20, 10, "L"), "in/a.png")
    [record] = imgbatch("check --json in").records
    assert [record[f"input_{key}"] for key in ("format", "mode", "width")] == ["png", "grey", 20]
    assert imgbatch("check --json in/a.png").records == [record]


def report_of(imgbatch, source="in", status=0):
    return json.loads(imgbatch(f"check --report - {source}", status=status).stdout)


def findings_of(source="in", **options):
    with Pipeline(jobs=0, **options).check(source) as run:
        assert [record.error for record in run if record.error] == []
    return run.findings


def test_check_names_duplicates_leaks_and_blank_and_tiny_images(imgbatch):
    names = ["train/cat/a", "val/cat/b", "train/cat/c", "train/dog/d", "val/dog/e", "val/dog/f"]
    for number, name in enumerate(names):
        size = (120, 90) if name == "val/cat/b" else (160, 120)
        save(photo(160, 120, number // 2).resize(size), f"in/{name}.png")
    save(Image.new("L", (50, 50), 7), "in/val/cat/blank.png")
    save(noise(31, 50), "in/val/cat/tiny.png")
    said = imgbatch("check --report report.json --preview preview.png in").stdout.decode()
    assert "Duplicates: 3 groups" in said
    assert "  train, val: train/cat/a.png ~ val/cat/b.png\n" in said
    assert "  cat, dog: train/cat/c.png = train/dog/d.png\n" in said
    assert "Blank: 1\n  val/cat/blank.png\n" in said
    assert "under 32: 1\n  val/cat/tiny.png\n" in said
    report = json.loads(Path("report.json").read_text())
    groups = [[f"{name}.png" for name in names[at : at + 2]] for at in (0, 2, 4)]
    assert [group["images"] for group in report["duplicates"]] == groups
    assert [group["exact"] for group in report["duplicates"]] == [False, True, True]
    assert report["leaks"] == report["duplicates"][:2]
    assert (report["blank"], report["tiny"]) == (["val/cat/blank.png"], ["val/cat/tiny.png"])
    # Under the row of samples, the first group opens a row.
    sheet, thumbnail = Image.open("preview.png"), photo(160, 120).resize((224, 168))
    for left in (8, 240):
        cell = pixels(sheet.crop((left, 286, left + 224, 454))).astype(int)
        assert np.abs(cell - pixels(thumbnail)).mean() < 5


@pytest.mark.parametrize("kind", SOURCES)
def test_check_finds_the_same_in_any_source(imgbatch, kind):
    report = report_of(imgbatch, SOURCES[kind]())
    groups = [list(map(stem, group["images"])) for group in report["duplicates"]]
    assert (groups, report["leaks"]) == ([["b", "i"], ["h", "a"]], [])
    assert [stem(name) for name in (*report["blank"], *report["tiny"])] == ["f", "c"]


def test_check_finds_duplicates_in_a_pipe(imgbatch):
    report = json.loads(imgbatch("check --report - -", input=tar_bytes(members())).stdout)
    assert len(report["duplicates"]) == 2


def test_check_takes_namesakes_in_a_tar(imgbatch):
    files = scraped()
    make_tar("in/0.tar", [("x.jpg", files["h"]), ("y.jpg", files["b"]), ("x.jpg", files["a"])])
    assert "3 good" in imgbatch("check --preview preview.png in").stdout.decode()


def test_leaks_between_shards_and_between_their_classes(imgbatch):
    files = scraped()
    make_tar("in/train-0.tar", [("1.jpg", files["b"]), ("1.cls", b"3")])
    make_tar("in/train-1.tar", [("2.jpg", files["b"]), ("2.cls", b"4"), ("3.jpg", files["h"])])
    make_tar("in/val-0.tar", [("4.jpg", files["a"])])
    assert [leak.crosses for leak in findings_of().leaks] == [["3", "4"], ["train", "val"]]


def test_a_leak_between_splits_that_lists_tell(imgbatch):
    making.put({f"JPEGImages/{name}.jpg": photo(100, 50) for name in "ab"})
    making.put({"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n"})
    assert [leak.crosses for leak in findings_of().leaks] == [["train", "val"]]


def test_check_describes_what_drop_would_leave(imgbatch):
    said = imgbatch(f"check --drop near-duplicates --drop blank {as_folder()}").stdout.decode()
    assert "7 images: 7 good, 0 bad; 2 filtered (near-duplicates); 1 filtered (blank)" in said
    assert "Duplicates" not in said


@pytest.mark.parametrize("modes", [["RGB"], ["L"], ["RGB", "L", "RGBA", "P"], ["I;16"]], ids=str)
def test_mean_and_deviation_are_numpys(imgbatch, modes):
    values = []
    for number, mode in enumerate(modes * 3):
        image = photo(37 + 20 * number, 61, number).point(lambda level: level // 2)
        image = noise(40, 30, "RGBA", number) if mode == "RGBA" else image
        image = image.convert("L").convert(mode) if mode == "I;16" else image.convert(mode)
        save(image, f"in/{number}.png")
        shown = np.atleast_3d(image.convert("RGB") if len(modes) > 1 else image)
        values.append(shown.reshape(-1, shown.shape[-1]) / np.iinfo(shown.dtype).max)
    found, everything = findings_of(), np.concatenate(values)
    np.testing.assert_allclose(found.mean, everything.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(found.std, everything.std(axis=0), rtol=1e-9)


def test_the_line_for_normalize_can_be_pasted(imgbatch):
    make_photos("in", 3)
    [line] = re.findall("normalize .*", imgbatch("check in").stdout.decode())
    imgbatch(f"{line} --format npy in out")
    arrays = [np.load(path).reshape(-1, 3) for path in Path("out").glob("*.npy")]
    np.testing.assert_allclose(np.concatenate(arrays).mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.concatenate(arrays).std(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize("held", ["folder", "tar", "shards"])
def test_objects_per_class_and_wrong_labels(imgbatch, held):
    making.put({"images/a.jpg": None, "images/b.jpg": None, "classes.txt": "cat\ndog\n"})
    making.put({"labels/a.txt": making.ROW * 2, "labels/b.txt": "1 .5 .5 .1 .1\n2 .5 .5 .1 .1\n"})
    source = {"folder": "in", "tar": "in.tar", "shards": "shards"}[held]
    make_tar("in.tar", tree("in").items())
    run_here("convert", "in", "shards", shard_size=1)
    report = report_of(imgbatch, source, status=1)
    assert report["objects"] == {"cat": 2, "dog": 1, "2": 1}
    assert [(stem(each["image"]), each["problem"]) for each in report["wrong_labels"]] == [
        ("a", "1 repeated row"),
        ("b", "class 2 is not among the 2 that are listed"),
    ]


def test_a_yolo_file_of_boxes_and_polygons_is_named(imgbatch):
    polygon = "0 .1 .1 .5 .1 .5 .5\n"
    making.put({"images/a.jpg": None, "images/b.jpg": None, "labels/b.txt": polygon})
    making.put({"labels/a.txt": making.ROW + polygon})
    [wrong] = report_of(imgbatch, "in")["wrong_labels"]
    assert (wrong["file"], wrong["fatal"]) == ("labels/a.txt", False)
    assert "both boxes and polygons" in wrong["problem"]


def test_objects_and_wrong_labels_of_coco(imgbatch):
    coco = making.coco("a.jpg", "b.jpg")
    coco["annotations"].append(coco["annotations"][0] | {"id": 7})
    making.put({"a.jpg": None, "b.jpg": None, "coco.json": coco})
    report = report_of(imgbatch)
    assert report["objects"] == {"thing": 3}
    assert [each["problem"] for each in report["wrong_labels"]] == ["1 repeated row"]
    coco["annotations"][1]["category_id"] = 9
    making.put({"coco.json": coco})
    assert "class 9 is not among" in imgbatch("check -q in", status=1).stderr


def test_objects_of_parquet_have_their_classes_names(imgbatch):
    category = {"feature": {"names": ["cat", "dog"], "_type": "ClassLabel"}, "_type": "List"}
    described = {"info": {"features": {"objects": {"category": category}}}}
    objects = {"bbox": [[60.0, 25.0, 20.0, 10.0]], "area": [200.0], "category": [1]}
    row = {"image": {"bytes": encoded(photo(100, 50)), "path": "a.jpg"}, "objects": objects}
    write_parquet("in/train.parquet", [row], {"huggingface": json.dumps(described)})
    assert findings_of().objects == {"dog": 1}


def test_a_report_replaces_only_a_report(imgbatch):
    making.put({"a.jpg": None, "coco.json": making.coco("a.jpg")})
    before = tree("in")
    assert "exists" in imgbatch("check --report in/coco.json in", status=2).stderr
    assert tree("in") == before
    Path("report.json").write_text(json.dumps({"imgbatch": "0"}, indent=2))
    imgbatch("check --report report.json in")
    assert json.loads(Path("report.json").read_text())["images"] == 1
