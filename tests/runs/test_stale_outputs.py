"""After any rerun, OUT is what a fresh run would write."""

import os
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from imgbatch import Pipeline, UsageError
from imgbatch.journal import lines, releases
from imgbatch.storage.local import LocalStore
from tests.scale.archives import captioned, jpeg, make_tar, make_zip, put
from tests.scale.background import ending, running
from tests.support import make_photos, photo, run_here, save, tree

CROP = "random-resized-crop --size 16"
pytestmark = pytest.mark.usefixtures("imgbatch")


def statuses(records):
    return Counter(record.status for record in records)


def assert_as_if_fresh(steps, source="in", **options):
    shutil.rmtree("fresh", ignore_errors=True)
    run_here(steps, source, "fresh", **options)
    assert tree("out") == tree("fresh")
    assert sorted(Path("out").rglob("[!.]*")) == sorted(
        "out" / path.relative_to("fresh") for path in Path("fresh").rglob("[!.]*")
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"copies": 4}, {"copies": 2}),
        ({"copies": 2}, {}),
        ({}, {"format": "png"}),
        ({"shard_size": 2}, {"shard_size": 4}),
        ({"shard_size": 3}, {}),
        ({}, {"shard_size": 3}),
    ],
)
def test_overwrite_leaves_nothing_of_the_earlier_options(first, second):
    for path in make_photos("in/sub", 8):
        path.with_suffix(".txt").write_text("a caption")
    run_here(CROP, save_attrs=True, **first)
    run_here(CROP, overwrite=True, **second)
    assert_as_if_fresh(CROP, save_attrs=True, **second)


@pytest.mark.parametrize(
    ("first", "second"), [({"shard_size": 2}, {"shard_size": 5}), ({}, {"unpack": True})]
)
def test_so_it_does_from_tars(first, second):
    make_tar("in/a.tar", captioned(4, "a"))
    make_tar("in/b.tar", captioned(4, "b"))
    run_here(CROP, **first)
    run_here(CROP, overwrite=True, **second)
    assert_as_if_fresh(CROP, **second)


def test_outputs_of_other_options_stay_and_are_counted_until_they_are_overwritten(imgbatch):
    make_photos("in", 3)
    imgbatch(f"{CROP} in out")
    assert "3  outputs of other options" in imgbatch(f"{CROP} --format png in out").stderr
    assert len(tree("out")) == 6
    Path("out/001.jpg").write_bytes(b"retouched")
    said = imgbatch(f"{CROP} --format png --overwrite in out").stderr
    assert "3 skipped" in said
    assert "2  earlier outputs removed" in said
    assert list(tree("out")) == ["000.png", "001.jpg", "001.png", "002.png"]


def test_what_has_gone_from_a_sample_or_a_dataset_goes_from_out():
    make_photos("in", 3)
    for name in ("000.txt", "001.txt", "README.md"):
        Path("in", name).write_text("words")
    run_here(CROP)
    os.remove("in/000.txt")
    os.remove("in/README.md")
    os.rename("in/001.txt", "in/001.caption")
    assert statuses(run_here(CROP)) == {"written": 2, "skipped": 1}
    assert_as_if_fresh(CROP)


def test_fewer_images_leave_no_surplus_tar():
    paths = make_photos("in", 6)
    run_here(CROP, shard_size=2)
    for path in paths[3:]:
        path.unlink()
    run_here(CROP, shard_size=2)
    assert_as_if_fresh(CROP, shard_size=2)


def test_a_name_that_passes_to_another_input_is_not_removed():
    put("in/a.jpg", jpeg())
    run_here(CROP, copies=2)
    put("in/a_1.jpg", jpeg())
    run_here(CROP, overwrite=True)
    assert_as_if_fresh(CROP)


def test_nothing_is_removed_for_a_sample_that_fails_is_left_out_or_is_another_ins():
    make_photos("in", 3)
    save(photo(20, 20, 7), "other/000.jpg")
    run_here(CROP)
    before = tree("out")
    Path("in/001.jpg").write_bytes(b"")
    run_here(CROP, format="png", overwrite=True, include="001.jpg")
    run_here(CROP, "other", format="webp", overwrite=True)
    run_here(CROP, format="png", overwrite=True, dry_run=True)
    assert before.items() <= tree("out").items()


@pytest.mark.parametrize("names", [("Cat.jpg", "cat.jpg"), ("cafe\u0301.jpg", "caf\u00e9.jpg")])
def test_names_collide_where_the_file_system_folds_them(monkeypatch, names):
    for name in names:
        put(f"in/{name}", jpeg())
    make_tar("in.tar", [(name, jpeg()) for name in names])
    if len(os.listdir("in")) < 2:
        pytest.skip("this file system cannot hold both")
    if not LocalStore("here").folds_names:
        assert statuses(run_here(CROP, target="here")) == {"written": 2}
    monkeypatch.setattr(LocalStore, "folds_names", True)
    with pytest.raises(UsageError, match=r"would both give .* takes their names for one"):
        run_here(CROP)
    assert [record.status for record in run_here(CROP, "in.tar", unpack=True)] == [
        "written",
        "failed",
    ]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_folder_that_was_made_from_in_is_not_input(is_moved):
    make_photos("in", 2)
    make_photos("elsewhere/new", 1)
    run_here(CROP, "elsewhere", "in/brought")
    run_here(CROP, "in", "in/small")
    source = shutil.move("in", "moved") if is_moved else "in"
    inputs = [record.input for record in run_here(CROP, source)]
    assert inputs == ["000.jpg", "001.jpg", "brought/new/000.jpg"]


