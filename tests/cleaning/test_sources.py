"""Every rule on every source, however the work is divided."""

import errno
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from imgbatch import RunError
from imgbatch.engine import engine
from imgbatch.workers.worker import Worker
from tests.cleaning.making import (
    DROPPED,
    FLAGS,
    KEPT,
    RULES,
    SOURCES,
    as_folder,
    as_tars,
    dropped,
    members,
    scraped,
    stem,
)
from tests.scale.archives import encoded, jpeg, make_tar, members_of, names_in, put, tar_bytes
from tests.support import photo, run_here, save, tree

each_source = pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)


def captions(path):
    """Of one output file, of any kind."""
    if path.suffix == ".parquet":
        return pq.read_table(path)["text"].to_pylist()
    files = members_of(path) if path.suffix == ".tar" else [(path.name, path.read_bytes())]
    return [data.decode() for name, data in files if name.endswith(".txt")]


def captions_in_each():
    return [captions(path) for path in sorted(Path("out").glob("[!.]*"))]


def about(*groups):
    return [[f"about {name}" for name in group] for group in groups]


@each_source
def test_every_rule_holds_and_takes_the_caption(make):
    records = run_here("resize --shorter 40", make(), drop=RULES)
    assert dropped(records) == DROPPED
    assert sorted(stem(record.input) for record in records if record.output) == KEPT
    assert [[text for each in captions_in_each() for text in each]] == about(KEPT)


@each_source
def test_shards_come_out_even(make):
    records = run_here("convert", make(), drop=RULES, shard_size=2)
    assert dropped(records) == DROPPED
    assert captions_in_each() == about("bd", "gh", "j")


@each_source
def test_shards_come_out_even_with_no_rule_about_twins(make):
    run_here("convert", make(), drop=RULES[:3], shard_size=3)
    assert captions_in_each() == about("abd", "ghi", "j")


@each_source
@pytest.mark.parametrize("packing", [{}, {"shard_size": 2}], ids=str)
def test_a_rerun_decodes_and_writes_nothing(make, packing, monkeypatch):
    run_here("convert", source := make(), drop=RULES, **packing)
    before = {path: path.stat().st_mtime_ns for path in Path("out").iterdir()}
    monkeypatch.setattr(engine.Engine, "open", None)
    monkeypatch.setattr("imgbatch.engine.comparing.first_alike", None)
    records = run_here("convert", source, drop=RULES, **packing)
    assert dropped(records) == DROPPED
    assert {record.status for record in records} == {"skipped", "filtered"}
    assert {path: path.stat().st_mtime_ns for path in Path("out").iterdir()} == before


@each_source
@pytest.mark.parametrize("packing", [{}, {"shard_size": 2}], ids=str)
def test_shares_together_write_what_one_run_does(make, packing):
    run_here("convert", source := make(), "whole", drop=RULES, **packing)
    shares = [run_here("convert", source, drop=RULES, shard=(n, 3), **packing) for n in range(3)]
    assert dropped(record for share in shares for record in share) == DROPPED
    assert tree("out") == tree("whole")


def test_a_share_that_cannot_read_a_sample_cuts_no_shards(monkeypatch):
    def failing(worker, part):
        if part.name == "c.jpg":
            raise OSError(errno.EIO, "Input/output error")
        return read(worker, part)

    read = Worker._read
    monkeypatch.setattr(Worker, "_read", failing)
    with pytest.raises(RunError, match=r"c\.jpg: cannot be read"):
        run_here("convert", as_folder(), drop=RULES, shard_size=2, shard=(1, 2))
    assert not Path("out").exists()


@each_source
def test_a_dry_run_foretells_what_is_dropped(make):
    assert dropped(run_here("convert", make(), drop=RULES, dry_run=True)) == DROPPED
    assert not Path("out").exists()


@each_source
@pytest.mark.parametrize("target", ["out.tar", "out.zip", "out.parquet"])
def test_one_container_as_out(make, target):
    records = run_here("convert", make(), target, drop=RULES)
    assert dropped(records) == DROPPED
    run_here("convert", target, "back", unpack=True)
    assert sorted(path.stem for path in Path("back").rglob("*.jpg")) == KEPT


