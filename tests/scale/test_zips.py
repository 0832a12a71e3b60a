"""A zip is read like the folder that it holds."""

import contextlib
import os
import random
import stat
import struct
import zipfile
from pathlib import Path

import pytest

from imgbatch.errors import UsageError
from tests.layouts import making
from tests.layouts.test_in_tars import DATASET
from tests.scale.archives import (
    RESIZE,
    captioned,
    errors_of,
    jpeg,
    make_zip,
    members_of,
    put,
    tar_bytes,
)
from tests.scale.parquets import column_of, make_parquet, numbered_rows
from tests.support import run_here, tree

pytestmark = pytest.mark.usefixtures("imgbatch")
RANDOM = "random-resized-crop --size 24"
GOOD = ("good.jpg", jpeg())
# Fields of an entry in the central directory, by their offset and their format.
FLAGS, METHOD, SIZE, START = (8, "<H"), (10, "<H"), (24, "<I"), (42, "<I")


def change_last_entry(path, field, value):
    data = bytearray(Path(path).read_bytes())
    struct.pack_into(field[1], data, data.rindex(b"PK\1\2") + field[0], value)
    put(path, data)


def test_a_dataset_in_a_zip_becomes_what_its_folder_does():
    making.put(DATASET)
    make_zip("set.zip", tree("in").items())
    making.run(RANDOM, target="plain")
    assert making.run(RANDOM, "set.zip").recognised == making.run(RANDOM, "in", "a.zip").recognised
    making.run(RANDOM, "set.zip", "b.zip")
    assert tree("out") == dict(members_of("a.zip")) == dict(members_of("b.zip")) == tree("plain")
    assert {record.status for record in run_here(RANDOM, "set.zip")} == {"skipped"}


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA", "ZSTANDARD"])
def test_each_method_is_read_and_its_damage_fails_one_member(method):
    make_zip("in.zip", [("bad.jpg", jpeg(1)), GOOD], getattr(zipfile, f"ZIP_{method}"))
    data = bytearray(Path("in.zip").read_bytes())
    data[300] ^= 0x10
    put("in.zip", data)
    assert list(errors_of(run_here(RESIZE, "in.zip"))) == ["bad.jpg"]
    assert list(tree("out")) == ["good.jpg"]


@pytest.mark.parametrize("source", ["in.zip", "zip://::in.zip"])
def test_several_workers_lose_nothing(imgbatch, source):
    make_zip("in.zip", members := captioned(200))
    imgbatch(f"{RESIZE} -j 3 {source} out")
    assert list(tree("out")) == [name for name, _ in members]


def test_a_folder_or_one_image_inside_a_zip_may_be_named():
    make_zip("in.zip", [("a/1.jpg", jpeg(1)), ("b/2.jpg", jpeg(2))])
    run_here(RESIZE, "zip://b::in.zip")
    run_here(RESIZE, "zip://b/2.jpg::in.zip", "one.jpg")
    assert tree("out") == {"2.jpg": Path("one.jpg").read_bytes()}


def test_two_zips_are_two_inputs():
    for seed, name in enumerate(["a.zip", "b.zip"]):
        make_zip(name, [("same.jpg", jpeg(seed))])
    run_here(RESIZE, "a.zip")
    with pytest.raises(UsageError, match="--overwrite"):
        run_here(RESIZE, "b.zip")


def test_only_the_members_that_changed_are_redone():
    make_zip("in.zip", [("a.jpg", jpeg(0)), ("b.jpg", jpeg(1))])
    run_here(RESIZE, "in.zip")
    make_zip("in.zip", [("b.jpg", jpeg(1)), ("a.jpg", jpeg(2))])
    done = {record.input: record.status for record in run_here(RESIZE, "in.zip")}
    assert done == {"a.jpg": "written", "b.jpg": "skipped"}


@pytest.mark.parametrize(
    "name", ["../up.jpg", "a/../../up.jpg", "..\\up.jpg", "C:/up.jpg", "{}/up.jpg"]
)
def test_no_member_leads_outside(name, tmp_path):
    make_zip("in.zip", [GOOD, (name.format(tmp_path), jpeg())])
    assert list(errors_of(run_here(RESIZE, "in.zip")).values()) == ["would lead outside OUT"]
    assert list(tree(".")) == ["in.zip", "out/good.jpg"]


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        (FLAGS, 1, "encrypted"),
        (METHOD, 9, "Deflate64"),
        (START, 0, "overlaps"),
        (SIZE, 3 << 30, "would unpack from"),
        (SIZE, 100, "damaged"),
    ],
)
def test_a_member_that_cannot_be_trusted_fails_alone(field, value, said):
    make_zip("in.zip", [GOOD, ("bad.jpg", jpeg(1))])
    change_last_entry("in.zip", field, value)
    [(name, error)] = errors_of(run_here(RESIZE, "in.zip")).items()
    assert (name, said in error, list(tree("out"))) == ("bad.jpg", True, ["good.jpg"])


