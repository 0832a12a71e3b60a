"""Lists and tables whose lines name pictures."""

import json

import numpy as np
import pytest

from tests.layouts.making import ROW, class_map, coco, put, run, text
from tests.support import photo, pixels, run_here, tree

PAIR = {"low/a.jpg": photo(100, 50), "high/a.jpg": photo(100, 50)}


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("train.txt", "", "low/{0} high/{0} 3\n"),
        ("pairs.csv", "", "low/{0},high/{0}\r\n"),
        ("pairs.csv", "input,target\n", "low/{0},high/{0}\n"),
        ("metadata.csv", "file_name,conditioning_image\n", "low/{0},high/{0}\n"),
        ("metadata.jsonl", "", '{{"file_name": "low/{0}", "conditioning_image": "high/{0}"}}\n'),
        ("prompts.jsonl", "", '{{"source": "low/{0}", "target": "high/{0}", "text": "a"}}\n'),
    ],
)
def test_every_picture_of_a_line_is_renamed_and_they_are_cut_alike(name, header, line):
    put(PAIR | {name: header + line.format("a.jpg")})
    run("random-resized-crop --size 24", copies=2, format="png")
    assert tree("out")[name].decode() == header + line.format("a_0.png") + line.format("a_1.png")
    np.testing.assert_array_equal(pixels("out/low/a_1.png"), pixels("out/high/a_1.png"))


def test_the_name_of_the_original_stays():
    facts = {"original_name": "a.jpg", "link": "https://example.com/a.jpg"}
    put({"a.jpg": None, "metadata.jsonl": {"file_name": "a.jpg"} | facts})
    run(format="png")
    assert json.loads(text("metadata.jsonl")) == {"file_name": "a.png"} | facts


def test_a_chain_of_pairs_does_not_give_all_its_images_one_crop():
    put({f"{n}.jpg": None for n in range(20)})
    put({"pairs.txt": "".join(f"{n}.jpg {n + 1}.jpg\n" for n in range(19))})
    assert len({record.box for record in run_here("random-resized-crop --size 24")}) > 2


@pytest.mark.parametrize(
    "line", ["a 10 5 40 20\n", "a.jpg 10,5,40,20,0\n", "a.jpg 0 0 40 20\n", "a.jpg\n44 33\n"]
)
def test_image_sets_with_boxes_are_left_behind(line):
    put({"JPEGImages/a.jpg": None, "ImageSets/train.txt": line})
    assert run().left_behind == ["ImageSets/train.txt"]


def test_an_action_list_has_a_line_for_each_copy():
    put({"JPEGImages/a.jpg": None, "ImageSets/Action/jumping_val.txt": "a  2 -1\n"})
    run(copies=2)
    assert text("ImageSets/Action/jumping_val.txt") == "a_0  2 -1\na_1  2 -1\n"


@pytest.mark.parametrize("top", ["", "DAVIS/"])
def test_lines_that_start_from_the_datasets_own_root_still_do(top):
    line = "/JPEGImages/480p/bear/0.jpg /Annotations/480p/bear/0.png \n"
    put({f"{top}JPEGImages/480p/bear/0.jpg": None, f"{top}ImageSets/480p/val.txt": line})
    put({f"{top}Annotations/480p/bear/0.png": class_map()})
    run(format="png")
    assert text(f"{top}ImageSets/480p/val.txt") == line.replace(".jpg", ".png")


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("train.csv", "image,label\n1.jpg,2\n3.jpg,1\n", "image,label\n1_0.png,2\n1_1.png,2\n"),
        ("train.csv", "id,breed\n1,pug\n2,pug\n", "id,breed\n1_0,pug\n1_1,pug\n2_0,pug\n2_1,pug\n"),
        (
            "labels.tsv",
            "path\tn\ntrain/2.jpg\t1\n",
            "path\tn\ntrain/2_0.png\t1\ntrain/2_1.png\t1\n",
        ),
        ("gt.txt", "train/2.jpg a pug\n", "train/2_0.png a pug\ntrain/2_1.png a pug\n"),
    ],
)
def test_a_plain_table_of_names_and_classes_follows(name, given, expected):
    put(dict.fromkeys(["train/1.jpg", "train/2.jpg", "test/1.jpg", "test/3.jpg"]) | {name: given})
    assert run(copies=2, format="png").left_behind == []
    assert text(name) == expected


