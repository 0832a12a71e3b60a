"""Rows of Parquet become files and members, and the other way round."""

import json
import os
from pathlib import Path

import pytest
from pyarrow import parquet

from imgbatch.errors import UsageError
from tests.layouts import making
from tests.layouts.making import MOVED_ROW, ROW, class_map, run
from tests.scale.archives import (
    RESIZE,
    captioned,
    encoded,
    errors_of,
    jpeg,
    loaded,
    make_tar,
    members_of,
)
from tests.scale.parquets import (
    IMAGE,
    cell,
    column_of,
    lines_of,
    make_parquet,
    numbered_rows,
    opened,
    rows_of,
)
from tests.support import photo, run_here, tree

pytestmark = [pytest.mark.usefixtures("imgbatch"), pytest.mark.preload("pyarrow.parquet")]
IN, TABLE, PACKED = "in/a.parquet", "out/metadata.jsonl", "out/00000.parquet"
PHOTO, MASK = encoded(photo(100, 50)), encoded(class_map(), "PNG")
CLASSES = {"names": ["cat", "dog"], "_type": "ClassLabel"}
LABELLED = {
    "image": cell(PHOTO, "a.v1.jpg"),
    "mask": cell(MASK),
    "label": 1,
    "width": 100,
    "height": 50,
}
FEATURES = {"image": IMAGE, "mask": IMAGE, "label": CLASSES}


def test_unpacked_rows_are_an_imagefolder():
    make_parquet(IN, [LABELLED], FEATURES)
    run(unpack=True)
    assert list(tree("out")) == ["a.v1.jpg", "a.v1.mask.png", "label.names", "metadata.jsonl"]
    names = {"file_name": "a.v1.jpg", "mask_file_name": "a.v1.mask.png"}
    assert lines_of(TABLE) == [names | {"label": 1, "width": 100, "height": 100}]
    assert making.text("label.names") == "cat\ndog\n"


def test_each_split_is_a_folder_and_numbered_ones_keep_namesakes_apart():
    for name, numbers in {
        "train-00000": [0],
        "train-00001": [0],
        "test-00000": [0],
        "test-00001": [1],
    }.items():
        make_parquet(f"in/data/{name}-of-00002.parquet", numbered_rows(numbers))
    run(unpack=True)
    named = {
        s: [row["file_name"] for row in lines_of(f"out/{s}/metadata.jsonl")]
        for s in ("train", "test")
    }
    assert named == {"train": ["00000/000.jpg", "00001/000.jpg"], "test": ["000.jpg", "001.jpg"]}
    assert all(os.path.exists(f"out/{s}/{name}") for s, names in named.items() for name in names)


@pytest.mark.parametrize("path", ["../up.jpg", "{}/up.jpg", "C:\\up.jpg", ".hidden.jpg", "a\0.jpg"])
def test_no_path_leads_outside(path, tmp_path):
    make_parquet(IN, [{"image": cell(PHOTO, path.format(tmp_path))}])
    run(unpack=True)
    [row] = lines_of(TABLE)
    assert set(tree(".")) == {IN, TABLE, f"out/{row['file_name']}"}


@pytest.mark.parametrize(
    ("steps", "options", "tags"),
    [
        ("random-resized-crop --size 9", {"copies": 11}, [f"_{n}" for n in range(11)]),
        ("tile --size 50 --overlap 0", {}, ["_0_0", "_50_0"]),
    ],
)
@pytest.mark.parametrize("target", ["out", "out.zip"])
def test_the_table_has_each_output_in_the_order_of_the_rows(steps, options, tags, target):
    for name, stems in {"a": "zmb", "b": "ya"}.items():
        make_parquet(f"in/{name}.parquet", [{"image": cell(PHOTO, f"{s}.jpg")} for s in stems])
    run(steps, target=target, unpack=target == "out", **options)
    files = tree("out") if target == "out" else dict(members_of(target))
    named = [json.loads(line)["file_name"] for line in files.pop("metadata.jsonl").splitlines()]
    assert named == [f"{stem}{tag}.jpg" for stem in "zmbya" for tag in tags]
    assert sorted(named) == sorted(files)


def test_the_table_follows_rows_that_change_move_or_go():
    make_parquet(IN, numbered_rows([0, 1, 2]))
    run(unpack=True)
    changed, moved = numbered_rows([2, 0])
    make_parquet(IN, [changed | {"n": 7}, moved])
    assert run(unpack=True).gone == ["001.jpg"]
    assert lines_of(TABLE) == [{"file_name": "002.jpg", "n": 7}, {"file_name": "000.jpg", "n": 0}]


def test_unpacking_again_notices_images_only():
    make_parquet(IN, [{"image": cell(PHOTO, "a.jpg"), "box_xyxy": [10, 5, 30, 15]}])
    make_tar("in.tar", [("a.jpg", PHOTO), ("a.json", b'{"width": 100, "height": 50}')])
    for images_only, top, height in [(True, 5, 50), (False, 30, 100), (True, 5, 50)]:
        run(unpack=True, images_only=images_only)
        run(source="in.tar", target="members", unpack=True, images_only=images_only)
        assert lines_of(TABLE)[0]["box_xyxy"][1] == top
        assert json.loads(Path("members/a.json").read_text())["height"] == height


def test_the_members_of_a_tar_that_has_gone_are_reported_and_stay():
    for name in "ab":
        make_tar(f"in/{name}.tar", captioned(1, name))
    run(unpack=True)
    assert run(source="in/a.tar", unpack=True).gone == []
    os.remove("in/b.tar")
    assert run(unpack=True).gone == ["b000.jpg", "b000.txt"]
    assert len(tree("out")) == 4