@pytest.mark.parametrize("make", [as_folder, as_tars])
def test_workers_change_nothing(make, imgbatch):
    run_here("convert", source := make(), "here", drop=RULES)
    assert dropped(imgbatch(f"convert {FLAGS} -j 3 --json {source} out").records) == DROPPED
    assert tree("out") == tree("here")


def test_a_pipe(imgbatch):
    Path("scratch").mkdir()
    environment = os.environ | {"TMPDIR": os.path.abspath("scratch")}
    result = imgbatch(f"convert {FLAGS} - -", input=tar_bytes(members()), env=environment)
    put("out.tar", result.stdout)
    assert members_of("out.tar") == members(KEPT)
    assert not os.listdir("scratch")


def test_one_image_that_is_dropped_gives_no_file(imgbatch):
    put("f.jpg", scraped()["f"])
    assert "1 filtered" in imgbatch("convert --drop blank f.jpg out.png").stderr
    assert not Path("out.png").exists()
    assert imgbatch(f"convert {FLAGS}", input=scraped()["f"]).stdout == b""
    assert imgbatch(f"convert {FLAGS}", input=scraped()["b"]).stdout == scraped()["b"]


def test_out_follows_in_as_twins_come_and_go():
    def outputs():
        run_here("convert", drop="near-duplicates")
        return list(tree("out"))

    save(photo(200, 160).resize((150, 120)), "in/a.png")
    put("in/a.txt", b"a caption")
    assert outputs() == ["a.png", "a.txt"]
    larger = save(photo(200, 160), "in/b.png")
    assert outputs() == ["b.png"]
    save(photo(200, 160, seed=1), larger)
    assert outputs() == ["a.png", "a.txt", "b.png"]


def test_a_tar_is_redone_when_another_brings_a_better_twin():
    make_tar("in/0.tar", members("ab"))
    run_here("convert", drop="near-duplicates")
    make_tar("in/1.tar", members("h"))
    [record] = (each for each in run_here("convert", drop="near-duplicates") if each.twin)
    assert (record.input, record.tar, record.twin) == ("a.jpg", "0.tar", "1.tar/h.jpg")
    assert names_in("out/0.tar") == ["b.jpg", "b.txt"]


@pytest.mark.parametrize("keep", [0, 0.5], ids=["empty", "cut"])
def test_damaged_signatures_are_made_anew(keep):
    run_here("convert", as_folder(), drop=RULES)
    whole = (path := Path("out/.imgbatch-signatures")).read_bytes()
    path.write_bytes(whole[: int(len(whole) * keep)])
    assert dropped(run_here("convert", drop=RULES)) == DROPPED
    assert path.stat().st_size == len(whole)


def test_a_twin_that_fails_is_not_the_one_kept():
    for name in "ab":
        save(photo(100, 50), f"in/images/{name}.png")
    put("in/labels/a.txt", b"0 0.5 oops 0.1 0.1\n")
    put("in/labels/b.txt", b"0 0.5 0.5 0.1 0.1\n")
    records = run_here("pad-square", drop="duplicates")
    assert [record.status for record in records] == ["failed", "written"]


def test_a_twin_that_cannot_be_written_is_not_the_one_kept():
    wide = photo(600, 40).resize((16400, 40))
    save(wide, "in/a.png")
    save(wide.resize((16000, 40)), "in/b.png")
    records = run_here("convert", drop="near-duplicates", format="webp")
    assert [record.status for record in records] == ["failed", "written"]


def test_a_key_with_two_images_is_a_twin_only_if_both_are():
    pairs = {"a": (1, 2), "b": (1, 3), "c": (1, 2)}
    sides = ("left", "right")
    make_tar(
        "in/0.tar",
        [(f"{k}.{s}.jpg", jpeg(n)) for k in pairs for s, n in zip(sides, pairs[k], strict=True)],
    )
    run_here("convert", drop="near-duplicates")
    assert names_in("out/0.tar") == [f"{key}.{side}.jpg" for key in "ab" for side in sides]


def test_a_picture_is_not_dropped_with_its_namesake():
    same, other = (encoded(photo(60, 40, seed)) for seed in (0, 1))
    make_tar("in/0.tar", [("a.jpg", same), ("b.jpg", other), ("c.txt", b""), ("b.jpg", same)])
    run_here("convert", drop="duplicates")
    assert ("b.jpg", other) in members_of("out/0.tar")
