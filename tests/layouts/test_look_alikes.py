"""Names that lead to the wrong partner, or to none."""

import tarfile

import pytest

from imgbatch import UsageError
from tests.layouts.making import MOVED_ROW, ROW, assert_moved_as_mask, class_map, put, run, text
from tests.support import tree

RESIZE = "resize --size 33x17"


@pytest.mark.parametrize(
    ("mask", "images"),
    [
        ("car_parts_0_mask.png", ["car_parts_0.jpg"]),
        ("CameraSeg/a.png", ["CameraRGB/a.png"]),
        ("GroundTruthMasks/a.png", ["images/a.jpg"]),
        ("masks/a.png", ["images/train/a.jpg", "preview.jpg"]),
    ],
)
def test_colour_masks_are_found(mask, images):
    put(dict.fromkeys(images) | {mask: class_map("RGB")})
    run(RESIZE)
    assert_moved_as_mask(mask)


def test_masks_are_found_at_the_end_of_a_long_tar():
    put({f"{n:02}.jpg": None for n in range(40)} | {"masks/00.png": class_map("RGB")})
    with tarfile.open("a.tar", "w") as tar:
        for name in sorted(tree("in")):
            tar.add(f"in/{name}", name)
    run(RESIZE, "a.tar", unpack=True)
    [mask] = [name for name in tree("out") if name.endswith(".png")]
    assert_moved_as_mask(mask, "masks/00.png")


def test_a_class_with_a_few_namesakes_is_not_dropped():
    put({f"label/{n}.png": class_map() for n in range(5)} | {"bottle/0.jpg": None})
    with pytest.raises(UsageError, match="masks or a class"):
        run()


def test_a_label_does_not_cross_into_another_split():
    put({"images/train/1.jpg": None, "images/train/2.jpg": None})
    put({"labels/train/2.txt": ROW, "labels/val/1.txt": ROW})
    assert run().recognised[0] == "YOLO: 1 label"


@pytest.mark.parametrize("row", ["10,5,40,5,40,20,10,20,TOTAL\n", "dog 10 5 40 20\n"])
def test_coordinates_are_not_copied_as_captions(row):
    put({"a.jpg": None, "a.txt": row, "b.jpg": None, "b.txt": row})
    with pytest.raises(UsageError, match="coordinates"):
        run()
    run(sidecars=["txt"])
    assert text("a.txt") == row


def test_named_captions_stay_captions_beside_a_class_list():
    put({"a.jpg": None, "a.txt": ROW, "classes.txt": "thing\n"})
    run(sidecars=["txt"])
    assert text("a.txt") == ROW


def test_an_absent_split_does_not_become_all_images():
    config = "names: [thing]\ntrain: images\ntest: ../test/images\n"
    put({"images/a.jpg": None, "labels/a.txt": ROW, "data.yaml": config})
    run()
    assert (text("data.yaml"), text("labels/a.txt")) == (config, MOVED_ROW)


def test_another_program_s_yaml_is_left_behind():
    put({"a.jpg": None, "hparams.yaml": "classes: !!python/tuple [a, b]\n"})
    run()
    assert list(tree("out")) == ["a.jpg"]


def test_a_list_keeps_images_with_long_extensions():
    line = "images/a.jpeg masks/a.png\n"
    put({"images/a.jpeg": None, "masks/a.png": class_map(), "train.txt": line})
    run()
    assert text("train.txt") == line


def test_coordinates_are_not_outvoted_by_another_folder_of_captions():
    put({f"captioned/{n}.jpg": None for n in range(9)})
    put({f"captioned/{n}.txt": "a cat" for n in range(9)})
    put({"faces/a.jpg": None, "faces/a.txt": "1\n10 5 40 20\n"})
    with pytest.raises(UsageError, match=r"faces/a.txt' .* coordinates"):
        run()


@pytest.mark.parametrize("name", ["id2label.json", "classes.json", "class_id_to_name.json"])
def test_a_class_list_in_json_is_copied(name):
    put({"a.jpg": None, name: '{"0": "cat"}', "results.json": '{"0": [10, 5, 40, 20]}'})
    assert run().left_behind == ["results.json"]
    assert text(name) == '{"0": "cat"}'
