"""Boxes in the tables of a folder. Every picture is 100x50."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.layouts.making import put, run, text
from tests.scale.parquets import cell, make_parquet
from tests.support import photo, pixels, run_here, tree

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\r\n"
ROBOFLOW = HEADER + (
    "a.png,100,50,cat,10,5,30,15\r\nb.png,100,50,007,0,0,8,9\r\na.png,100,50,dog,60,20,90,45\r\n"
)
TWO = {"bbox": [[10, 5, 20, 10], [60, 20, 30, 25]], "area": [200, 750], "category": [3, 4]}
LEFT_HALF = "crop --box 0,0,50,50"


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def rows_of(name="metadata.jsonl"):
    return list(map(json.loads, text(name).splitlines()))


def errors(steps="pad-square"):
    return {record.input: record.error for record in run_here(steps) if record.error}


def test_what_is_unpacked_from_parquet_moves_as_the_parquet_does():
    photo(100, 50).save(file := io.BytesIO(), "png")
    make_parquet("in/a.parquet", [{"image": cell(file.getvalue(), "a.png"), "objects": TWO}])
    run("convert", target="unpacked", unpack=True)
    steps = ["flip --horizontal", LEFT_HALF, "resize --scale 2"]
    assert "objects.bbox (xywh)" in run(steps, "unpacked").recognised[0]
    run(steps, target="direct.parquet")
    run(steps, "unpacked", "packed.parquet")
    expected = {"bbox": [[20, 40, 60, 50]], "area": [3000], "category": [4]}
    assert rows_of() == [{"file_name": "a.png", "objects": expected}]
    for name in ("direct.parquet", "packed.parquet"):
        assert pq.read_table(name)["objects"].to_pylist() == [expected]


def test_rows_of_json_need_not_be_alike():
    mixed = {"bbox": [[10, 5.5, 21, 10]], "area": [210], "category": [1]}
    rows = [{"text": "none"}, {"objects": None}, {"objects": {"bbox": []}}, {"objects": mixed}]
    rows = [row | {"file_name": f"{n}.jpg"} for n, row in enumerate(rows)]
    put({row["file_name"]: None for row in rows} | {"metadata.jsonl": jsonl(*rows)})
    run("resize --scale 0.5")
    moved = {"bbox": [[5, 2.75, 10.5, 5]], "area": [52], "category": [1]}
    assert rows_of() == [*rows[:3], rows[3] | {"objects": moved}]


@pytest.mark.parametrize(
    "bad", [TWO | {"category": [3]}, TWO | {"bbox": [[1, 2, 3], 7]}, TWO | {"bbox": 7}, "two"]
)
def test_a_faulty_row_fails_alone(bad):
    rows = [{"file_name": f"{n}.jpg", "objects": TWO if n else bad} for n in range(4)]
    put({row["file_name"]: None for row in rows} | {"metadata.jsonl": jsonl(*rows)})
    assert list(errors(LEFT_HALF)) == ["0.jpg"]
    assert [row["objects"]["category"] for row in rows_of()] == [[3]] * 3


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.parquet"])
def test_the_other_formats_of_metadata(name):
    if name.endswith("csv"):
        csv.writer(file := io.StringIO()).writerows(
            [["file_name", "o"], ["a.jpg", json.dumps(TWO)]]
        )
    else:
        pq.write_table(pa.table({"file_name": ["a.jpg"], "o": [TWO]}), file := io.BytesIO())
    put({"a.jpg": None, name: file.getvalue()})
    run(["pad-square", "crop --box 0,0,50,100"])
    if name.endswith("csv"):
        moved = json.loads(next(csv.DictReader(io.StringIO(text(name))))["o"])
    else:
        [moved] = pq.read_table(f"out/{name}")["o"].to_pylist()
    assert moved == {"bbox": [[10, 30, 20, 10]], "area": [200], "category": [3]}


def test_an_area_beside_a_box_settles_it_and_follows_it():
    put(
        {
            "a.jpg": None,
            "metadata.jsonl": {"file_name": "a.jpg", "bbox": [9, 5, 30, 15], "area": 450},
        }
    )
    run("resize --scale 2")
    assert rows_of() == [{"file_name": "a.jpg", "bbox": [18, 10, 60, 30], "area": 1800}]


@pytest.mark.parametrize("step", ["resize --scale 0.33", "rotate --angle 30"])
def test_an_area_goes_on_settling_its_box(step):
    put({"a.jpg": None, "metadata.jsonl": {"file_name": "a.jpg", "objects": TWO}})
    run(step)
    [objects] = (row["objects"] for row in rows_of())
    assert objects["area"] == [width * height for _, _, width, height in objects["bbox"]]
    run(source="out", target="again")


def test_a_small_split_is_judged_with_the_others():
    boxes = [[2 + 6 * n, 30 - 2 * n, 30, 18] for n in range(12)]
    for split, own in {"train": boxes, "test": boxes[:1]}.items():
        row = {"file_name": "a.jpg", "objects": {"bbox": own}}
        put({f"{split}/a.jpg": None, f"{split}/metadata.jsonl": row})
    run()
    assert rows_of("test/metadata.jsonl")[0]["objects"]["bbox"] == [[2, 55, 30, 18]]


@pytest.mark.parametrize("in_parquet", [False, True])
def test_an_ambiguous_box_gets_the_advice_that_moves_it_first(in_parquet):
    objects = {"bbox": [[10, 5, 30, 15]]}
    if in_parquet:
        photo(100, 50).save(file := io.BytesIO(), "png")
        make_parquet("in/a.parquet", [{"image": cell(file.getvalue()), "objects": objects}])
    else:
        put({"a.jpg": None, "metadata.jsonl": {"file_name": "a.jpg", "objects": objects}})
    [error] = errors().values()
    assert "corners named xyxy; only if they are not positions in this picture, give --as" in error


def test_points_beside_the_boxes_still_fail():
    row = {"file_name": "a.jpg", "objects": TWO, "landmarks": [[10, 5], [30, 15]]}
    put({"a.jpg": None, "metadata.jsonl": row})
    assert "--as-is landmarks" in errors()["a.jpg"]


def test_no_box_leaves_a_file_of_its_own_behind():
    row = {"file_name": "a.jpg", "objects": TWO, "crop_file_names": ["b.jpg", "c.jpg"]}
    put({"a.jpg": None, "b.jpg": None, "c.jpg": None, "metadata.jsonl": row})
    assert "crop_file_names would stay" in errors(LEFT_HALF)["a.jpg"]


@pytest.mark.parametrize("name", ["_annotations.csv", "train_labels.csv"])
def test_a_row_for_each_box_goes_when_its_box_does(name):
    put({"a.png": None, "b.png": None, name: ROBOFLOW.encode()})
    for share in range(2):
        run([LEFT_HALF, "resize --scale 2"], format="jpeg", shard=(share, 2))
    moved = "a.jpg,100,100,cat,20,10,60,30\r\nb.jpg,100,100,007,0,0,16,18\r\n"
    assert tree("out")[name].decode() == HEADER + moved
    run("convert", target="same")
    assert tree("same")[name].decode() == ROBOFLOW


def test_boxes_stay_on_their_objects_in_random_tiles():
    picture = np.zeros((50, 100), np.uint8)
    picture[5:15, 10:30], picture[20:45, 60:90] = 100, 200
    put({"a.png": Image.fromarray(picture), "b.png": None, "_annotations.csv": ROBOFLOW})
    steps = ["tile --size 25 --overlap 0", "flip --horizontal --probability 0.5"]
    run(steps, copies=2, drop="unlabelled", include="a.png")
    drawn = {name: np.zeros((25, 25), np.uint8) for name in tree("out") if name.endswith("png")}
    for row in csv.DictReader(io.StringIO(text("_annotations.csv"))):
        left, top, right, bottom = (int(row[side]) for side in ("xmin", "ymin", "xmax", "ymax"))
        drawn[row["filename"]][top:bottom, left:right] = {"cat": 100, "dog": 200}[row["class"]]
    assert len(drawn) == 12
    for name, expected in drawn.items():
        np.testing.assert_array_equal(pixels(f"out/{name}"), expected)


def test_no_box_is_rounded_to_nothing():
    put({"a.png": None, "_annotations.csv": HEADER + "a.png,100,50,cat,11,11,13,13\n"})
    run("resize --scale 0.1")
    assert text("_annotations.csv").endswith("a.png,10,5,cat,1,1,2,2\n")


def test_boxes_for_another_size_of_the_picture_fail():
    put({"a.png": None, "_annotations.csv": HEADER + "a.png,200,100,cat,10,5,30,15\n"})
    assert "is for a picture of 200x100" in errors()["a.png"]


def test_an_edited_row_redoes_only_its_image():
    put({"a.png": None, "b.png": None, "_annotations.csv": ROBOFLOW})
    run()
    put({"_annotations.csv": ROBOFLOW.replace("a.png,100,50,cat,10,5,30,15\r\n", "")})
    assert {r.input: r.status for r in run_here("pad-square")} == {
        "a.png": "written",
        "b.png": "skipped",
    }
    rows = text("_annotations.csv").splitlines()[1:]
    assert rows == ["b.png,100,100,007,0,25,8,34", "a.png,100,100,dog,60,45,90,70"]


def test_the_objects_of_a_table_can_be_cropped():
    put({"a.png": None, "b.png": None, "_annotations.csv": ROBOFLOW})
    run("crop-objects")
    assert list(tree("out")) == ["007/b_0.png", "cat/a_0.png", "dog/a_1.png"]