@pytest.mark.parametrize(
    "table",
    [
        "image,xmin,ymin\n1.jpg,5,6\n",
        "image,EncodedPixels\n1.jpg,17 4 117 4\n",
        "image,a,b,c,d\n1.jpg,10,5,40,20\n",
        "1.jpg,10,5,40,20,cat\n",
        "id,name\n1,cat\n",
        'image,label\n1.jpg,"cat\n',
    ],
)
def test_a_table_of_coordinates_or_of_something_else_is_left_behind(table):
    put(dict.fromkeys(["1.jpg", "2.jpg", "3.jpg"]) | {"train.csv": table})
    assert run().left_behind == ["train.csv"]


@pytest.mark.parametrize("other", [json.dumps(coco("a.jpg"))[:-9], coco("a.jpg", "a.jpg")])
def test_a_named_coco_file_is_not_held_up_by_a_bad_one(other):
    put({"a.jpg": None, "good.json": coco("a.jpg"), "old.json": other})
    survey = run(coco=("in/good.json", "out/good.json"))
    assert (survey.recognised, survey.left_behind) == (["COCO: good.json (1 image)"], ["old.json"])


def test_a_log_that_counts_epochs_is_no_list_of_numbered_images():
    put({"1.jpg": None, "2.jpg": None, "train_log.txt": "1 0.53\n2 0.41\n", "val_ids.txt": "2\n"})
    assert run(copies=2).left_behind == ["train_log.txt"]
    assert text("val_ids.txt") == "2_0\n2_1\n"


@pytest.mark.parametrize(
    ("numbers", "follows"),
    [
        (["12 2 7", "33 1 9"], True),  # class, species, breed
        (["12 7", "12 9"], False),
        (["10 5 40 20", "12 5 40 20"], False),
        ([f"{n} 7" for n in range(2, 22)], False),
    ],
)
def test_several_numbers_in_a_line_may_be_classes(numbers, follows):
    lines = "".join(f"a{n} {numbers[n % len(numbers)]}\n" for n in range(20))
    put({f"images/a{n}.jpg": None for n in range(20)} | {"annotations/trainval.txt": lines})
    assert run().left_behind == ([] if follows else ["annotations/trainval.txt"])
    assert not follows or text("annotations/trainval.txt") == lines


@pytest.mark.parametrize(("heading", "joint"), [("image,caption\n", ","), ("", "#0\t")])
def test_a_list_of_captions_follows(heading, joint):
    captions = ["A dog on grass", "A dog in snow", "A red brick wall", "Players 23 and 24"]
    lines = heading + "".join(f"a.jpg{joint}{caption}\n" for caption in captions)
    put({"Images/a.jpg": None, "captions.txt": lines})
    run(format="png")
    assert text("captions.txt") == lines.replace(".jpg", ".png")


def test_a_box_among_captions_leaves_the_list_behind():
    put({"a.jpg": None, "all.txt": "a.jpg no dog here\n" * 3 + "a.jpg 10 5 40 20\n"})
    assert run().left_behind == ["all.txt"]


def test_a_list_names_the_label_of_each_copy():
    line = "images/{0}.jpg labels/{0}.txt\n"
    put({"images/a.jpg": None, "labels/a.txt": ROW, "train.txt": line.format("a")})
    run(copies=2)
    assert text("train.txt") == line.format("a_0") + line.format("a_1")


def test_a_list_that_pairs_its_images_with_files_outside_in_is_left_behind():
    put({"a.png": class_map()}, "other")
    put({"a.jpg": None, "train.txt": "a.jpg ../other/a.png\n"})
    assert run().left_behind == ["train.txt"]


def test_columns_of_flags_are_no_coordinates():
    table = "image,age,cat,dog,weight\n1.jpg,31,0,1,1\n2.jpg,45,1,0,1\n"
    put({"1.jpg": None, "2.jpg": None, "train.csv": table})
    run()
    assert text("train.csv") == table
