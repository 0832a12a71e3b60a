"""Labels in shards, whole datasets in a tar, and datasets packed into shards."""

import io
import json
import subprocess

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from imgbatch.errors import UsageError
from tests.labels.datasets import voc_box, voc_file
from tests.layouts.making import MOVED_ROW, ROW, class_map, coco, put, run
from tests.scale.archives import encoded, loaded, make_tar, members_of
from tests.support import noise, photo, run_here, tree

PHOTO, MASK = encoded(photo(100, 50)), encoded(class_map(), "PNG")
RANDOM = "random-resized-crop --size 24"
DATASET = {
    "images/train/a.v1.jpg": None,
    "images/train/a.v1.caption": "a wall",
    "images/train/b.jpg": None,
    "labels/train/a.v1.txt": ROW,
    "masks/train/a.v1.png": class_map(),
    "Annotations/a.v1.xml": voc_file(voc_box((11, 11, 90, 40))),
    "annotations/boxes.json": coco("a.v1.jpg", "b.jpg"),
    "data.yaml": "path: /old\ntrain: images/train\nnames: [thing]\n",
}


def picture(data):
    return np.asarray(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("name", ["set.tar", "set.tar.gz"])
def test_a_dataset_in_a_tar_becomes_what_its_folder_does(name):
    put(DATASET)
    subprocess.run(["tar", "caf", name, "-C", "in", "."], check=True)
    run(RANDOM, target="plain")
    run(RANDOM, name, "unpacked", unpack=True)
    run(RANDOM, name, "one.tar")
    run(RANDOM, name)
    assert tree("unpacked") == tree("plain")
    assert dict(members_of("one.tar")) == dict(members_of(f"out/{name}")) == tree("plain")
    assert {record.status for record in run_here(RANDOM, name)} == {"skipped"}


def test_among_many_shards_a_label_that_is_not_beside_its_image_fails():
    for name in "abcd":
        make_tar(f"in/{name}.tar", [("a.jpg", PHOTO), ("a.cls", b"1")])
    make_tar("in/e.tar", [("images/a.jpg", PHOTO), ("labels/a.txt", ROW.encode())])
    [error] = [record.error for record in run_here("pad-square") if record.error]
    assert "no image with its key" in error
    assert [name for name, _ in members_of("out/e.tar")] == ["images/a.jpg"]


def test_packed_labels_are_members_and_move_again_from_there():
    put(DATASET)
    run("flip --vertical", target="flipped")
    run("pad-square", "flipped", "plain")
    run("flip --vertical", target="packed", shard_size=1)
    fields = ["boxes.json", "caption", "jpg", "masks.png", "xml", "yolo.txt"]
    assert loaded("packed/00000.tar") == [("images/train/a_v1", fields)]
    run("pad-square", "packed")
    ours, plain = dict(members_of("out/00000.tar")), tree("plain")
    assert ours["images/train/a_v1.yolo.txt"] == plain["labels/train/a.v1.txt"]
    assert ours["images/train/a_v1.masks.png"] == plain["masks/train/a.v1.png"]
    assert b"<ymin>36</ymin>" in ours["images/train/a_v1.xml"]
    assert json.loads(ours["images/train/a_v1.boxes.json"])["annotations"][0]["bbox"] == [
        10,
        60,
        20,
        10,
    ]


def test_texts_in_shards_are_labels_only_beside_a_class_list():
    for name in "ab":
        make_tar(f"in/{name}.tar", [("a.jpg", PHOTO), ("a.txt", ROW.encode())])
    with pytest.raises(UsageError, match="captions or YOLO labels"):
        run()
    run(sidecars="txt")
    assert dict(members_of("out/a.tar"))["a.txt"] == ROW.encode()
    put({"classes.txt": "thing"})
    run()
    assert dict(members_of("out/a.tar"))["a.txt"] == MOVED_ROW.encode()


def test_the_pictures_of_one_key_share_their_draws_and_masks_keep_their_values():
    depth = Image.fromarray(np.asarray(noise(100, 50, "L")) * np.uint16(200))
    members = {
        "a.depth.png": depth,
        "a.jpg": photo(100, 50),
        "a.mask.png": noise(100, 50),
        "a.png": class_map(),
    }
    make_tar(
        "in.tar", [(n, encoded(p, "JPEG" if "jpg" in n else "PNG")) for n, p in members.items()]
    )
    [box] = {record.box for record in run_here(RANDOM, "in.tar", "out.tar")}
    ours = dict(members_of("out.tar"))
    assert list(ours) == list(members)
    for name, kind in {
        "a.depth.png": "NEAREST",
        "a.png": "NEAREST",
        "a.mask.png": "BILINEAR",
    }.items():
        expected = members[name].crop(box).resize((24, 24), Image.Resampling[kind])
        np.testing.assert_array_equal(picture(ours[name]), np.asarray(expected))


def test_img2datasets_json_and_parquet_stay_true():
    facts = {"key": "01", "width": 100, "height": 50, "original_width": 900, "status": "success"}
    failed = {"key": "02", "status": "failed_to_download"}
    for name in ("00000", "00001"):
        make_tar(f"in/{name}.tar", [("01.jpg", PHOTO), ("01.json", json.dumps(facts).encode())])
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist([facts, failed]), f"in/{name}.parquet"
        )
    run()
    assert json.loads(dict(members_of("out/00001.tar"))["01.json"]) == facts | {"height": 100}
    assert pyarrow.parquet.read_table("out/00001.parquet")["height"].to_pylist() == [100, None]
    run(target="bare", images_only=True)
    assert json.loads(dict(members_of("bare/00001.tar"))["01.json"]) == facts


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/val/a.jpg", "labels/val/a.txt"),
        ("val/images/a.jpg", "val/labels/a.txt"),
        ("a.jpg", "a.txt"),
    ],
)
def test_a_packed_yolo_set_is_unpacked_as_it_was(image, label):
    put({image: None, label: ROW, "classes.txt": "thing\n"})
    run(target="packed", shard_size=1)
    run(source="packed", unpack=True)
    assert tree("out").keys() == tree("in").keys()
    assert tree("out")[label] == MOVED_ROW.encode()


