import json
from pathlib import Path

import pytest
from PIL import Image

from imgbatch import Pipeline, UsageError
from tests.steps.test_tile import put
from tests.support import assert_same, noise, pixels, run_here, save, tree

pytestmark = pytest.mark.usefixtures("imgbatch")
IMAGE = noise(100, 50)
CAT, DOG = (10, 5, 30, 15), (60, 20, 100, 50)
ROWS = "0 0.2 0.2 0.2 0.2\n1 0.8 0.7 0.4 0.6\n"
VOC = (
    "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
    "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
)
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "annotations": [
        {"image_id": 1, "category_id": 5, "bbox": [10, 5, 20, 10]},
        {"image_id": 1, "category_id": 2, "segmentation": [[60, 20, 100, 20, 80, 50]]},
        {"image_id": 1, "category_id": 2, "bbox": [0, 0, 90, 40], "iscrowd": 1},
    ],
    "categories": [{"id": 2, "name": "dog"}, {"id": 5, "name": "no"}],
}


def labelme(*names):
    shapes = [{"label": name, "points": [[10, 5], [30, 5], [30, 15]]} for name in names]
    return json.dumps({"shapes": shapes, "imagePath": "a.png"})


@pytest.mark.parametrize(
    "files",
    [
        {"labels/val/a.txt": ROWS, "data.yaml": "val: images/val\nnames: [no, dog]\n"},
        {"labels/val/a.txt": ROWS, "data.yaml": "names:\n  1: dog\n  0: no\n"},
        {"labels/val/a.txt": ROWS, "labels/classes.txt": "no\r\ndog\r\n"},
        {
            "annotations/val.json": json.dumps(COCO),
            "keypoints.json": json.dumps(COCO | {"annotations": COCO["annotations"][:1]}),
        },
        {
            "Annotations/val/a.xml": f"<annotation>{VOC.format('no', 11, 6, 30, 15)}"
            f"{VOC.format('dog', 61, 21, 100, 50)}</annotation>"
        },
    ],
)
def test_any_labels_give_a_folder_for_each_class_and_nothing_else(files, device):
    for name in ("a", "bare"):
        save(IMAGE, f"in/images/val/{name}.png")
    save(Image.new("L", (100, 50)), "in/masks/val/a.png")
    for name, text in (files | {"README.md": "words", "images/val/a.caption": "words"}).items():
        put(f"in/{name}", text)
    records = run_here("crop-objects", device=device)
    assert sorted(record.status for record in records) == ["filtered", "written", "written"]
    assert list(tree("out")) == ["val/dog/a_1.png", "val/no/a_0.png"]
    assert_same("out/val/no/a_0.png", IMAGE.crop(CAT))
    assert_same("out/val/dog/a_1.png", IMAGE.crop(DOG))
    assert {record.status for record in run_here("crop-objects")} == {"skipped", "filtered"}


@pytest.fixture
def yolo():
    save(IMAGE, "in/images/a.png")
    put("in/labels/a.txt", ROWS)


@pytest.mark.parametrize(
    ("options", "boxes"),
    [
        ("--margin 0.1", [(8, 4, 32, 16), (56, 17, 100, 50)]),
        ("--margin 0.1 --fill 0", [(8, 4, 32, 16), (56, 17, 104, 53)]),
        ("--square", [(10, 0, 30, 20), (60, 10, 100, 50)]),
        ("--square --fill 0", [(10, 0, 30, 20), (60, 15, 100, 55)]),
        ("--square --margin 0.25", [(5, 0, 35, 30), (40, -5, 100, 55)]),
    ],
)
def test_margins_and_squares(yolo, options, boxes):
    records = run_here(f"crop-objects {options}")
    assert [record.box for record in records] == boxes
    for record in records:
        assert_same(f"out/{record.output}", IMAGE.crop(record.box))


def test_steps_before_move_the_objects_and_steps_after_apply_to_each(yolo):
    steps = ["flip --horizontal", "crop --box 50,0,100,50", "crop-objects", "resize --size 8"]
    [record] = run_here(steps)
    expected = IMAGE.crop(CAT).transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((8, 8))
    assert_same(f"out/{record.output}", expected)


def test_a_renamed_class_moves_its_crops(yolo):
    run_here("crop-objects")
    put("in/classes.txt", "cat\ndog")
    run_here("crop-objects")
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["cat", "dog"]


def test_a_class_name_never_leads_outside_out_or_into_another_class():
    names = [
        "../up",
        "/etc",
        "..",
        "a/b",
        "a%2Fb",
        "a\\b",
        ".hidden",
        "",
        "x\0",
        "café au lait",
        "C:",
    ]
    save(IMAGE, "in/a.png")
    put("in/a.json", labelme(*names))
    assert not any(record.error for record in run_here("crop-objects"))
    folders = [path.name for path in Path("out").glob("[!.]*") if len(list(path.iterdir())) == 1]
    assert len(folders) == len(tree(".")) - 2 == len(names)
    assert "café au lait" in folders


def test_namesakes_in_one_split_keep_apart():
    for film in ("one", "two"):
        save(IMAGE, f"in/train/{film}/a.png")
        put(f"in/train/{film}/a.json", labelme("cat"))
    run_here("crop-objects")
    assert list(tree("out")) == ["train/cat/one_a_0.png", "train/cat/two_a_0.png"]


def test_crops_can_be_packed(yolo):
    run_here("crop-objects", target="out.tar")
    run_here("flip --vertical --probability 0", "out.tar", unpack=True)
    assert pixels("out/1/a_1.png").shape == (30, 40, 3)


def test_with_no_shapes_it_is_refused():
    save(IMAGE, "in/a.png")
    with pytest.raises(UsageError, match="found no objects"):
        run_here("crop-objects")
    with pytest.raises(UsageError, match="in memory"):
        Pipeline("crop-objects").apply([IMAGE])


def test_splits_that_lists_tell_become_folders():
    for name, split in (("a", "train"), ("b", "val")):
        save(IMAGE, f"in/JPEGImages/{name}.png")
        put(
            f"in/Annotations/{name}.xml",
            f"<annotation>{VOC.format('dog', 9, 6, 30, 15)}</annotation>",
        )
        put(f"in/ImageSets/Main/{split}.txt", f"{name}\n")
    run_here("crop-objects")
    assert sorted(tree("out")) == ["train/dog/a_0.png", "val/dog/b_0.png"]
