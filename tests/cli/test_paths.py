"""-o, globs, and the slips that a command line invites."""

import os
from pathlib import Path

import pytest
from PIL import Image

from imgbatch import Pipeline, UsageError
from imgbatch.sources.several import gather
from tests.support import photo, run_here, save, tree


def photos(*names):
    for seed, name in enumerate(names):
        save(photo(40, 20, seed), name)


def written(folder="out"):
    return sorted(map(str, tree(folder)))


def refused(imgbatch, line):
    before = tree(".", hidden=True)
    said = imgbatch(line, status=2).stderr
    assert tree(".", hidden=True) == before
    return said


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("line", ["{} -o out", "-o out/ {}"])
def test_a_glob_of_any_length_gives_its_images_and_their_captions(imgbatch, line, count):
    names = "abc"[:count]
    photos("a.jpg", "b.jpg", "c.jpg", "other.png", "below/a.jpg")
    for name in [*"abc", "other"]:
        Path(f"{name}.txt").write_text(f"a photo of {name}")
    imgbatch("resize --shorter 10 " + line.format(" ".join(f"{name}.jpg" for name in names)))
    assert written() == [f"{name}.{end}" for name in names for end in ("jpg", "txt")]
    assert {Image.open(path).size for path in Path("out").glob("*.jpg")} == {(20, 10)}


def test_one_input_means_what_it_does_without_o(imgbatch):
    photos("in/a.jpg", "in/deep/b.jpg")
    imgbatch("pad-square in -o out")
    imgbatch("pad-square in plain")
    assert tree("out") == tree("plain")
    imgbatch("pad-square in/a.jpg -o one.png")
    assert Image.open("one.png").format == "PNG"
    imgbatch("pad-square -o piped.jpg", input=Path("in/a.jpg").read_bytes())
    assert Path("piped.jpg").read_bytes() == Path("out/a.jpg").read_bytes()


def test_namesakes_keep_their_folders(imgbatch):
    photos("set/cats/0.jpg", "set/dogs/0.jpg", "set/dogs/1.jpg", "set/owls/0.jpg")
    imgbatch(
        ["pad-square", os.path.abspath("set/cats/0.jpg"), "set/dogs", "set/dogs/", "-o", "out"]
    )
    assert written() == ["cats/0.jpg", "dogs/0.jpg", "dogs/1.jpg"]