def test_a_shard_that_tar_has_extracted_is_read_too():
    put({"a.jpg": None, "a.yolo.txt": ROW, "a.txt": "a wall"})
    run(copies=2)
    assert (tree("out")["a_1.yolo.txt"], tree("out")["a_1.txt"]) == (MOVED_ROW.encode(), b"a wall")


def test_a_yaml_file_beside_shards_does_not_lead_to_the_originals():
    make_tar("in/0.tar", [("images/train/a.jpg", PHOTO), ("images/train/a.yolo.txt", ROW.encode())])
    make_tar("in/1.tar", [("val/images/a.jpg", PHOTO)])
    put({"data.yaml": "path: /old\ntrain: /old/images/train\nval: ../val/images\nnames: [a]\n"})
    run(unpack=True)
    assert tree("out")["data.yaml"] == b"train: images/train\nval: val/images\nnames: [a]\n"


@pytest.mark.parametrize("stem", ["img.{}", "a1_jpg.rf.{}f", "a1.view{}"])
def test_each_image_with_a_dotted_name_moves_its_own_labels(stem):
    members = []
    for number, height in enumerate((50, 30)):
        xml = voc_file(voc_box((11, 11, 20, 20))).replace(">50<", f">{height}<").encode()
        members += [(f"{stem.format(number)}.jpg", encoded(photo(100, height)))]
        members += [(f"{stem.format(number)}.xml", xml)]
    for name in "ab":
        make_tar(f"in/{name}.tar", members)
    run()
    ours = dict(members_of("out/a.tar"))
    assert b"<ymin>36<" in ours[f"{stem.format(0)}.xml"]
    assert b"<ymin>46<" in ours[f"{stem.format(1)}.xml"]


@pytest.mark.parametrize(("more", "draws"), [([], 2), ([("img.cls", b"1")], 1)])
def test_numbered_images_share_their_draws_only_if_their_key_has_a_label(more, draws):
    make_tar("in.tar", [("img.1.jpg", PHOTO), ("img.2.jpg", PHOTO), *more])
    assert len({record.box for record in run_here(RANDOM, "in.tar", "out.tar")}) == draws


def test_a_list_beside_shards_names_their_outputs():
    make_tar("in/0.tar", [("images/a.jpg", PHOTO), ("images/a.yolo.txt", ROW.encode())])
    make_tar("in/1.tar", [("images/b.jpg", PHOTO)])
    put({"data.yaml": "train: train.txt\nnames: [a]\n", "train.txt": "/old/images/a.jpg\n"})
    assert "YOLO: data.yaml" in run(unpack=True, format="png").recognised
    assert tree("out")["train.txt"] == b"./images/a.png\n"
