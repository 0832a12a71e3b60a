"""Parquet in, Parquet out."""

import datetime
import decimal
import os
import random
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import yaml
from PIL import Image
from pyarrow import parquet

from imgbatch.errors import RunError, UsageError
from tests.layouts.making import class_map, run
from tests.scale.archives import RESIZE, encoded, errors_of, jpeg, put
from tests.scale.background import children_of, ending, peak_kilobytes, running, wait_for
from tests.scale.parquets import (
    IMAGE,
    cell,
    column_of,
    make_parquet,
    numbered_rows,
    opened,
    rows_of,
)
from tests.support import assert_same, photo, run_here, tree

pytestmark = [pytest.mark.usefixtures("imgbatch"), pytest.mark.preload("pyarrow.parquet")]
IN, OUT = "in/a.parquet", "out/a.parquet"
RANDOM = "random-resized-crop --size 24"
PHOTO = encoded(photo(100, 50), "PNG")  # padding it square moves it down by 25
CORNER_AND_MIDDLE = [[0, 0, 9, 9], [45, 20, 55, 30]]


def test_other_columns_the_order_and_the_schema_are_kept():
    numbers = range(300)
    others = {
        "label": pa.array([n % 2 for n in numbers], pa.int8()),
        "text": pa.array([f"café {n}" if n % 7 else None for n in numbers], pa.large_string()),
        "score": [float("nan") if n == 3 else n / 3 for n in numbers],
        "embedding": pa.array([[n, 0.1] for n in numbers], pa.list_(pa.float32(), 2)),
        "time": pa.array(numbers, pa.timestamp("ns", "UTC")),
        "day": [datetime.date(2020, 1, 1 + n % 28) for n in numbers],
        "price": [decimal.Decimal(n) / 4 for n in numbers],
        "kind": pa.array([str(n % 3) for n in numbers]).dictionary_encode(),
        "hash": [bytes([n % 256]) for n in numbers],
        "nested": [{"tags": ["a"] * (n % 3), "seen": datetime.date.min} for n in numbers],
        "map": pa.array([[("k", n)] for n in numbers], pa.map_(pa.string(), pa.int64())),
    }
    table = pa.table({"image": [cell(jpeg(n % 5), f"{-n}.jpg") for n in numbers], **others})
    features = {"image": IMAGE, "label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    make_parquet(IN, table, features, row_group_size=70)
    run(RESIZE)
    before, after = parquet.read_table(IN), parquet.read_table(OUT)
    assert after.schema.equals(before.schema, check_metadata=True)
    np.testing.assert_array_equal(after["score"], before["score"])
    plain = [name for name in others if name not in ("score", "kind")]
    assert after.select(plain) == before.select(plain)
    assert after["kind"].to_pylist() == before["kind"].to_pylist()
    assert {opened(each).height for each in after["image"].to_pylist()} == {16}


def test_paths_and_sizes_stay_true():
    paths = ["a.png", "sub/b.png", None, "/home/me/c.png", "zip://d.png::https://example.com/x.zip"]
    make_parquet(IN, [{"image": cell(PHOTO, p), "width": 100, "height": 50} for p in paths])
    run(format="webp")
    rows = rows_of(OUT)
    assert [row["image"]["path"] for row in rows] == [
        "a.webp",
        "sub/b.webp",
        None,
        "c.webp",
        "d.webp",
    ]
    for row in rows:
        picture = opened(row["image"])
        assert (picture.format, picture.size) == ("WEBP", (row["width"], row["height"]))


def test_img2datasets_column_of_bytes_is_read_and_its_failed_rows_stay():
    good = {"key": "01", "status": "success", "width": 100, "height": 50, "jpg": PHOTO}
    failed = dict.fromkeys(good) | {"key": "02", "status": "failed_to_download"}
    make_parquet(IN, [failed, good])
    run()
    first, second = rows_of(OUT)
    assert (first, second["height"], opened(second["jpg"]).size) == (failed, 100, (100, 100))


def test_each_copy_is_a_row_with_a_name_of_its_own():
    make_parquet(IN, [row | {"key": f"{row['n']:03}"} for row in numbered_rows(range(2))])
    run(RANDOM, copies=2)
    rows = [(row["n"], row["key"], row["image"]["path"]) for row in rows_of(OUT)]
    assert rows == [(n, f"00{n}_{c}", f"00{n}_{c}.jpg") for n in range(2) for c in range(2)]


def test_rows_with_one_path_or_none_have_draws_of_their_own():
    make_parquet(IN, [{"image": cell(PHOTO, path)} for path in ["a.png", None] * 3])
    run(RANDOM)
    assert len({each["bytes"] for each in column_of(OUT, "image")}) == 6


def test_lists_of_images_keep_their_shape_and_share_their_draws():
    lists = [[cell(PHOTO, "a.png"), cell(PHOTO, "b.png")], [], None, [None, cell(PHOTO)]]
    make_parquet(IN, [{"views": each} for each in lists], {"views": [IMAGE]})
    run(RANDOM)
    (a, b), empty, null, (missing, last) = column_of(OUT, "views")
    assert (a["path"], b["path"], empty, null, missing) == ("a.png", "b.png", [], None, None)
    assert a["bytes"] == b["bytes"]
    assert opened(a).size == opened(last).size == (24, 24)


@pytest.mark.parametrize("name", ["mask", "annotation", "label"])
def test_a_column_of_masks_moves_with_its_images(name):
    mask = class_map()
    rows = [{name: cell(encoded(mask, "PNG")), "image": cell(PHOTO, f"{n}.png")} for n in range(3)]
    make_parquet(IN, rows, {name: IMAGE, "image": IMAGE})
    records = [r for r in run_here(RANDOM, format="jpeg") if r.output.endswith(".jpg")]
    for record, row in zip(records, rows_of(OUT), strict=True):
        expected = mask.crop(record.box).resize((24, 24), Image.Resampling.NEAREST)
        assert_same(opened(row[name]), expected)


def test_a_column_that_is_named_with_as_is_stays():
    make_parquet(IN, [{"image": cell(PHOTO), "thumbnail": PHOTO}])
    run(as_is=["thumbnail"])
    run(target="both")
    assert column_of(OUT, "thumbnail") == [PHOTO]
    assert opened(*column_of("both/a.parquet", "thumbnail")).size == (100, 100)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {"objects": {"bbox": [[10.0, 5, 20, 10]], "area": [200], "category": [1]}},
            {"objects": {"bbox": [[10, 30, 20, 10]], "area": [200], "category": [1]}},
        ),
        (
            {"objects": [{"bbox": [10, 5, 30, 15], "area": 200}]},
            {"objects": [{"bbox": [10, 30, 30, 40], "area": 200}]},
        ),
        ({"boxes_xyxy": [[10, 5, 30, 15]]}, {"boxes_xyxy": [[10, 30, 30, 40]]}),
        (
            {"xmin": 10, "ymin": 5, "xmax": 30, "ymax": 15},
            {"xmin": 10, "ymin": 30, "xmax": 30, "ymax": 40},
        ),
    ],
)
def test_boxes_move_where_their_convention_is_stated(before, after):
    make_parquet(IN, [{"image": cell(PHOTO)} | before])
    run()
    assert parquet.read_table(OUT).drop_columns("image").to_pylist() == [after]