def test_a_label_that_would_unpack_without_end_is_not_read():
    make_zip("in.zip", [GOOD, ("a.jpg", jpeg()), ("a.txt", b"a wall")])
    change_last_entry("in.zip", SIZE, 3 << 30)
    assert "would unpack from" in errors_of(run_here(RESIZE, "in.zip"))["a.jpg"]
    assert list(tree("out")) == ["good.jpg"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_links_and_members_with_one_name_fail():
    link = zipfile.ZipInfo("link.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    twins = [("twin.jpg", jpeg(1)), ("twin.jpg", jpeg(2))]
    make_zip("in.zip", [GOOD, GOOD, (link, b"good.jpg"), *twins])
    errors = errors_of(run_here(RESIZE, "in.zip"))
    assert ("link" in errors["link.jpg"], "more than once" in errors["twin.jpg"]) == (True, True)
    assert list(tree("out")) == ["good.jpg"]


def test_zips_of_macos_and_windows_give_their_true_names():
    litter = [("__MACOSX/._a.jpg", b"x"), ("set/.DS_Store", b"x"), ("set/", b"")]
    make_zip("in.zip", [*litter, ("set\\a.jpg", jpeg()), ("set/café.jpg", jpeg())])
    change_last_entry("in.zip", FLAGS, 0)  # which said UTF-8
    assert making.run(RESIZE, "in.zip").left_behind == []
    assert list(tree("out")) == ["set/a.jpg", "set/café.jpg"]


@pytest.mark.parametrize("kept", [0, 10, 500, -5])
def test_a_zip_that_is_cut_short_is_refused(kept):
    make_zip("in.zip", captioned(2))
    put("in.zip", Path("in.zip").read_bytes()[:kept])
    with pytest.raises(UsageError, match=r"in\.zip' is not a readable zip"):
        run_here(RESIZE, "in.zip")
    assert os.listdir() == ["in.zip"]


def test_random_damage_never_changes_an_output():
    make_zip("in.zip", [(f"{n}.jpg", jpeg(n)) for n in range(3)])
    run_here(RESIZE, "in.zip", "clean")
    whole, draw = Path("in.zip").read_bytes(), random.Random(0)
    for attempt in range(150):
        data = bytearray(whole)
        data[-draw.randrange(1, 300)] = draw.randrange(256)  # in the directory, as a rule
        put("in.zip", data)
        with contextlib.suppress(UsageError):
            run_here(RESIZE, "in.zip", f"out{attempt}")
        assert set(tree(f"out{attempt}").values()) <= set(tree("clean").values())


def test_a_zip_that_is_written_may_have_one_caption_for_two_images_but_no_name_twice():
    making.put({"a.jpg": None, "a.png": None, "a.txt": "a wall"})
    making.run(RESIZE, target="out.zip")
    assert [name for name, _ in members_of("out.zip")] == ["a.jpg", "a.txt", "a.png"]
    assert list(errors_of(run_here(RESIZE, target="one.zip", format="png"))) == ["a.png"]


def test_a_list_picks_members_with_their_labels():
    make_zip("in.zip", captioned(3, "a/"))
    put("list", b"a/000.jpg\nin.zip/a/002.jpg\nnone.jpg\n")
    assert list(errors_of(run_here(RESIZE, "in.zip", files_from="list"))) == ["none.jpg"]
    assert list(tree("out")) == ["a/000.jpg", "a/000.txt", "a/002.jpg", "a/002.txt"]


def test_shards_inside_a_zip_are_read(imgbatch):
    make_parquet("a.parquet", numbered_rows(range(5)))
    make_zip("rows.zip", [("data/a.parquet", Path("a.parquet").read_bytes())])
    make_zip("tars.zip", [(f"{n}.tar", tar_bytes(captioned(2))) for n in range(2)])
    imgbatch(f"{RESIZE} -j 2 rows.zip rows")
    imgbatch(f"{RESIZE} -j 2 tars.zip tars")
    assert column_of("rows/data/a.parquet", "n") == [0, 1, 2, 3, 4]
    assert [len(members_of(f"tars/{n}.tar")) for n in range(2)] == [4, 4]


@pytest.mark.parametrize(
    ("source", "target", "said"),
    [
        ("zips", "out", "give a zip such as 'a.zip'"),
        ("zips/a.zip", "zips/a.zip", "is an input"),
        ("zips/a.zip", "zip://out::zips/a.zip", "inside a zip"),
        ("zips/a.zip", "out.7z", "cannot be written"),
        ("zips/a.zip", "out.rar", "cannot be written"),
    ],
)
def test_what_cannot_work_is_refused(source, target, said):
    make_zip("zips/a.zip", [GOOD])
    before = tree(".", hidden=True)
    with pytest.raises(UsageError, match=said):
        run_here(RESIZE, source, target, overwrite=True)
    assert tree(".", hidden=True) == before


@pytest.mark.parametrize("name", ["out.zip", "out.parquet"])
def test_a_folder_that_is_named_like_a_container_stays_a_folder(name):
    put("in/a.jpg", jpeg())
    os.mkdir(name)
    run_here(RESIZE, target=name)
    run_here(RESIZE, target=f"new-{name}/")
    assert list(tree(name)) == list(tree(f"new-{name}")) == ["a.jpg"]