def test_the_parts_of_a_split_must_have_the_same_options():
    make_photos("in", 8)
    run_here(CROP, shard=(0, 2))
    before = tree("out", hidden=True)
    with pytest.raises(UsageError, match="another --shard of 'out' has other steps"):
        run_here(CROP, shard=(1, 2), seed=1)
    assert tree("out", hidden=True) == before
    for index in range(2):
        run_here(CROP, shard=(index, 2), seed=1, overwrite=index == 0)
    assert_as_if_fresh(CROP, seed=1)


@pytest.mark.parametrize("attempt", range(3))
def test_two_that_start_together_never_both_succeed(attempt):
    make_photos("in", 8)
    with (
        running(f"{CROP} -j 1 --shard 0/2 --seed 1 in out") as first,
        running(f"{CROP} -j 1 --shard 1/2 --seed 2 in out") as second,
    ):
        assert 2 in (ending(first)[0], ending(second)[0])


def test_an_out_of_the_first_release_is_resumed_and_only_what_has_changed_is_redone():
    with tarfile.open(Path(__file__).parent / "released/0.1.0.tar.gz") as archive:
        archive.extractall(filter="data")
    before, step = tree("out"), "resize --shorter 8"
    assert len(set(Image.open("out/a_mask.png").tobytes())) > 2
    records = {record.input: record.status for record in run_here(step)}
    assert records == {"a.jpg": "written", "b.jpg": "skipped", "c.png": "written"}
    assert set(Image.open("out/a_mask.png").tobytes()) == {0, 9}
    kept = [line for line in before["attrs.jsonl"].splitlines() if b"a_mask" not in line]
    for old, new in zip(kept, tree("out")["attrs.jsonl"].splitlines(), strict=True):
        assert new.startswith(old.removesuffix(b"}"))  # fields have been added since
    run_here(step, target="fresh", save_attrs=True)
    # A record of that release does not know its bytes.
    assert tree("out") | {"attrs.jsonl": None} == tree("fresh") | {"attrs.jsonl": None}
    assert statuses(run_here(step)) == {"skipped": 3}
    before = tree("out-tars")
    assert statuses(run_here(step, "tars", "out-tars")) == {"skipped": 2}
    assert tree("out-tars")["0.tar"] == before["0.tar"]
    assert len(tree("out-tars")["attrs.jsonl"].splitlines()) == 2


def test_a_later_release_redoes_what_it_changes_and_an_earlier_redoes_all(monkeypatch):
    make_photos("in", 2)
    run_here(CROP)
    monkeypatch.setattr(releases, "__version__", "9.0.0")
    assert statuses(run_here(CROP)) == {"skipped": 2}
    monkeypatch.setitem(releases._CHANGED_BY, "9.0.0", lambda line: line.key == "001.jpg")
    assert statuses(run_here(CROP)) == {"skipped": 1, "written": 1}
    monkeypatch.setattr(releases, "__version__", "0.1.5")
    assert lines.Line._field_defaults["release"] > "0.1.5"
    assert statuses(Pipeline(CROP, jobs=0).run("in", "out")) == {"written": 2}


@pytest.mark.parametrize(("include", "kept"), [("*.jpeg", 2), ("b.jpg", 1)])
def test_a_subset_leaves_no_sample_in_two_tars_and_an_empty_one_removes_none(
    imgbatch, include, kept
):
    make_tar("in/a.tar", [("a.jpg", jpeg(0)), ("b.jpg", jpeg(1))])
    line = "resize --size 8 --shard-size 1 in out"
    imgbatch(line)
    imgbatch(f"{line} --include '{include}'", status=int(include == "*.jpeg"))
    assert list(tree("out")) == ["00000.tar", "00001.tar"][:kept]


def described(folder, image):
    save(photo(20, 20), f"{folder}/{image}")
    Path(folder, "metadata.csv").write_text(f"file_name,text\n{image},words\n")


def test_a_second_input_does_not_replace_a_table(imgbatch):
    described("in", "a.jpg")
    described("other", "b.jpg")
    imgbatch("resize --size 8 in out")
    before = tree("out")
    assert "metadata.csv" in imgbatch("resize --size 8 other out", status=2).stderr
    os.rename("in", "moved")
    imgbatch("resize --size 8 moved out")
    assert tree("out") == before


