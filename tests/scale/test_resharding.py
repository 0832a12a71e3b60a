"""Shards are cut anew, and samples are picked inside them."""

import os
from pathlib import Path

import pytest

from imgbatch.errors import RunError, UsageError
from tests.layouts import making
from tests.layouts.making import MOVED_ROW, ROW, run
from tests.scale.archives import (
    RESIZE,
    captioned,
    encoded,
    errors_of,
    jpeg,
    make_tar,
    members_of,
    names_in,
    put,
)
from tests.scale.parquets import column_of, make_parquet, numbered_rows
from tests.support import photo, run_here, tree

pytestmark = [pytest.mark.usefixtures("imgbatch"), pytest.mark.preload("pyarrow.parquet")]
PHOTO = encoded(photo(100, 50))


def make_shard(path, numbers):
    if path.endswith(".parquet"):
        make_parquet(path, numbered_rows(numbers))
    else:
        make_tar(path, [m for n in numbers for m in captioned(n + 1)[-2:]])


def numbers_in(folder="out"):
    """Of the samples of each shard."""

    def names(path):
        is_tar = path.endswith(".tar")
        return names_in(path) if is_tar else [each["path"] for each in column_of(path, "image")]

    return {
        shard: [int(name[:3]) for name in names(f"{folder}/{shard}") if name.endswith(".jpg")]
        for shard in tree(folder)
    }


@pytest.fixture(params=["tar", "parquet"])
def kind(request, imgbatch):
    """IN has uneven shards of this kind."""
    for name, numbers in {"a": range(1), "b": range(1, 8), "c": range(8, 10)}.items():
        make_shard(f"in/{name}.{request.param}", numbers)
    return request.param


@pytest.mark.parametrize("pack", ["tar", "parquet"])
def test_shards_are_even_and_in_order_and_resume(kind, pack):
    run(RESIZE, shard_size=4, pack=pack)
    assert numbers_in() == {f"0000{n}.{pack}": [*range(10)][4 * n : 4 * n + 4] for n in range(3)}
    whole = tree("out")
    os.remove(f"out/00001.{pack}")
    statuses = [record.status for record in run_here(RESIZE, shard_size=4, pack=pack)]
    assert statuses == ["skipped"] * 4 + ["written"] * 4 + ["skipped"] * 2
    assert tree("out") == whole


def test_the_bytes_depend_on_no_jobs_batch_size_or_share(imgbatch, kind):
    step = "random-resized-crop --size 16"
    run(step, target="whole", shard_size=3)
    imgbatch(f"{step} --shard-size 3 -j 3 --batch-size 1 in out")
    counts = [len(run_here(step, target="parts", shard_size=3, shard=(n, 2))) for n in range(2)]
    assert tree("out") == tree("parts") == tree("whole")
    assert counts == [6, 4]


def test_shards_are_even_after_picking_and_the_surplus_goes(kind):
    run(RESIZE, shard_size=3)
    run(RESIZE, shard_size=3, exclude=["00[1458].jpg"])
    assert list(numbers_in().values()) == [[0, 2, 3], [6, 7, 9]]


def test_a_changed_input_leaves_what_a_fresh_run_does(kind):
    run(RESIZE, shard_size=4)
    make_shard(f"in/b.{kind}", [20, 21])
    run(RESIZE, shard_size=4)
    assert list(numbers_in().values()) == [[0, 20, 21, 8], [9]]


def test_other_shards_of_one_folder_do_not_replace_the_first(kind):
    run(RESIZE, f"in/b.{kind}", shard_size=4)
    with pytest.raises(UsageError, match="--overwrite"):
        run(RESIZE, f"in/c.{kind}", shard_size=4)


@pytest.mark.parametrize("options", [{}, {"shard_size": 4}, {"unpack": True}], ids=str)
@pytest.mark.parametrize("share", [None, (0, 1)], ids=str)
def test_a_mistyped_include_empties_nothing(kind, options, share):
    make_tar("in/0.tar", [("notes.txt", b"a sample with no image")] * (kind == "tar"))
    if kind != "tar":
        os.remove("in/0.tar")
    run(RESIZE, **options)
    before = tree("out")
    if share:
        assert run_here(RESIZE, include=["*.jpeg"], shard=share, **options) == []
    else:
        with pytest.raises(RunError, match="check --include"):
            run_here(RESIZE, include=["*.jpeg"], **options)
    assert tree("out") == before


@pytest.mark.parametrize(
    "expected",
    [
        {
            "data/test-00000-of-00001.parquet": "data/test-00000.parquet",
            "data/train-00000-of-00001.parquet": "data/train-00000.parquet",
        },
        {
            "en/train/0000.parquet": "en/train/00000.parquet",
            "fr/train/0000.parquet": "fr/train/00000.parquet",
        },
        {"set-train-0007.tar": "train-00000.tar", "set-val-0007.tar": "val-00000.tar"},
        {"train/a.tar": "train/00000.tar", "val/a.tar": "val/00000.tar"},
        {"train-0007.tar": "00000.tar"},
    ],
)
def test_splits_never_mix(expected):
    for number, name in enumerate(expected):
        make_shard(f"in/{name}", [number])
    run(RESIZE, shard_size=9)
    assert numbers_in() == {name: [number] for number, name in enumerate(expected.values())}


def test_files_with_other_columns_are_not_poured_together():
    make_shard("in/a.parquet", [0])
    make_parquet("in/b.parquet", [row | {"more": 1} for row in numbered_rows([1])])
    for options in ({"shard_size": 9}, {"target": "out.parquet"}):
        with pytest.raises(UsageError, match="differ in their columns"):
            run(RESIZE, **options)
    assert os.listdir() == ["in"]


