"""YOLO's labels, and the files that lead to its images."""

import os
from pathlib import Path

import pytest
import yaml

from imgbatch import UsageError
from tests.layouts.making import MOVED_ROW, ROW, class_map, put, run, text
from tests.support import run_here, tree

NAMES = "names: {0: thing}  # classes\n"
ULTRALYTICS = {
    f"{kind}/{split}/a.{extension}": content
    for split in ("train", "val")
    for kind, extension, content in (("images", "jpg", None), ("labels", "txt", ROW))
}


@pytest.mark.parametrize(
    ("image", "label", "more"),
    [
        ("images/a.jpg", "labels/a.txt", {}),
        ("x/train/images/y/a.b.jpg", "x/train/labels/y/a.b.txt", {"x/val/images/y/a.b.jpg": None}),
        ("train_images/a.jpg", "train_labels/a.txt", {"val_images/a.jpg": None}),
        ("data/img/a.jpg", "data/img/a.txt", {"data/obj.names": "thing\n"}),
        ("a.jpg", "a.txt", {"classes.txt": "thing\n"}),
    ],
)
def test_labels_are_found_and_moved(image, label, more):
    put({image: None, label: ROW, image.replace("a.", "bare.", 1): None} | more)
    assert run().recognised[0] == "YOLO: 1 label"
    assert text(label) == MOVED_ROW
    assert tree("out").keys() == tree("in").keys()


@pytest.mark.parametrize("given", [("in/labels", "out/labels"), ("in", "out")])
def test_named_labels_are_found_from_the_root(given):
    put(ULTRALYTICS | {"README.txt": "words"})
    assert run(yolo=given).orphans == []
    assert text("labels/val/a.txt") == MOVED_ROW
    assert tree("out").keys() == tree("in").keys()


def test_named_labels_that_match_no_image_refuse_the_run_and_fail_a_check(imgbatch):
    put({"images/a.jpg": None, "labels/b.txt": ROW})
    said = imgbatch("pad-square --yolo in/labels moved in/images out", status=2).stderr
    assert "no file in 'in/labels' has the name of an image" in said
    assert imgbatch("check --yolo in/labels in/images", status=1).stderr == said


@pytest.mark.parametrize("caption", ["2024", "1 2 3 4 5", "0 0.5 0.5 0.2 0.3"])
def test_a_caption_of_numbers_stays_a_caption(caption):
    put({"a.jpg": None, "a.txt": caption, "b.jpg": None, "b.txt": "a cat"})
    assert run().recognised == ["captions: 2 files"]
    assert text("a.txt") == caption


def test_captions_that_all_read_as_labels_are_a_question():
    put({f"{n}.{e}": content for n in range(3) for e, content in (("jpg", None), ("txt", ROW))})
    with pytest.raises(UsageError, match=r"captions or YOLO labels; .*--yolo.*--sidecars txt"):
        run()
    run(sidecars="txt")
    assert text("0.txt") == ROW


def test_another_format_in_a_labels_folder_is_left_behind():
    put({"images/a.jpg": None, "labels/a.txt": "Car 0.0 0 1.5 58 17 61 20 1.6 1.6 3.6\n"})
    assert run().left_behind == ["labels/a.txt"]


@pytest.mark.parametrize(
    "config",
    [
        "path: {root}\ntrain: images/train\nval: images/val\ndownload: https://example.com/a.zip\n",
        "train: {root}/images/train\nval:\n  - {root}/images/val\n",
        "path: ../datasets/old\r\ntrain: images/train\r\nval: images/val\r\ntest:\r\n",
        "train: ../images/train\nval: C:\\Users\\me\\set\\images\\val\n",
        "{{path: ., train: images/train, val: images/val, nc: 1}}",
    ],
)
@pytest.mark.parametrize("source", ["in", "in/data.yaml"])
def test_the_yaml_file_leads_to_the_copy(config, source):
    config = config.format(root=os.path.abspath("in"))
    put(ULTRALYTICS | {"data.yaml": config if config[0] == "{" else config + NAMES})
    if config[0] == "{":
        put({"data.yaml": config.replace(", nc", ",\nnc")})
    assert run(source=source).recognised == ["YOLO: 2 labels, data.yaml"]
    copy = yaml.safe_load(text("data.yaml"))
    assert (copy["train"], copy["val"] in ("images/val", ["images/val"])) == ("images/train", True)
    assert not copy.keys() & {"path", "download"}
    assert config[0] == "{" or NAMES in text("data.yaml")


