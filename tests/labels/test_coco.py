import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from imgbatch import Pipeline, UsageError
from tests.labels import datasets as data
from tests.labels.datasets import COCO, coco_by_name, errors, read_coco, run, write_coco
from tests.support import COMMAND, tree

LEFT_HALF = "crop --box 0,0,50,50"
MIRROR = "flip --horizontal"
BOX = {"bbox": [10, 10, 20, 20]}


def add(shapes, **fields):
    data.images("a")
    write_coco({"a.png": shapes}, **fields)


def add_many(count):
    names = [f"{number:02}" for number in range(count)]
    data.images(*names)
    write_coco({f"{name}.png": [{"bbox": [int(name), 5, 9, 9]}] for name in names})


def compressed(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return rle | {"counts": rle["counts"].decode()}


def test_unknown_fields_stay_and_sizes_names_and_areas_change():
    shape = BOX | {"area": 300, "iscrowd": 0, "attributes": {"mood": "größer"}}
    add([shape, {"caption": "a cat"}], info={"year": 1}, extra=[None])
    expected = json.loads(Path("coco.json").read_text())
    run("resize --scale 2", coco=COCO, format="jpeg")
    expected["images"][0] |= {"file_name": "a.jpg", "width": 200, "height": 100}
    expected["annotations"][0] |= {"bbox": [20, 20, 40, 40], "area": 1200}
    assert read_coco() == expected
    assert list(read_coco()) == list(expected)


def test_ids_match_however_they_are_spelled():
    add([BOX | {"image_id": spelled} for spelled in (1, 1.0, "1")])
    run("pad-square", coco=COCO)
    assert len(coco_by_name()["a.png"]) == 3


def test_a_cut_polygon_gives_its_box_and_area():
    triangle = {"bbox": [30, 0, 40, 40], "area": 800, "segmentation": [[30, 40, 70, 0, 70, 40]]}
    add([triangle, {"bbox": [40, 0, 20, 9], "segmentation": [[55, 0, 60, 0, 60, 9]]}])
    assert run(LEFT_HALF, coco=COCO)["a.png"].dropped == 1
    [kept] = read_coco()["annotations"]
    assert (kept["bbox"], kept["area"]) == ([30, 20, 20, 20], 200)
    [outline] = kept["segmentation"]
    assert sorted(np.reshape(outline, (-1, 2)).tolist()) == [[30, 40], [50, 20], [50, 40]]


def test_rle_stays_plain_or_compressed():
    mask = np.zeros((50, 100))
    mask[:, 40:60] = 1
    rles = [{"size": [50, 100], "counts": [2000, 1000, 2000]}, compressed(mask)]
    add([{"segmentation": rle, "bbox": [40, 0, 20, 50], "area": 1000} for rle in rles])
    run([LEFT_HALF, MIRROR], coco=COCO)
    plain, packed = read_coco()["annotations"]
    assert plain["segmentation"] == {"size": [50, 50], "counts": [0, 500, 2000]}
    assert packed["segmentation"] == compressed(mask[:, 49::-1])
    assert [(each["bbox"], each["area"]) for each in (plain, packed)] == [([0, 0, 10, 50], 500)] * 2


def test_sampling_an_rle_is_not_leaving_the_picture():
    mask = np.zeros((50, 100))
    mask[10:13, 10:13] = 1
    add([{"segmentation": compressed(mask)}])
    assert run("resize --scale 0.5", coco=COCO, min_visibility=1)["a.png"].dropped == 0


def test_a_malformed_annotation_fails_its_sample_only():
    size = {"size": [50, 100]}
    bad = {
        "text": {"bbox": ["one", 2, 3, 4]},
        "turned": {"bbox": [1, 2, 3, 4, 45]},
        "huge": {"bbox": [1, 2, 10**400, 4]},
        "nan": {"bbox": [1, 2, float("nan"), 4]},
        "odd": {"segmentation": [[1, 2, 3]]},
        "keypoints": {"keypoints": [1, 2]},
        "runs": {"segmentation": size | {"counts": [5, 5]}},
        "short": {"segmentation": compressed(np.eye(9)) | size},
        "long": {"segmentation": compressed(np.eye(99)) | size},
        "garbled": {"segmentation": size | {"counts": "é z"}},
        "size": {"segmentation": compressed(np.eye(9))},
    }
    data.images(*bad, "good")
    write_coco({f"{name}.png": [shape] for name, shape in (bad | {"good": BOX}).items()})
    failed = errors(run("pad-square", coco=COCO))
    for number, name in enumerate(bad, 1):
        assert failed[f"{name}.png"].startswith(f"coco.json: annotation {number}: ")
    assert list(coco_by_name()) == list(tree("out/images")) == ["good.png"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"images": [\n,]}', "line 2"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(f'{{"images": [], "info": {"[" * 99}{"]" * 99}}}', "too deeply", id="info"),
        ("[]", "not a COCO file"),
        ('{"images": [{"id": 1}]}', "lacks 'file_name'"),
        ('{"images": [{"id": 1}, {"id": 1}]}', "several images with the id 1"),
        ('{"images": [{"id": 1, "file_name": "b.png"}]}', "none of the images"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(text, said):
    data.images("a")
    data.write("coco.json", text)
    with pytest.raises(UsageError, match=said):
        run("pad-square", coco=COCO)


def test_keypoints_that_leave_are_invisible():
    add([BOX | {"keypoints": [50, 0, 2, 51, 9, 2, 0, 0, 0, 0, 7, 1], "num_keypoints": 3}])
    run(LEFT_HALF, coco=COCO)
    [shape] = read_coco()["annotations"]
    assert shape["keypoints"] == [50, 0, 2, 0, 0, 0, 0, 0, 0, 0, 7, 1]
    assert shape["num_keypoints"] == 2


@pytest.mark.parametrize(
    "pair", ["left_eye right_eye", "LeftEye RightEye", "REye LEye", "eye.l eye.r", "eyeL eyeR"]
)
def test_a_mirror_swaps_keypoints_by_name(pair):
    categories = [{"id": 1, "keypoints": ["nose", *pair.split()]}]
    add([BOX | {"keypoints": [100, 1, 2, 20, 2, 1, 0, 0, 0]}], categories=categories)
    run(MIRROR, coco=COCO)
    assert read_coco()["annotations"][0]["keypoints"] == [0, 1, 2, 0, 0, 0, 80, 2, 1]
    assert "-0" not in Path("out/coco.json").read_text()


@pytest.mark.parametrize("names", [[], ["a", "b"], ["left_eye", "nose"]], ids=str)
def test_a_mirror_is_refused_where_names_do_not_tell(names):
    add([BOX | {"keypoints": [10, 1, 2, 20, 2, 1]}], categories=[{"id": 1, "keypoints": names}])
    with pytest.raises(UsageError, match="--flip-idx"):
        run(MIRROR, coco=COCO)
    run(MIRROR, coco=COCO, flip_idx=(1, 0))
    assert read_coco()["annotations"][0]["keypoints"] == [80, 2, 1, 90, 1, 2]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("./train/a.png", "./train/a.jpg"),
        ("a.png", "a.jpg"),
        ("images\\train\\a.png", "images/train/a.jpg"),
        ("/data/images/train/a.png", "train/a.jpg"),
        ("C:\\images\\train\\a.png", "train/a.jpg"),
    ],
)
def test_file_names_may_start_higher_or_lower_than_in(given, written):
    data.images("train/a")
    write_coco({given: [BOX]})
    run("pad-square", coco=COCO, format="jpeg")
    assert list(coco_by_name()) == [written]


