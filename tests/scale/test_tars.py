import gzip
import io
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import webdataset
from PIL import Image

from tests.scale.archives import (
    RESIZE,
    captioned,
    encoded,
    failures,
    heavy_png,
    jpeg,
    loaded,
    make_tar,
    members_of,
    names_in,
    put,
    statuses,
    tar_bytes,
)
from tests.scale.background import children_of, ending, running, wait_for
from tests.support import COMMAND, assert_same, make_photos, noise, tree


def link(name, target, kind=tarfile.SYMTYPE):
    header = tarfile.TarInfo(name)
    header.type, header.linkname = kind, target
    return header


def test_every_route_gives_a_folder_runs_bytes(imgbatch):
    step = "random-resized-crop --size 16"
    for name, data in captioned(12, "sub/"):
        put(f"in/{name}", data)
    subprocess.run(["tar", "cf", "in.tar", "--sort=name", "-C", "in", "."], check=True)
    imgbatch(f"{step} --sidecars txt in plain")
    imgbatch(f"{step} in.tar one.tar")
    assert members_of("one.tar") == list(tree("plain").items())
    imgbatch(f"{step} --sidecars txt in packed.tar")
    imgbatch(f"{step} -j 1 --batch-size 1 in.tar out/")
    piped = imgbatch(f"{step} -j 3", input=gzip.compress(Path("in.tar").read_bytes())).stdout
    for other in ("one.tar", "packed.tar", "out/in.tar"):
        assert Path(other).read_bytes() == piped
    imgbatch(f"{step} --unpack - unpacked", input=Path("in.tar").read_bytes())
    assert tree("unpacked") == tree("plain")


def test_webdatasets_own_shards_come_back_in_order(imgbatch):
    os.mkdir("in")
    with webdataset.ShardWriter("in/%05d.tar", maxcount=3, verbose=0) as shards:
        for n in range(15):
            shards.write({"__key__": f"s{99 - n}", "cls": n, "jpg": jpeg(n), "json": {"n": n}})
    result = imgbatch(f"{RESIZE} --json -j 2 'in/{{00000..00003}}.tar' out/")
    assert list(tree("out")) == [f"{n:05}.tar" for n in range(4)]
    assert len(result.records) == 12
    for name in tree("out"):
        assert names_in(f"out/{name}") == names_in(f"in/{name}")
    samples = webdataset.WebDataset("out/{00000..00003}.tar", shardshuffle=False).decode("pil")
    seen = [(s["cls"], s["json"], s["jpg"].height) for s in samples]
    assert seen == [(n, {"n": n}, 16) for n in range(12)]
    imgbatch(f"{RESIZE} -j 3 'in/{{00000.tar,00001.tar}}' shared/")
    assert tree("shared").items() <= tree("out").items()


def test_a_damaged_tar_fails_alone_and_is_done_once_mended(imgbatch):
    whole = tar_bytes(captioned(5))
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        boundary = archive.getmembers()[4].offset
    damaged = {
        "boundary.tar": whole[:boundary],
        "data.tar": whole[: boundary + 600],
        "empty.tar": b"",
        "garbage.tar": whole[:boundary] + b"x" * 512 + whole[boundary:],
        "gzip.tar.gz": gzip.compress(whole)[:-20],
        "header.tar": whole[: boundary + 100],
    }
    for name, data in {**damaged, "good.tar": whole}.items():
        put(f"in/{name}", data)
    os.mkfifo("in/pipe.tar")
    for line in (f"{RESIZE} in out", f"{RESIZE} --dry-run in out", "check in"):
        assert failures(imgbatch(f"{line} --json", status=1)).keys() == {*damaged, "pipe.tar"}
    assert [name for name in os.listdir("out") if "journal" not in name] == ["good.tar"]
    os.remove("in/pipe.tar")
    for name in damaged:
        put(f"in/{name}", whole)
    imgbatch(f"{RESIZE} in out")
    assert all(members_of(f"out/{name}") == members_of("out/good.tar") for name in damaged)


def test_a_damaged_tar_leaves_no_lone_output_and_a_missing_one_is_named(imgbatch):
    put("in/0.tar", tar_bytes(captioned(5))[:5000])
    assert "truncated" in imgbatch(f"{RESIZE} in/0.tar out.tar", status=1).stderr
    assert os.listdir() == ["in"]
    result = imgbatch(f"{RESIZE} --json 'in/{{0..1}}.tar' out", status=1)
    assert failures(result)["1.tar"] == "does not exist"