def test_namesakes_from_two_tars_do_not_become_one_sample():
    make_tar("in/a.tar", [("000.jpg", jpeg(0)), ("000.txt", b"first")])
    make_tar("in/b.tar", [("000.png", encoded(photo(9, 9), "PNG")), ("000.cls", b"2")])
    records = run_here(RESIZE, shard_size=9)
    assert [record.status for record in records] == ["written", "failed"]
    assert names_in("out/00000.tar") == ["000.jpg", "000.txt"]


def test_rows_of_two_files_keep_keys_of_their_own_in_one_tar():
    for name in "ab":
        make_shard(f"in/{name}.parquet", [0])
    run(RESIZE, target="out.tar")
    assert len(set(names_in("out.tar"))) == 4


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [[0], [2, 5], []]), ({"shard_size": 2}, [[0, 2], [5]])],
    ids=["mirrored", "numbered"],
)
def test_a_list_picks_by_name_or_key_and_what_is_not_there_fails(imgbatch, kind, options, expected):
    put("list", f"005.jpg\n000\nb.{kind}/002.jpg\na.{kind}/009\n".encode())
    words = " ".join(f"--shard-size {size}" for size in options.values())
    for status in ("written", "skipped"):
        records = imgbatch(
            f"{RESIZE} -j 2 --json --files-from list {words} in out", status=1
        ).records
        assert [record["status"] for record in records] == [status] * 3 + ["failed"]
        assert records[-1]["input"] == f"a.{kind}/009"
    assert list(numbers_in().values()) == expected
    put("list", b"009")
    run(RESIZE, files_from="list", **options)
    assert sum(numbers_in().values(), []) == [9]  # noqa: RUF017


def test_a_list_of_shards_picks_whole_shards(kind):
    put("list", f"in/c.{kind}".encode())
    run(RESIZE, files_from="list")
    assert numbers_in() == {f"c.{kind}": [8, 9]}


def make_dataset_tars():
    for seed, split in enumerate(("train", "val")):
        files = {
            f"images/{split}/a.jpg": encoded(photo(100, 50, seed)),
            f"labels/{split}/a.txt": ROW.encode(),
            "classes.txt": b"thing\n",
        }
        make_tar(f"tars/{split}.tar", files.items())
        for name, data in files.items():
            put(f"in/{name}", data)


def test_several_tars_of_a_dataset_are_one_input(imgbatch):
    make_dataset_tars()
    run(target="plain")
    imgbatch("pad-square -j 2 --preview sheet.png --unpack tars unpacked")
    imgbatch("pad-square -j 2 tars out")
    run(source="tars", target="one.tar")
    mirrored = dict(members_of("out/train.tar") + members_of("out/val.tar"))
    assert tree("unpacked") == mirrored == dict(members_of("one.tar")) == tree("plain")
    for options in ({}, {"target": "unpacked", "unpack": True}):
        assert {r.status for r in run_here("pad-square", "tars", **options)} == {"skipped"}


def test_tars_of_a_dataset_are_packed_by_split_and_picked_from():
    make_dataset_tars()
    run(source="tars", shard_size=5)
    assert dict(members_of("out/val-00000.tar"))["images/val/a.yolo.txt"] == MOVED_ROW.encode()
    run(source="tars", target="rows", pack="parquet")
    assert column_of("rows/train-00000.parquet", "yolo") == [MOVED_ROW]
    put("list", b"val.tar/images/val/a.jpg")
    run(source="tars", target="picked", unpack=True, files_from="list")
    assert list(tree("picked")) == ["classes.txt", "images/val/a.jpg", "labels/val/a.txt"]


@pytest.mark.parametrize("options", [{}, {"shard_size": 5}], ids=str)
def test_a_changed_label_in_a_dataset_tar_is_noticed(options):
    for label in (ROW, ROW.replace("0 ", "1 ", 1)):
        make_tar("in/a.tar", [("images/a.jpg", PHOTO), ("labels/a.txt", label.encode())])
        run(**options)
        [shard] = Path("out").glob("*.tar")
        assert members_of(shard)[1][1] == (label[0] + MOVED_ROW[1:]).encode()


@pytest.mark.parametrize("options", [{}, {"shard_size": 5}], ids=str)
def test_a_mistyped_include_empties_no_tar_of_a_dataset(options):
    make_dataset_tars()
    run(source="tars", **options)
    before = tree("out")
    with pytest.raises(UsageError, match="check --include"):
        run(source="tars", include=["*.jpeg"], **options)
    assert tree("out") == before


def test_a_member_that_is_in_a_dataset_tar_twice_fails():
    images = [("images/a.jpg", PHOTO), ("images/b.jpg", PHOTO), ("images/a.jpg", jpeg())]
    make_tar("in.tar", [*images, ("labels/a.txt", ROW.encode()), ("labels/b.txt", ROW.encode())])
    errors = errors_of(run_here("pad-square", "in.tar", unpack=True))
    assert errors == {"images/a.jpg": "is in the tar more than once"}
    assert making.text("labels/b.txt") == MOVED_ROW


def test_labels_in_a_tar_of_their_own_are_refused():
    make_dataset_tars()
    make_tar("tars/labels.tar", [("labels/test/a.txt", ROW.encode())])
    with pytest.raises(UsageError, match=r"labels\.tar' holds no image"):
        run(source="tars")