def test_a_yaml_file_elsewhere_stands_for_its_splits_alone():
    put(ULTRALYTICS | {"runs/plot.jpg": None})
    put({"data.yaml": f"path: {os.path.abspath('in')}\ntrain: images/train\n{NAMES}"}, "configs")
    run(source="configs/data.yaml")
    assert list(tree("out")) == ["data.yaml", "images/train/a.jpg", "labels/train/a.txt"]


def test_a_split_that_lies_outside_in_is_refused():
    put({"images/b.jpg": None}, "other")
    put(
        ULTRALYTICS
        | {"data.yaml": f"train: images/train\nval: {os.path.abspath('other')}\n{NAMES}"}
    )
    with pytest.raises(UsageError, match="other', which is not in IN"):
        run()


def test_list_files_name_each_output_and_no_original():
    lines = f"{os.path.abspath('in')}/images/train/a.jpg\n./images/val/a.jpg\n/old/gone.jpg"
    put(ULTRALYTICS | {"data.yaml": f"train: all.txt\nval: all.txt\n{NAMES}", "all.txt": lines})
    run(copies=2, format="png")
    expected = [f"./images/{split}/a_{n}.png" for split in ("train", "val") for n in (0, 1)]
    assert text("all.txt").splitlines() == expected


@pytest.mark.parametrize(("start", "becomes"), [("data/", "data/"), ("in/", None), ("/old/", None)])
def test_darknets_files_lead_to_the_copy(start, becomes):
    settings = f"classes = 1\ntrain = {start}train.txt\nnames = {start}obj.names\nbackup = b/\n"
    put({"obj/a.jpg": None, "obj/a.txt": ROW, "obj.names": "thing", "obj.data": settings})
    put({"train.txt": f"{start}obj/a.jpg\n"})
    run(format="png")
    becomes = becomes or f"{Path('out').resolve()}/"
    assert text("train.txt") == f"{becomes}obj/a.png\n"
    assert text("obj.data") == settings.replace(start, becomes)


def test_each_dataset_in_one_folder_has_its_own_keypoints_and_a_change_is_noticed():
    row = "0 0.5 0.5 0.8 0.8 0.2 0.5 0.7 0.4\n"
    for name, config in {"poses": "kpt_shape: [2, 2]\nflip_idx: [1, 0]\n", "shapes": NAMES}.items():
        put({"images/a.jpg": None, "labels/a.txt": row, "data.yaml": config}, f"in/{name}")
    run("flip --horizontal")
    assert text("poses/labels/a.txt").split()[5:7] == ["0.300000", "0.400000"]
    assert text("shapes/labels/a.txt").split()[5:7] == ["0.800000", "0.500000"]
    put({"poses/data.yaml": "kpt_shape: [2, 2]\nflip_idx: [0, 1]\n"})
    assert [record.status for record in run_here("flip --horizontal")] == ["skipped", "written"]


def test_a_list_of_files_brings_their_labels_and_images_only_brings_none():
    put(ULTRALYTICS)
    Path("list").write_text("images/val/a.jpg\n")
    run(files_from="list")
    assert list(tree("out")) == ["images/val/a.jpg", "labels/val/a.txt"]
    assert len(run(target="bare", images_only=True).left_behind) == len(tree("bare")) == 2


def darknet(texts, folder="obj"):
    for number, content in enumerate(texts):
        put({f"{folder}/{number}.jpg": None, f"{folder}/{number}.txt": content})


def test_one_label_among_backgrounds_is_enough():
    darknet(["\n"] * 35 + [ROW] + [""] * 3)
    with pytest.raises(UsageError, match=r"35.txt' and its like may be captions or YOLO"):
        run()
    put({"classes.txt": "thing"})
    run()
    assert text("obj/35.txt") == MOVED_ROW


def test_each_folder_of_texts_is_judged_by_itself():
    darknet([ROW])
    darknet(["a cat"] * 5, "captioned")
    with pytest.raises(UsageError, match=r"obj/0.txt' and its like may be captions or YOLO"):
        run()
    put({"classes.txt": "thing"})
    run()
    assert (text("obj/0.txt"), text("captioned/0.txt")) == (MOVED_ROW, "a cat")