def test_a_failed_image_takes_its_whole_sample(imgbatch):
    members = [
        *[("bad.cls", b"1"), ("bad.jpg", b"no image"), ("bad.txt", b"x")],
        *[("half.left.jpg", jpeg()), ("half.right.jpg", b"no image"), ("half.txt", b"x")],
        *[("notes.json", b"{}"), ("README", b"text")],
        *[("pair.left.jpg", jpeg()), ("pair.npy", b"embedding"), ("pair.right.jpg", jpeg())],
    ]
    make_tar("in.tar", members)
    for options in ("--dry-run in.tar out", "in.tar out", "in.tar out", "--unpack in.tar files"):
        result = imgbatch(f"{RESIZE} --json {options}", status=1)
        assert list(failures(result)) == ["bad.jpg", "half.left.jpg", "half.right.jpg"]
    assert names_in("out/in.tar") == [name for name, _ in members[6:]]
    assert tree("files") == dict(members_of("out/in.tar"))
    assert tree("files")["pair.npy"] == b"embedding"
    assert Image.open("files/pair.right.jpg").height == 16


def test_samples_of_different_tars_never_stand_or_fall_together(imgbatch):
    for n in range(12):
        make_tar(f"in/{n:02}.tar", [(f"{n}.jpg", jpeg() if n % 2 else b"no image")])
    imgbatch(f"{RESIZE} -j 1 --unpack in out", status=1)
    assert tree("out").keys() == {f"{n}.jpg" for n in range(1, 12, 2)}


def test_members_never_lead_outside_and_links_are_not_followed(imgbatch, tmp_path):
    put("private/secret.jpg", jpeg())
    bad = [
        ("../up.jpg", jpeg()),
        ("a/../../round.jpg", jpeg()),
        (f"{tmp_path}/absolute.jpg", jpeg()),
        ("é" * 60 + "\0.jpg", jpeg()),
        link("soft.jpg", f"{tmp_path}/private/secret.jpg"),
        link("hard.jpg", "private/secret.jpg", tarfile.LNKTYPE),
        link("door", "../private"),
    ]
    hidden = [(".imgbatch-journal-all", b"[9]"), ("._good.jpg", b"")]
    make_tar("in.tar", [*bad, *hidden, ("door/through.jpg", jpeg()), ("good.jpg", jpeg())])
    before = tree(".")
    for options in ("in.tar out/tars", "--unpack in.tar out/files"):
        result = imgbatch(f"{RESIZE} --json {options}", status=1)
        assert len(failures(result)) == len(bad)
    assert (
        names_in("out/tars/in.tar") == list(tree("out/files")) == ["door/through.jpg", "good.jpg"]
    )
    assert {name: data for name, data in tree(".").items() if name[:4] != "out/"} == before


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_odd_names_survive(imgbatch, kind):
    names = ["caf\udce9.jpg", "deep/" * 40 + "a.jpg", "new\nline ü.JPG", "x" * 300 + ".jpg"]
    make_tar("in.tar", [(name, jpeg()) for name in names], format=kind)
    imgbatch(f"{RESIZE} in.tar out.tar")
    assert names_in("out.tar") == names
    result = imgbatch(f"{RESIZE} --json --unpack in.tar out", status=1)
    assert (list(tree("out")), list(failures(result))) == (names[:3], names[3:])


def test_of_two_members_with_one_output_the_later_fails(imgbatch):
    png = encoded(noise(20, 20), "PNG")
    make_tar("in/0.tar", [("a.jpg", jpeg()), ("b.jpg", jpeg()), ("a.jpg", png), ("b.png", png)])
    make_tar("in/1.tar", [("a.jpg", png)])
    line = f"{RESIZE} --format jpeg --json --save-attrs"
    assert list(failures(imgbatch(f"{line} in out", status=1))) == ["a.jpg", "b.png"]
    assert names_in("out/0.tar") == ["a.jpg", "b.jpg"]
    for _ in range(2):
        result = imgbatch(f"{line} --unpack in files", status=1)
        assert sum(record["status"] == "failed" for record in result.records) == 3
        assert tree("files")["a.jpg"] == dict(members_of("out/0.tar"))["a.jpg"]
        assert b'"input": "a.jpg", "output": "a.jpg"' in tree("files")["attrs.jsonl"]


def test_each_copy_is_a_sample_of_its_own(imgbatch):
    make_tar("in.tar", [("a.cls", b"1"), ("a.x.jpg", jpeg()), ("a.y.jpg", jpeg()), *captioned(1)])
    imgbatch("crop --size 8 --random --copies 2 in.tar out.tar")
    assert loaded("out.tar") == [
        *[(key, ["cls", "x.jpg", "y.jpg"]) for key in ("a_0", "a_1")],
        *[(key, ["jpg", "txt"]) for key in ("000_0", "000_1")],
    ]


