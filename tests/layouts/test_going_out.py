"""What goes with the images into each kind of OUT, and what the summary says of it."""

import tarfile
from pathlib import Path

import pytest

from tests.layouts.making import MOVED_ROW, ROW, assert_moved_as_mask, class_map, put, run, text
from tests.support import run_here, tree

YOLO = {"images/a.jpg": None, "labels/a.txt": ROW, "labels/classes.txt": "cat"}


def members(path):
    with tarfile.open(path) as tar:
        return tar.getnames()


@pytest.mark.parametrize(("step", "target"), [("pad-square", "out.tar"), ("crop-objects", "out")])
def test_what_is_not_written_is_not_called_copied(step, target):
    put(YOLO)
    survey = run(step, target=target)
    assert (survey.recognised, survey.left_behind) == (["YOLO: 1 label"], ["labels/classes.txt"])


def test_as_is_copies_a_file_beside_the_crops():
    put(YOLO)
    assert run("crop-objects", as_is="classes.txt").left_behind == []
    assert list(tree("out")) == ["cat/a_0.jpg", "labels/classes.txt"]


def test_one_image_brings_the_files_that_have_its_name_and_no_others():
    own = {"a.jpg": None, "a.txt": "a cat", "a_mask.png": class_map()}
    put(own | {"ab.jpg": None, "ab.txt": "a dog", "a_1.jpg": None, "README.md": "words"})
    run("resize --size 33x17", "in/a.jpg", "out/")
    assert tree("out").keys() == own.keys()
    assert_moved_as_mask("a_mask.png")
    run("resize --size 33x17", "in/a.jpg", "plain/", images_only=True)
    run("resize --size 33x17", "in/a.jpg", "plain/b.jpg")
    assert list(tree("plain")) == ["a.jpg", "b.jpg"]


def test_one_image_brings_its_yolo_label():
    put({"a.jpg": None, "a.txt": ROW, "classes.txt": "cat"})
    run(source="in/a.jpg")
    assert text("a.txt") == MOVED_ROW


def test_one_image_may_be_a_mask_or_be_converted_in_its_own_folder():
    put({"a.jpg": None, "a.png": class_map(), "a.txt": "a cat"})
    run(source="in/a.png")
    assert "a.png" in tree("out")
    run(source="in/a.jpg", target="in", format="webp")
    assert Path("in/a.webp").exists()


def test_packed_masks_are_read_back_as_masks():
    put({f"{n}.jpg": None for n in "abc"} | {f"masks/{n}.png": class_map() for n in "abc"})
    run("convert", target="tars", shard_size=2)
    records = run_here("resize --size 33x17", "tars", unpack=True, drop="unlabelled")
    assert [(r.input, r.status) for r in records] == [(f"{n}.jpg", "written") for n in "abc"]
    assert_moved_as_mask("c.masks.png", "masks/c.png")


def test_a_photo_that_is_named_like_a_mask_stays_a_photo():
    put({"a.jpg": None, "a.mask.png": None})
    with tarfile.open("in.tar", "w") as tar:
        tar.add("in", "")
    assert [record.input for record in run_here("pad-square", "in.tar")] == ["a.jpg", "a.mask.png"]


def test_each_split_of_a_folder_starts_a_tar():
    put({f"{kind}/{name}.jpg": None for kind in "xy" for name in ("train/a", "train/b", "val/a")})
    said = run(shard_size=3).recognised
    assert said == ["splits: train in 00000.tar to 00001.tar, val in 00002.tar"]
    assert {name: members(f"out/{name}") for name in tree("out")} == {
        "00000.tar": ["x/train/a.jpg", "x/train/b.jpg", "y/train/a.jpg"],
        "00001.tar": ["y/train/b.jpg"],
        "00002.tar": ["x/val/a.jpg", "y/val/a.jpg"],
    }
    Path("out/00001.tar").unlink()
    redone = [r.input for r in run_here("pad-square", shard_size=3) if r.status != "skipped"]
    assert redone == ["y/train/b.jpg"]
