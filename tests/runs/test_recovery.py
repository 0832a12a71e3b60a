"""What a power cut leaves: a journal that ends early, and files that never reached the disk."""

import os
import sys
from pathlib import Path

import pytest

from imgbatch import Pipeline, UsageError
from tests.scale.archives import captioned, make_tar, tar_bytes
from tests.support import make_photos, run_here, tree

RESIZE = "resize --shorter 16"
JOURNAL = Path("out/.imgbatch-journal-all")
SINKS = pytest.mark.parametrize(
    ("source", "options"),
    [
        ("in", {"save_attrs": True}),
        ("in", {"shard_size": 2}),
        ("tars", {}),
        ("tars", {"unpack": True}),
        ("tars", {"shard_size": 3}),
    ],
)


@pytest.fixture(autouse=True)
def inputs(imgbatch):
    make_photos("in", 8)
    for name in "abcd":
        make_tar(f"tars/{name}.tar", captioned(2, name))


def zero(path, start):
    """As a file system does that saved a file's size and time, but not its data."""
    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:start].ljust(len(data), b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def last_output():
    return max(path for path in Path("out").glob("[!.]*") if path.suffix in (".jpg", ".tar"))


@SINKS
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.99])
@pytest.mark.parametrize("damage", [os.truncate, zero])
def test_the_same_command_mends_it_all(source, options, share, damage):
    run_here(RESIZE, source, **options)
    whole = tree("out")
    damage(JOURNAL, int(share * JOURNAL.stat().st_size))
    zero(last_output(), 300)
    assert not any(record.error for record in run_here(RESIZE, source, **options))
    assert tree("out") == whole
    assert {record.status for record in run_here(RESIZE, source, **options)} == {"skipped"}


def test_the_last_outputs_of_a_stopped_run_are_checked():
    with Pipeline(RESIZE, jobs=0).run("in", "out") as run:
        next(run)
    whole = tree("out")
    zero(Path("out/000.jpg"), 300)
    records = {record.input: record.status for record in run_here(RESIZE)}
    assert (records["000.jpg"], records["001.jpg"]) == ("written", "skipped")
    assert whole.items() <= tree("out").items()


@SINKS
def test_a_lost_line_is_no_licence_to_replace_a_file_of_the_user(source, options):
    run_here(RESIZE, source, **options)
    os.truncate(JOURNAL, 0)
    (edited := last_output()).write_bytes(b"retouched")
    records = run_here(RESIZE, source, **options | {"save_attrs": False})
    [error] = {record.error for record in records} - {None}
    assert f"'{edited.as_posix()}' exists" in error
    assert edited.read_bytes() == b"retouched"


def test_other_options_are_still_refused_after_a_stop():
    run_here(RESIZE)
    os.truncate(JOURNAL, JOURNAL.stat().st_size // 2)
    with pytest.raises(UsageError, match="--overwrite"):
        run_here(RESIZE, quality=50)


def test_the_journal_does_not_grow_with_reruns():
    run_here(RESIZE, save_attrs=True)
    size = JOURNAL.stat().st_size
    for quality in (*range(50, 60), *[60] * 20):
        run_here(RESIZE, quality=quality, overwrite=True)
        assert JOURNAL.stat().st_size < 1.5 * size
    assert {record.status for record in run_here(RESIZE, quality=60)} == {"skipped"}
    assert len(tree("out")["attrs.jsonl"].splitlines()) == 8


def test_compacting_keeps_the_line_of_an_output_that_stays():
    run_here(RESIZE)
    for quality in range(50, 55):
        run_here(RESIZE, format="webp", quality=quality, include="00[0-3]*", overwrite=True)
    assert [record.status for record in run_here(RESIZE)] == ["skipped"] * 4 + ["written"] * 4


def test_another_pipe_does_not_replace_the_tars_of_the_first(imgbatch):
    line, first = f"{RESIZE} --shard-size 2 - out", tar_bytes(captioned(6))
    for _ in range(2):
        imgbatch(line, input=first)
    before = tree("out")
    assert "--overwrite" in imgbatch(line, input=tar_bytes(captioned(2, "x")), status=1).stderr
    assert tree("out") == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, workers lock a temporary file")
def test_a_run_needs_no_temporary_folder(monkeypatch):
    run_here(RESIZE)
    monkeypatch.setattr("tempfile.tempdir", "/nonexistent")
    assert {record.status for record in Pipeline(RESIZE).run("in", "out")} == {"skipped"}