def test_boxes_move_if_enough_of_them_fit_one_convention_alone():
    boxes = [[2 + 6 * n, 30 - 2 * n, 30, 18] for n in range(12)]
    make_parquet(IN, [{"image": cell(PHOTO), "bbox": box} for box in boxes])
    run()
    assert column_of(OUT, "bbox") == [[x, y + 25, w, h] for x, y, w, h in boxes]


def test_a_box_that_leaves_the_picture_takes_its_label_along():
    row = {"image": cell(PHOTO), "boxes_xyxy": CORNER_AND_MIDDLE}
    make_parquet(IN, [row | {"labels": ["corner", "middle"]}, row | {"labels": None}])
    run("crop --size 20")
    assert column_of(OUT, "boxes_xyxy") == [[[5, 5, 15, 15]]] * 2
    assert column_of(OUT, "labels") == [["middle"], None]


def test_no_box_leaves_a_picture_of_its_own_behind():
    row = {"image": cell(PHOTO), "boxes_xyxy": CORNER_AND_MIDDLE, "instances": [cell(PHOTO)] * 2}
    make_parquet(IN, [row])
    assert "its item in instances" in run_here("crop --size 20")[0].error
    run()


@pytest.mark.parametrize("points", [[[1, 2], [3, 4]], [[1, 2], [3, 4], [5, 6]]], ids=len)
def test_boxes_do_not_move_without_the_points_beside_them(points):
    objects = [{"xyxy": CORNER_AND_MIDDLE, "landmarks": each} for each in (None, points)]
    make_parquet(IN, [{"image": cell(PHOTO), "objects": each} for each in objects])
    without, with_points = run_here("pad-square")
    assert (without.error, "--as-is landmarks" in with_points.error) == (None, True)