def test_labels_that_are_passed_over_stay():
    described("in", "a.jpg")
    Path("in/a.txt").write_text("words")
    run_here(CROP)
    before = tree("out")
    run_here(CROP, images_only=True)
    assert tree("out") == before


def test_surplus_tars_go_after_the_input_has_moved():
    for seed, name in enumerate("abc"):
        save(photo(20, 20, seed), f"in/{name}.jpg")
    run_here(CROP, shard_size=1)
    os.rename("in", "moved")
    run_here(CROP, "moved", shard_size=1)
    os.remove("moved/a.jpg")
    run_here(CROP, "moved", shard_size=1)
    assert_as_if_fresh(CROP, "moved", shard_size=1)


def test_a_label_folder_may_be_left_out_of_a_rerun():
    save(photo(20, 20), "in/a.jpg")
    os.mkdir("yolo")
    Path("yolo/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    run_here("pad-square", yolo=("yolo", "moved"))
    run_here("pad-square")
    assert os.listdir("moved") == ["a.txt"]


def test_a_second_input_does_not_replace_a_table_as_another_part(imgbatch):
    described("in", "a.jpg")
    described("other", "b.jpg")
    for index in range(2):
        imgbatch(f"resize --size 8 --shard {index}/2 in out")
    before = tree("out")
    assert "metadata.csv" in imgbatch("resize --size 8 --shard 1/2 other out", status=2).stderr
    os.rename("in", "mounted-elsewhere")
    for index in range(2):
        imgbatch(f"resize --size 8 --shard {index}/2 mounted-elsewhere out")
    assert tree("out") == before


def test_parts_that_stated_no_options_are_still_not_mixed():
    make_photos("in", 8)
    run_here(CROP, shard=(0, 2))
    journal = Path("out/.imgbatch-journal-0of2")
    kept = [line for line in journal.read_text().split("\n") if lines.OPTIONS not in line]
    journal.write_text("\n".join(kept))
    with pytest.raises(UsageError, match="another --shard"):
        run_here(CROP, shard=(1, 2), seed=1)
    run_here(CROP, shard=(1, 2))
    assert_as_if_fresh(CROP)


def test_a_caption_that_the_user_emptied_is_not_refilled():
    save(photo(20, 20), "in/a.jpg")
    Path("in/a.txt").write_text("words")
    run_here(CROP)
    Path("out/a.txt").write_text("")
    os.utime("out/a.txt", (1, 1))
    with pytest.raises(UsageError, match=r"a\.txt' exists"):
        run_here(CROP)
    assert Path("out/a.txt").read_text() == ""


def test_folders_that_a_file_system_takes_for_one_do_not_merge(monkeypatch):
    make_zip("in.zip", members := [("Cat/x/a.jpg", jpeg()), ("cat/y/b.jpg", jpeg())])
    make_tar("in.tar", members)
    monkeypatch.setattr(LocalStore, "folds_names", True)
    with pytest.raises(UsageError, match="'out/cat' would merge"):
        run_here(CROP, "in.zip")
    assert [r.status for r in run_here(CROP, "in.tar", unpack=True)] == ["written", "failed"]
    assert list(tree("out")) == ["Cat/x/a.jpg"]


def test_captions_that_a_file_system_takes_for_one_collide(monkeypatch):
    make_zip("in.zip", [("B.png", jpeg()), ("B.txt", b"B"), ("b.jpg", jpeg()), ("b.txt", b"b")])
    monkeypatch.setattr(LocalStore, "folds_names", True)
    with pytest.raises(UsageError, match="takes their names for one"):
        run_here(CROP, "in.zip")


def test_an_image_that_moves_to_another_split_leaves_the_first():
    for seed, name in enumerate(["train/a", "train/b", "val/c"]):
        save(photo(20, 20, seed), f"in/images/{name}.jpg")
        put(f"in/labels/{name}.txt", b"0 0.5 0.5 0.2 0.2\n")
    run_here("resize --size 8")
    os.rename("in/images/train/a.jpg", "in/images/val/a.jpg")
    os.rename("in/labels/train/a.txt", "in/labels/val/a.txt")
    run_here("resize --size 8")
    assert_as_if_fresh("resize --size 8")


def test_a_namesake_is_not_taken_for_an_image_that_has_moved():
    save(photo(20, 20, 0), "in/cats/0.bmp")
    run_here("resize --size 8")
    save(photo(20, 20, 1), "in/dogs/0.bmp")
    shutil.copystat("in/cats/0.bmp", "in/dogs/0.bmp")
    os.remove("in/cats/0.bmp")
    run_here("resize --size 8")
    assert tree("out").keys() == {"cats/0.bmp", "dogs/0.bmp"}


def test_outputs_of_another_input_are_counted(imgbatch):
    save(photo(20, 20), "in/a.jpg")
    save(photo(20, 20), "other/b.jpg")
    imgbatch("resize --size 8 in out")
    assert "1  outputs of another IN" in imgbatch("resize --size 8 other out").stderr
