import os
import signal
import struct
import zlib
from pathlib import Path

import pytest

from imgbatch import PadSquare, Pipeline, Step
from tests.support import make_photos, photo, save, tree
from tests.systems import WINDOWS, needs_posix


@needs_posix
def test_each_bad_file_fails_alone_with_its_cause(imgbatch):
    whole = save(photo(200, 100), "in/good.jpg").read_bytes()
    png = save(photo(50, 50), "square.png").read_bytes()
    contents = {
        "empty.jpg": (b"", "is empty"),
        "page.jpg": (b"<!DOCTYPE html><p>404", "HTML"),
        "cut.jpg": (whole[:-500], "truncated"),
        "cut-and-closed.jpg": (whole[:-500] + b"\xff\xd9", "truncated"),
        "cut-but-unchanged.png": (png[:-100], "truncated"),
        "script.png": (b"%!PS-Adobe-3.0 EPSF-3.0\n", "PostScript"),
    }
    for name, (data, _) in contents.items():
        Path("in", name).write_bytes(data)
    os.symlink("nowhere", "in/dangling.jpg")
    os.symlink("/proc/self/mem", "in/unreadable.jpg")  # even root cannot read its start
    os.mkfifo("in/pipe.jpg")
    causes = {name: cause for name, (_, cause) in contents.items()}
    causes |= {"dangling.jpg": "nowhere", "unreadable.jpg": "cannot be read", "pipe.jpg": "regular"}
    said = imgbatch("pad-square in out", status=1).stderr.splitlines()
    for name, cause in causes.items():
        assert any(line.startswith(f"failed: {name}: ") and cause in line for line in said), name
    assert list(tree("out")) == ["good.jpg"]


def test_damage_fails_also_where_nothing_is_changed(imgbatch):
    jpeg, webp = (save(photo(200, 200), f"a.{name}").read_bytes() for name in ("jpg", "webp"))
    Path("in").mkdir()
    Path("in/cut.jpg").write_bytes(jpeg[:-500] + b"\xff\xd9")
    Path("in/zeros.webp").write_bytes(webp[:-500] + bytes(500))
    records = imgbatch("pad-square --json in out", status=1).records
    assert ["truncated" in record["error"] for record in records] == [True, True]
    assert not tree("out")


def test_a_file_that_vanishes_in_mid_run(tmp_path):
    paths = make_photos(tmp_path / "in", 3)
    run = Pipeline([PadSquare()]).run(tmp_path / "in", tmp_path / "out")
    paths[1].unlink()
    assert [record.error for record in run] == [
        None,
        "cannot be read: No such file or directory",
        None,
    ]


def test_limits_are_checked_from_the_header(imgbatch):
    data = bytearray(save(photo(8, 8), "in/small.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("in/bomb.png").write_bytes(data.ljust(100_000, b"\0"))
    frames = [photo(8, 8, seed) for seed in range(4)]
    save(frames[0], "in/clip.gif", save_all=True, append_images=frames[1:])

    def errors(options):
        return [r["error"] for r in imgbatch(f"{options} --json in out", status=1).records]

    bomb, clip, small = errors("pad-square --max-pixels 200")
    assert "is 60000x60000, more than" in bomb
    assert "in 4 frames" in clip
    assert small is None
    assert "would be 80000x80000" in errors("resize --scale 10000 --overwrite")[2]
    assert "at most 16383" in errors("resize --size 20000x1 --format webp")[2]


@needs_posix
def test_awkward_names_are_kept_and_printed_safely(imgbatch):
    names = [
        "a b.c.d.jpg",
        "new\nline.jpg",
        "é" * 125 + "x.jpg",
        os.fsdecode(b"caf\xe9.jpg"),
        "-.jpg",
    ]
    for name in names:
        save(photo(9, 5), f"in/{name}")
    Path(os.fsdecode(b"in/\x1b[2J\xff.jpg")).touch()
    result = imgbatch("pad-square --json --save-attrs in out", status=1)
    assert sorted(tree("out")) == sorted([*names, "attrs.jsonl"])
    assert {record["output"] for record in result.records} == {*names, None}
    assert r"failed: \x1b[2J\xff.jpg: is empty" in result.stderr
    assert "5 skipped" in imgbatch("pad-square in out", status=1).stderr
    longer = imgbatch("pad-square --format tiff in tiffs", status=1).stderr
    assert "File name too long" in longer
    assert len(tree("tiffs", hidden=True)) == 4 + 1  # and the journal


@needs_posix
def test_the_walk(imgbatch):
    for name in ("a.JPG", "b/c.jpeg", ".hidden.jpg", ".git/d.jpg", "../elsewhere/e.jpg"):
        save(photo(9, 5), f"in/{name}")
    os.symlink("..", "in/b/loop")
    os.symlink("../elsewhere", "in/linked")
    for _ in range(2):
        records = imgbatch("pad-square --json in in/out").records
        assert [record["input"] for record in records] == ["a.JPG", "b/c.jpeg", "linked/e.jpg"]


def test_fail_fast_stops_at_the_first_failure(imgbatch):
    make_photos("in", 60)
    Path("in/001.jpg").write_bytes(b"")
    records = imgbatch("pad-square --fail-fast --json -j 1 in out", status=1).records
    assert [record["status"] for record in records] == ["written", "failed"]
    assert len(tree("out")) < 59


class Fatal(Step):
    """Takes its worker down on a picture 47 wide."""

    command = "fatal"

    def plan(self, size, draws):
        if size.width == 47:
            self.strike()
        return []

    def strike(self):
        os.kill(os.getpid(), signal.SIGTERM if WINDOWS else signal.SIGKILL)


class Buggy(Fatal):
    def strike(self):
        raise KeyError("oops")


@pytest.mark.parametrize(
    ("step", "said"),
    [(Fatal(), "crashed" if WINDOWS else "killed"), (Buggy(), "bug in imgbatch (KeyError")],
)
def test_a_file_that_takes_its_worker_down_fails_alone(tmp_path, step, said):
    make_photos(tmp_path / "in", 9)
    records = list(Pipeline([step], jobs=1).run(tmp_path / "in", tmp_path / "out"))
    assert [record.input for record in records if record.error] == ["001.jpg"]
    assert said in records[1].error
    assert len(tree(tmp_path / "out")) == 8