@pytest.mark.parametrize(
    "field", [{"bbox": [10, 5, 30, 15]}, {"landmarks": [[10.0, 5.0], [30.0, 15.0]]}], ids=str
)
def test_coordinates_of_no_certain_convention_are_not_left_in_the_old_frame(field):
    make_parquet(IN, [{"image": cell(PHOTO)} | field])
    [(name, value)], [record] = field.items(), run_here("pad-square")
    assert f"--as-is {name}" in record.error
    assert not tree("out")
    run(as_is=[name])
    assert column_of(OUT, name) == [value]


def test_a_bad_image_drops_its_row_by_name_and_a_row_with_none_stays():
    rows = numbered_rows(range(5))
    rows[1]["image"]["bytes"] = jpeg()[:-200]
    rows[2]["image"]["bytes"] = None
    rows[3]["image"] = None
    make_parquet(IN, rows)
    for _ in range(2):
        errors = errors_of(run_here(RESIZE))
        assert (list(errors), "only a path" in errors["002.jpg"]) == (["001.jpg", "002.jpg"], True)
    assert column_of(OUT, "n") == [0, 3, 4]


def cut_short(data):
    return data[:-30]


def with_a_bad_page(data):
    return data[:200] + bytes(50) + data[250:]


@pytest.mark.parametrize("damage", [cut_short, with_a_bad_page])
@pytest.mark.parametrize("options", [{}, {"shard_size": 9}, {"unpack": True}], ids=str)
def test_a_damaged_file_fails_alone_until_it_is_mended(damage, options):
    make_parquet(IN, numbered_rows(range(3)), write_page_checksum=True)
    make_parquet("in/b.parquet", numbered_rows(range(3, 6)))
    whole = Path(IN).read_bytes()
    run(RESIZE, target="clean", **options)
    put(IN, damage(whole))
    records = run_here(RESIZE, **options)
    assert "damaged or truncated" in errors_of(records)["a.parquet"]
    assert [record.input for record in records if record.output] == [
        "003.jpg",
        "004.jpg",
        "005.jpg",
    ]
    assert not os.path.exists(OUT)
    put(IN, whole)
    run(RESIZE, **options)
    assert tree("out") == tree("clean")


def test_random_damage_never_passes_for_a_whole_file():
    make_parquet(IN, numbered_rows(range(4)), write_page_checksum=True, row_group_size=2)
    whole, draw = Path(IN).read_bytes(), random.Random(0)
    for attempt in range(60):
        data = bytearray(whole)
        data[-draw.randrange(1, 1500)] ^= 1 << draw.randrange(8)  # the footer, and the last pages
        put(IN, data)
        try:
            records = run_here(RESIZE, target=f"out{attempt}")
        except UsageError, RunError:
            continue
        assert errors_of(records) or len(records) == 4


def test_only_the_files_that_changed_are_redone_by_another_process(imgbatch):
    for name in "ab":
        make_parquet(f"in/{name}.parquet", numbered_rows(range(2)))
    run(RESIZE)
    make_parquet(IN, numbered_rows([7]))
    records = imgbatch(f"{RESIZE} --json in out").records
    assert [record["status"] for record in records] == ["skipped", "skipped", "written"]
    assert column_of(OUT, "n") == [7]


@pytest.fixture(scope="module")
def huge_row_group(tmp_path_factory):
    path = tmp_path_factory.mktemp("huge") / "a.parquet"
    rows = [{"image": cell(encoded(photo(512, 512), "BMP"))}] * 8
    table = pa.concat_tables([pa.Table.from_pylist(rows)] * 100)
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    make_parquet(path, table, write_batch_size=8, **plain)
    assert (parquet.read_metadata(path).num_row_groups, os.path.getsize(path) > 600e6) == (1, True)
    yield path
    os.remove(path)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.parametrize("words", ["flip --vertical -j 2 in out", "check -j 2 in"])