def test_a_glob_of_a_datasets_parts_moves_its_labels_and_names_the_rest(imgbatch):
    photos("images/a.jpg")
    Path("labels").mkdir()
    Path("labels/a.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    Path("notes.odt").write_text("mine")
    assert "left behind: notes.odt" in imgbatch("pad-square images labels notes.odt -o out").stderr
    assert list(map(float, Path("out/labels/a.txt").read_text().split())) == [
        0,
        0.5,
        0.5,
        0.5,
        0.25,
    ]
    again = imgbatch("pad-square images labels notes.odt out -o out --json")
    assert [record["status"] for record in again.records] == ["skipped"]


def test_a_glob_in_images_warns_of_the_labels_next_door(imgbatch):
    photos("set/images/a.jpg", "set/images/b.jpg")
    Path("set/labels").mkdir()
    assert "stay behind" in imgbatch("pad-square set/images/a.jpg set/images/b.jpg -o out").stderr


def test_a_bad_file_in_a_glob_fails_alone(imgbatch):
    photos("a.jpg")
    Path("empty.jpg").touch()
    os.symlink("nowhere", "link.jpg")
    records = imgbatch("pad-square a.jpg empty.jpg link.jpg -o out --json", status=1).records
    assert sorted(record["status"] for record in records) == ["failed", "failed", "written"]


def test_a_later_glob_adds_to_out_and_removes_nothing(imgbatch):
    photos("a.jpg", "b.jpg", "c.jpg")
    imgbatch("pad-square a.jpg b.jpg -o out")
    records = imgbatch("pad-square b.jpg c.jpg -o out --json").records
    assert [record["status"] for record in records] == ["skipped", "written"]
    assert written() == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_glob_of_tars_is_as_a_pattern_with_braces(imgbatch):
    photos("in/a.jpg", "in/b.jpg", "in/c.jpg")
    run_here("convert", target="tars", shard_size=1)
    imgbatch("pad-square tars/00000.tar tars/00002.tar -o out")
    imgbatch("pad-square tars/{00000,00002}.tar braces")
    assert written() == ["00000.tar", "00002.tar"]
    assert tree("out") == tree("braces")


def test_urls_are_taken_from_their_shared_folder(tmp_path):
    photos(tmp_path / "x/a.jpg", tmp_path / "y/b.jpg")
    urls = [f"local://{(tmp_path / name).as_posix()}" for name in ("y", "x/a.jpg")]
    assert [entry.name for entry in gather(urls, []).entries] == ["x/a.jpg", "y/b.jpg"]
    with pytest.raises(UsageError, match="share no folder"):
        gather([urls[0], str(tmp_path / "x")], [])


def test_python_and_check_take_several_inputs_too(imgbatch):
    photos("a.jpg", "b.jpg", "c.jpg")
    run = Pipeline("pad-square", jobs=0).run(Path().glob("[ab].jpg"), "out")
    assert [record.output for record in run] == ["a.jpg", "b.jpg"]
    assert [r["input"] for r in imgbatch("check --json c.jpg a.jpg").records] == ["a.jpg", "c.jpg"]
    with pytest.raises(UsageError, match="empty"):
        Pipeline("pad-square").run([], "out")


@pytest.mark.parametrize(
    "line",
    [
        "resize --shorter 8 a.jpg b.jpg",
        "resize --shorter 8 --format png a.jpg b.jpg",
        "tile --size 16 a.jpg b.jpg",
        "crop --size 8 --random --copies 2 a.jpg b.jpg",
        "resize --shorter 8 tars/00000.tar tars/00001.tar",
        "resize --shorter 8 a.jpg b.jpg c.jpg",
        "resize --shorter 8 --overwrite a.jpg b.jpg c.jpg",
    ],
)
def test_a_glob_without_o_leads_to_o_and_spares_the_originals(imgbatch, line):
    photos("a.jpg", "b.jpg", "c.jpg")
    run_here("convert", ".", "tars", shard_size=1)
    said = refused(imgbatch, line)
    assert "-o out/" in said
    assert "overwrite" not in said


def test_a_glob_of_two_folders_leads_to_o_first(imgbatch):
    photos("cats/0.jpg", "dogs/0.jpg")
    assert "; if 'dogs' is an input too, add -o" in refused(imgbatch, "pad-square cats dogs")
    imgbatch("pad-square cats out")
    assert "-o " not in refused(imgbatch, "pad-square --fill 9 cats out")


def test_a_lone_output_is_still_skipped_or_overwritten(imgbatch):
    photos("a.jpg")
    imgbatch("resize --size 8 a.jpg small.jpg")
    assert "1 skipped" in imgbatch("resize --size 8 a.jpg small.jpg").stderr
    imgbatch("resize --size 9 --overwrite a.jpg small.jpg")
    assert Image.open("small.jpg").size == (9, 9)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("a.jpg b.jpg out/", "if 'out/' is OUT, put -o before it"),
        ("a.jpg b.jpg in", "if 'in' is OUT, put -o before it"),
        ("a.jpg *.png -o out", "'*.png' does not exist"),
        ("a.jpg - -o out", "standard input"),
        ("a.jpg b.jpg -o . --overwrite", "is an input"),
        ("a.jpg in/a.jpg -o in --overwrite", "is an input"),
        ("a.jpg b.jpg -o c.jpg", "must be a folder"),
        ("a.jpg b.jpg -o out --files-from list", "several inputs"),
        ("--masks masks in out", "--masks needs an OUT of its own, and took 'in' for it"),
        ("--masks masks in -o out", "took 'in' for it"),
        ("--masks masks new --yolo labels in out", "--yolo needs an OUT of its own, and took 'in'"),
        ("--coco c.json a.jpg b.jpg -o out --overwrite", "--coco needs an OUT of its own"),
        ("in out --voc voc", "--voc needs an OUT of its own;"),
        ("--yolo labels --format png in out", "--yolo needs an OUT of its own;"),
        ("--fill 1 --fill 2 in out", "--fill is given twice, as 1 and as 2"),
        ("-j 1 --jobs 2 in out", "--jobs is given twice"),
        ("in -o out -o 'my set'", "as out and as 'my set'"),
        ("--yolo a b --yolo a c in out", "as a b and as a c"),
    ],
)
def test_slips_are_explained(imgbatch, line, said):
    photos("a.jpg", "b.jpg", "in/a.jpg")
    assert said in refused(imgbatch, f"pad-square {line}")


def test_a_value_may_be_repeated_but_not_contradicted(imgbatch):
    photos("in/a.jpg")
    imgbatch("resize --size 8 --size 8x8 --format jpg --format jpeg -q -q in out")
    assert Image.open("out/a.jpg").size == (8, 8)
    assert "--preset is given twice" in refused(imgbatch, "run --preset clip --preset yolo in new")
    with pytest.raises(UsageError, match="--size is given twice"):
        Pipeline("resize --size 8 --size 9")