def test_objects_are_cropped_into_folders_of_their_classes():
    objects = {"bbox": [[10, 5, 20, 10], [50, 5, 30, 40]], "area": [200, 1200], "category": [1, 0]}
    features = FEATURES | {"objects": {"category": {"feature": CLASSES, "_type": "List"}}}
    make_parquet(IN, [LABELLED | {"objects": objects}], features)
    with pytest.raises(UsageError, match="give --unpack"):
        run("crop-objects")
    run("crop-objects", unpack=True)
    sizes = {name: opened(data).size for name, data in tree("out").items()}
    assert sizes == {"dog/a.v1_0.jpg": (20, 10), "cat/a.v1_1.jpg": (30, 40)}


def test_cropping_is_refused_where_no_box_is_certain():
    make_parquet(IN, [{"image": cell(PHOTO), "bbox": [10, 5, 30, 15], "label": 0}])
    with pytest.raises(UsageError, match="no objects to crop"):
        run("crop-objects", unpack=True)


def test_a_row_becomes_a_sample_of_a_tar():
    make_parquet(IN, [LABELLED], FEATURES)
    run(pack="tar")
    assert loaded("out/a.tar") == [("a_v1", ["jpg", "json", "mask.png"])]
    fields = json.loads(dict(members_of("out/a.tar"))["a_v1.json"])
    assert fields == {"label": 1, "width": 100, "height": 100}


@pytest.mark.parametrize("form", [{"unpack": True}, {"pack": "tar"}], ids=str)
def test_a_row_with_no_image_is_counted_where_it_cannot_stay(form):
    make_parquet(IN, [*numbered_rows([0]), {"image": None, "n": 1}])
    records = run_here(RESIZE, **form)
    assert [(r.status, r.notes) for r in records] == [("written", ()), ("filtered", ("no image",))]


def test_class_folders_become_a_label_and_splits_stay_apart():
    making.put(dict.fromkeys(["train/dog/a.jpg", "train/cat/a.jpg", "test/dog/b.jpg"]))
    run(pack="parquet")
    labels = {name: column_of(f"out/{name}", "label") for name in tree("out")}
    assert labels == {"test-00000.parquet": [1], "train-00000.parquet": [0, 1]}
    described = json.loads(parquet.read_schema("out/test-00000.parquet").metadata[b"huggingface"])
    assert described["info"]["features"] == {"image": IMAGE, "label": CLASSES}


def test_a_new_class_renumbers_the_shards_that_were_finished(imgbatch):
    making.put(dict.fromkeys(["test/dog/a.jpg", "train/cat/a.jpg"]))
    run(pack="parquet")
    assert "2 skipped" in imgbatch("pad-square --pack parquet in out").stderr
    making.put({"train/ant/a.jpg": None})
    run(pack="parquet")
    assert column_of("out/test-00000.parquet", "label") == [2]


@pytest.mark.parametrize(
    "table",
    [
        {"metadata.jsonl": {"file_name": "a.jpg", "zip": "007", "width": 100, "height": 50}},
        {"metadata.csv": "file_name,zip,width,height\na.jpg,007,100,50\n"},
    ],
    ids=["jsonl", "csv"],
)
def test_an_imagefolders_table_becomes_columns(table):
    making.put({"a.jpg": None, "b.jpg": None} | table)
    run(pack="parquet")
    assert list(tree("out")) == ["00000.parquet"]
    rows = parquet.read_table(PACKED).drop_columns("image").to_pylist()
    assert rows == [{"zip": "007", "width": 100, "height": 100}, dict.fromkeys(rows[0])]


def test_labels_become_columns_and_move_again_from_there():
    labels = {"labels/a.txt": ROW, "masks/a.png": class_map(), "images/a.txt": "a wall"}
    making.put({"images/a.jpg": None, "images/b.jpg": None, "classes.txt": "thing"} | labels)
    run("resize --size 100x50", target="packed", pack="parquet")
    run(source="packed")
    run(target="plain")
    a, b = rows_of(PACKED)
    assert (a["yolo"], a["text"], b["yolo"], b["masks"]) == (MOVED_ROW, "a wall", None, None)
    assert a["masks"]["bytes"] == tree("plain")["masks/a.png"]


def test_members_become_columns_whatever_their_order():
    members = [("a.cls", b"3"), ("a.depth.png", MASK), ("a.jpg", PHOTO), ("a.npy", b"\1\2")]
    make_tar("in/0.tar", members)
    run(pack="parquet", format="webp")
    [row] = rows_of("out/0.parquet")
    assert (row["image"]["path"], row["cls"], row["npy"]) == ("a.webp", "3", b"\1\2")
    assert opened(row["depth"]).size == (100, 100)


def test_a_member_that_no_column_can_hold_fails_its_sample():
    late = [("y.jpg", jpeg()), ("y.cls", b"3"), ("z.jpg", jpeg()), ("z.txt", b"caf\xe9")]
    make_tar("in/0.tar", [*captioned(100), *late])
    errors = errors_of(run_here(RESIZE, pack="parquet"))
    assert ("no column" in errors["y.jpg"], "not UTF-8" in errors["z.jpg"]) == (True, True)
    assert len(rows_of("out/0.parquet")) == 100


def test_unpacking_and_packing_again_gives_the_same_rows():
    make_parquet(IN, [row | {"tags": ["a"] * row["n"]} for row in numbered_rows(range(3))])
    run(target="files", unpack=True)
    run(source="files", pack="parquet")
    run(target="direct")
    assert rows_of(PACKED) == rows_of("direct/a.parquet")