@pytest.mark.parametrize("start", ["../other", "{}"])
@pytest.mark.parametrize("split", ["images/val", "x"])
def test_a_split_outside_in_is_not_taken_for_its_namesake(start, split):
    put({"x/b.jpg": None, "images/val/a.jpg": None}, "other")
    path = f"{start.format(os.path.abspath('other'))}/{split}"
    put(ULTRALYTICS | {"data.yaml": f"train: images/train\nval: {path}\n{NAMES}"})
    with pytest.raises(UsageError, match=f"other/{split}', which is not in IN"):
        run()
    run(source="in/data.yaml")
    assert yaml.safe_load(text("in/data.yaml"))["val"] == f"../other/{split}"
    assert os.listdir(f"out/other/{split}")


def test_the_yaml_file_of_a_copied_dataset_leads_to_the_new_copy():
    config = f"path: {os.path.abspath('first')}\ntrain: images/train\nval: images/val\n{NAMES}"
    for folder in ("first", "in"):
        put(ULTRALYTICS | {"data.yaml": config}, folder)
    run()
    assert text("data.yaml") == config.partition("\n")[2]


@pytest.mark.parametrize("start", ["../other", "{}"])
def test_listed_images_outside_the_yaml_files_folder_move_too(start):
    put({"images/val/a.jpg": None, "labels/val/a.txt": ROW}, "other")
    lines = f"./images/train/a.jpg\n{start.format(os.path.abspath('other'))}/images/val/a.jpg\n"
    put(ULTRALYTICS | {"data.yaml": f"train: all.txt\n{NAMES}", "all.txt": lines + "gone.jpg\n"})
    with pytest.raises(
        UsageError, match=r"all.txt' leads to .*other/images/val/a.jpg', which is not"
    ):
        run()
    assert run(source="in/data.yaml").orphans == [os.path.abspath("in/all.txt: gone.jpg")]
    listed = [Path("out/in", line).resolve() for line in text("in/all.txt").splitlines()]
    assert listed == [
        Path("out", n).resolve() for n in ("in/images/train/a.jpg", "other/images/val/a.jpg")
    ]
    assert text("other/labels/val/a.txt") == MOVED_ROW


def test_splits_that_share_only_the_root_are_refused():
    put(ULTRALYTICS | {"data.yaml": f"train: images/train\nval: /usr\n{NAMES}"})
    with pytest.raises(UsageError, match="share no folder"):
        run(source="in/data.yaml")


def test_a_table_may_name_the_mask_of_an_image_that_the_yaml_file_leaves_out():
    put(ULTRALYTICS | {"data.yaml": f"train: images/train\n{NAMES}"})
    rows = [f"images/{split}/a.jpg,masks/{split}/a.png\n" for split in ("train", "val")]
    put({f"masks/{split}/a.png": class_map() for split in ("train", "val")})
    put({"metadata.csv": "file_name,mask_file_name\n" + "".join(rows)})
    run(source="in/data.yaml")
    assert text("metadata.csv") == "file_name,mask_file_name\n" + rows[0]


@pytest.mark.parametrize("source", ["in/images", "in/images/val"])
def test_labels_next_door_are_pointed_out(source, imgbatch):
    put(ULTRALYTICS)
    said = imgbatch(f"pad-square {source} out").stderr
    assert "the labels in 'in/labels' are not in IN, and stay behind" in said
    assert "give 'in' as IN" in said
    assert "stay behind" not in imgbatch(f"pad-square --images-only {source} bare").stderr


def test_a_split_that_is_an_empty_folder_stays_in_the_yaml_file():
    config = f"train: images/train\ntest: images/test\n{NAMES}"
    put(ULTRALYTICS | {"data.yaml": config})
    os.mkdir("in/images/test")
    run()
    assert text("data.yaml") == config


def test_annotations_beside_a_split_are_pointed_out(imgbatch):
    put({"val2017/a.jpg": None, "annotations/instances_val2017.json": "{}"})
    assert "'in/annotations' are not in IN" in imgbatch("pad-square in/val2017 out").stderr