def test_a_mask_follows_its_image_and_is_never_copied_without_it(imgbatch):
    mask = encoded(noise(40, 30, "L"), "PNG")
    make_tar("in.tar", [("a.png", mask), ("a.seg.png", mask), ("b.seg.png", mask)])
    line = "crop --size 8 --random --mask-suffix .seg --json --unpack in.tar out"
    assert list(failures(imgbatch(line, status=1))) == ["b.seg.png"]
    assert list(tree("out")) == ["a.png", "a.seg.png"]
    assert_same("out/a.seg.png", "out/a.png")


def test_packing_neither_splits_nor_merges_samples(imgbatch):
    for stem in ("b", "b.v2", "v1.0/c"):
        put(f"in/{stem}.jpg", jpeg())
        put(f"in/{stem}.txt", stem.encode())
    imgbatch(f"{RESIZE} --shard-size 2 --sidecars txt --copies 2 in out")
    keys = [f"{key}_{copy}" for key in ("b", "b_v2", "v1.0/c") for copy in (0, 1)]
    assert loaded("out/{00000..00001}.tar") == [(key, ["jpg", "txt"]) for key in keys]
    assert dict(members_of("out/00000.tar"))["b_v2_1.txt"] == b"b.v2"
    for rival in ("b_v2.jpg", "b.png"):
        put(f"in/{rival}", jpeg())
        assert rival in imgbatch(f"{RESIZE} --shard-size 2 in other", status=2).stderr
        os.remove(f"in/{rival}")
    assert not os.path.exists("other")


def test_packing_again_redoes_only_the_tar_that_changed(imgbatch):
    make_photos("in", 6)
    imgbatch(line := f"{RESIZE} --shard-size 2 --json in out")
    put("in/003.jpg", jpeg())
    redone = [r["input"] for r in imgbatch(line).records if r["status"] != "skipped"]
    assert redone == ["002.jpg", "003.jpg"]


def test_filters_pick_members_and_finding_none_is_an_error(imgbatch):
    make_tar("in.tar", captioned(3))
    imgbatch(f"{RESIZE} --exclude 001.jpg --preview sheet.png in.tar out")
    assert [key for key, _ in loaded("out/in.tar")] == ["000", "002"]
    assert Image.open("sheet.png").format == "PNG"
    assert statuses(imgbatch(f"{RESIZE} --json in.tar out")) == {"written"}
    assert "found no image" in imgbatch(f"{RESIZE} --include x in.tar none", status=1).stderr


def test_fail_fast_leaves_no_short_tar(imgbatch):
    make_tar("in.tar", [*captioned(2), ("bad.jpg", b""), *captioned(2, "z")])
    assert "bad.jpg" in imgbatch(f"{RESIZE} --fail-fast in.tar out", status=1).stderr
    assert tree("out") == {}


def test_a_killed_run_is_resumed_tar_by_tar(imgbatch):
    for n in range(6):
        make_tar(f"in/{n}.tar", captioned(8))
    line = "resize --shorter 700 --json -j 1 in"
    with running(f"{line} out") as process:
        wait_for(Path("out/1.tar").exists)
        process.kill()
    left = tree("out")
    assert len(left) < 6
    records = imgbatch(f"{line} out").records
    assert left.keys() <= {record["tar"] for record in records if record["status"] == "skipped"}
    assert list(tree("out").values()) == [left["0.tar"]] * 6
    assert not list(Path("out").glob(".imgbatch-tmp-*"))


def test_memory_does_not_grow_with_the_tar():
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    image, video = heavy_png(), bytes(1 << 20)

    def peak_kilobytes(samples):
        members = [m for n in range(samples) for m in ((f"{n}.png", image), (f"{n}.mp4", video))]
        done = subprocess.run(
            [sys.executable, "-c", measure, *COMMAND, *RESIZE.split(), "-q", "-j", "2"],
            input=tar_bytes(members),
            capture_output=True,
            check=True,
        )
        assert len(done.stdout) > samples << 20
        return int(done.stderr)

    assert peak_kilobytes(200) - peak_kilobytes(40) < 50_000


def test_a_tar_whose_worker_is_killed_is_still_written(imgbatch):
    make_tar("in.tar", captioned(30))
    line = "resize --shorter 700 -j 1 in.tar"
    with running(f"{line} out") as process:
        wait_for(lambda: list(Path("out").glob(".imgbatch-tmp-*")))
        [worker] = children_of(process.pid)
        os.kill(worker, signal.SIGKILL)
        assert ending(process)[0] == 0
    assert names_in("out/in.tar") == names_in("in.tar")
    assert not list(Path("out").glob(".imgbatch-tmp-*"))