def test_a_huge_row_group_is_never_held(huge_row_group, words):
    os.mkdir("in")
    os.link(huge_row_group, IN)
    assert peak_kilobytes(words) < 300_000
    os.remove(IN)
    if "out" in words:
        assert parquet.read_metadata(OUT).num_rows == 800
        os.remove(OUT)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_one_file_is_shared_among_all_workers():
    make_parquet(IN, numbered_rows(range(100)))
    with running("resize --size 900 -j 3 in out") as process:
        wait_for(lambda: process.poll() is not None or len(children_of(process.pid)) == 3)
        assert process.poll() is None
        assert ending(process)[0] == 0
    assert column_of(OUT, "n") == list(range(100))


def test_the_card_loses_its_counts_and_its_figures_are_left_behind():
    configs = [
        {"config_name": "default", "data_files": [{"split": "train", "path": "data/train-*"}]}
    ]
    info = {"features": [{"name": "image", "dtype": "image"}]}
    counts = {"splits": [{"name": "train", "num_examples": 3}], "download_size": 9}
    header = yaml.safe_dump({"license": "mit", "configs": configs, "dataset_info": info | counts})
    put("in/README.md", f"---\n{header}---\n# Cats\n".encode())
    put("in/figure.png", PHOTO)
    make_parquet("in/data/train-00000-of-00001.parquet", numbered_rows(range(3)))
    assert run(RESIZE).left_behind == ["figure.png"]
    _, header, text = Path("out/README.md").read_text().split("---\n")
    card = yaml.safe_load(header)
    mark = card["configs"][0].pop("description")
    assert card == {"license": "mit", "configs": configs, "dataset_info": info}
    assert text == "# Cats\n"
    # Or `datasets` would answer from its cache for another folder of the same name.
    run("pad-square", target="other/out")
    assert mark.startswith("(imgbatch ")
    assert mark not in Path("other/out/README.md").read_text()


def test_check_preview_and_a_dry_run_write_no_rows(imgbatch):
    make_parquet(IN, [*numbered_rows(range(2)), {"image": cell(b"junk", "bad.jpg"), "n": 9}])
    assert "bad.jpg" in imgbatch("check in", status=1).stderr
    imgbatch(f"{RESIZE} --dry-run --preview sheet.png in out", status=1)
    assert list(tree(".", hidden=True)) == [IN, "sheet.png"]


@pytest.mark.parametrize(
    ("rows", "features", "options", "said"),
    [
        (
            [{"url": "https://example.com/a.jpg"}],
            {},
            {},
            "no column of 'in/a.parquet' holds images",
        ),
        ([{"pair": {"left": cell(PHOTO)}}], {"pair": {"left": IMAGE}}, {}, "among other values"),
        (numbered_rows([0]), None, {"yolo": ("in", "moved")}, "--yolo"),
    ],
)
def test_what_cannot_work_is_refused(rows, features, options, said):
    make_parquet(IN, rows, features)
    with pytest.raises(UsageError, match=said):
        run_here(RESIZE, **options)
    assert os.listdir() == ["in"]


def test_splits_are_neither_mixed_nor_emptied_in_silence(imgbatch):
    make_parquet("in/train-00000-of-00001.parquet", [{"image": cell(PHOTO, "a.png")}])
    make_parquet("in/test-00000-of-00001.parquet", [{"image": cell(encoded(photo(9, 9), "PNG"))}])
    assert "different splits" in imgbatch("convert in one.parquet", status=2).stderr
    assert (
        "no image is left in 'test-*'" in imgbatch("convert --drop smaller-than=20 in out").stderr
    )
    assert "no image is left" not in imgbatch("convert in whole").stderr


@pytest.mark.parametrize("out", ["--pack parquet in out", "in out/00000.parquet"])
def test_images_with_one_stem_are_rows_of_their_own(imgbatch, out):
    put("in/a.jpg", jpeg())
    put("in/a.png", PHOTO)
    imgbatch(f"convert {out}")
    assert [each["path"] for each in column_of("out/00000.parquet", "image")] == ["a.jpg", "a.png"]
