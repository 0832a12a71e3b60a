"""Folders that reuse each other's names."""

import json

import pytest

from imgbatch import UsageError
from imgbatch.layouts import words
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.recognising import recognise
from imgbatch.options.settings import Settings
from imgbatch.storage.locations import open_store
from imgbatch.storage.store import Entry
from tests.layouts.making import MOVED_ROW, ROW, coco, put, run, text
from tests.scale.archives import members_of
from tests.support import tree


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/v1", "labels/v2"),
        ("v1/images", "v2/labels"),
        ("images/day", "labels/night"),
        ("images_2014", "labels_2017"),
        ("data/cam1/images", "labels/cam2"),
    ],
)
def test_a_label_does_not_take_another_sets_image(images, labels):
    put({f"{images}/1.jpg": None, f"{labels}/1.txt": ROW})
    assert run().left_behind == [f"{labels}/1.txt"]


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/train2017", "object_detection/labels"),
        ("images/valid", "labels/val"),
        ("images", "labels_v2"),
        ("Task1-2_Training_Input", "Task2_Training_GroundTruth"),
    ],
)
def test_folders_need_not_have_the_same_words(images, labels):
    put({f"{images}/1.jpg": None, f"{labels}/1.txt": ROW})
    run()
    assert text(f"{labels}/1.txt") == MOVED_ROW


@pytest.mark.parametrize(
    ("file", "name"),
    [("annotations/v2.json", "1.jpg"), ("labels/v2/all.json", "1.jpg"), ("all.json", "v2/1.jpg")],
)
def test_nor_does_a_coco_file(file, name):
    put({"images/v1/1.jpg": None, file: coco(name)})
    assert run().left_behind == [file]


@pytest.mark.parametrize("name", ["1.jpg", "images/1.jpg"])
def test_a_set_with_images_of_its_own_does_not_take_its_neighbours(name):
    put({"cats/images/1.jpg": None, "dogs/images/2.jpg": None, "dogs/all.json": coco(name)})
    assert run().left_behind == ["dogs/all.json"]


def test_a_plot_beside_a_coco_file_does_not_hide_its_images():
    put({"images/1.jpg": None, "export/plot.jpg": None, "export/all.json": coco("1.jpg")})
    assert run().recognised == ["COCO: export/all.json (1 image)"]


def test_an_absent_image_of_a_coco_file_is_an_orphan():
    put(dict.fromkeys(["images/day/1.jpg", "images/day/2.jpg"]))
    put({"all.json": coco("day/1.jpg", "night/2.jpg")})
    assert run().orphans == ["in/all.json: night/2.jpg"]
    assert [each["file_name"] for each in json.loads(text("all.json"))["images"]] == ["day/1.jpg"]


def test_named_labels_of_one_split_go_to_that_split_alone():
    put({"images/train/1.jpg": None, "images/val/1.jpg": None, "labels/val/1.txt": ROW})
    survey = run(source="in/images", yolo=("in/labels/val", "moved"), shard_size=9)
    assert survey.recognised[-1] == "YOLO: 1 from in/labels/val"
    members = [name for tar in "01" for name, _ in members_of(f"out/0000{tar}.tar")]
    assert members == ["train/1.jpg", "val/1.jpg", "val/1.yolo.txt"]


def test_named_labels_that_fit_two_splits_are_a_question():
    put({"images/train/1.jpg": None, "images/val/1.jpg": None, "labels/1.txt": ROW})
    with pytest.raises(UsageError, match=r"'train/1.jpg' or to 'val/1.jpg'"):
        run(source="in/images", yolo=("in/labels", "moved"), shard_size=9)
    assert not tree(".").keys() - {f"in/{name}" for name in tree("in")}


@pytest.mark.parametrize(
    ("image", "document", "name"),
    [
        ("images/v{n}/{k}.jpg", "all.json", "v{n}/{k}.jpg"),
        ("images/v{n}/{k}.jpg", "annotations/v{n}.json", "{k}.jpg"),
        ("v{n}/images/{k}.jpg", "v{n}/all.json", "{k}.jpg"),
        ("images/v{n}/{k}.jpg", "train.txt", "v{n}/{k}.jpg"),
        ("images/v{n}/{k}.jpg", "ImageSets/train.txt", "v{n}/{k}"),
    ],
)
def test_the_work_of_pairing_grows_with_the_images_alone(image, document, name, monkeypatch):
    """Each image is one of 200 namesakes, and must not be compared with the others."""
    numbers = [{"n": n, "k": k} for n in range(200) for k in range(2)]
    listed = {}
    for each in numbers:
        listed.setdefault(document.format(**each), []).append(name.format(**each))
    put({f: coco(*names) if "json" in f else "\n".join(names) for f, names in listed.items()})
    store, calls, common_words = open_store("in"), [], words.common_words
    entries = [*store.walk(), *(Entry(image.format(**each)) for each in numbers)]
    monkeypatch.setattr(
        words, "common_words", lambda path: calls.append(path) or common_words(path)
    )
    dataset = recognise(Listing(store, entries), (), Settings())
    assert (len(dataset.documents), dataset.orphans) == (len(listed), [])
    assert len(calls) < 50 * len(numbers)