def test_a_missing_images_annotations_do_not_go_to_its_namesake():
    data.images("a", "b")
    write_coco({"val/a.png": [BOX], "b.png": []})
    with Pipeline(coco=COCO).check("images") as check:
        assert check.survey.orphans == ["coco.json: val/a.png"]


def test_a_name_that_fits_two_images_is_refused():
    data.images("train/a", "val/a")
    write_coco({"a.png": []})
    with pytest.raises(UsageError, match="does not say which"):
        run("pad-square", coco=COCO)


def test_the_file_is_complete_after_a_resumed_run():
    add_many(12)
    run("pad-square", target="whole/images", coco=("coco.json", "whole/coco.json"))
    with Pipeline("pad-square", coco=COCO, jobs=1, batch_size=1).run("images", "out/images") as cut:
        next(cut)
    assert not Path("out/coco.json").exists()
    assert "skipped" in {record.status for record in run("pad-square", coco=COCO).values()}
    assert tree("out") == tree("whole")


def test_a_rerun_redoes_only_the_image_whose_annotations_changed():
    add_many(3)
    run("pad-square", coco=COCO)
    data.write("coco.json", Path("coco.json").read_text().replace("[1, 5,", "[7, 5,"))
    os.remove("images/02.png")
    assert [r.status for r in run("pad-square", coco=COCO).values()] == ["skipped", "written"]
    assert [each["bbox"] for each in read_coco()["annotations"]] == [[0, 30, 9, 9], [7, 30, 9, 9]]


def test_shards_that_run_at_once_leave_one_complete_file():
    add_many(12)
    run("pad-square", target="whole/images", coco=("coco.json", "whole/coco.json"))
    words = [*COMMAND, "pad-square", "-j1", "--coco", *COCO, "images", "out/images", "--shard"]
    shards = [subprocess.Popen([*words, f"{index}/3"]) for index in range(3)]
    assert [shard.wait(300) for shard in shards] == [0, 0, 0]
    assert tree("out") == tree("whole")


def test_two_datasets_in_one_out_keep_their_own_files():
    for name in ("train", "val"):
        data.images(f"{name}/{name}")
        write_coco({f"{name}.png": [BOX]})
        run("pad-square", f"images/{name}", coco=("coco.json", f"out/{name}.json"))
        written = json.loads(Path(f"out/{name}.json").read_text())
        assert [image["file_name"] for image in written["images"]] == [f"{name}.png"]
