"""Every source reaches every sink, with the bytes of a run from a folder to a folder."""

import contextlib
import gzip
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.scale.archives import captioned, jpeg, make_tar, make_zip, members_of, put, tar_bytes
from tests.scale.background import peak_kilobytes, running, wait_for
from tests.scale.parquets import as_rows, make_parquet, rows_of
from tests.support import run_here, tree

pytestmark = pytest.mark.preload("pyarrow.parquet")

STEP = "random-resized-crop --size 16"
MEMBERS = captioned(6, "sub/")
SOURCES = {
    "folder": ("in", None),
    "list": ("--files-from list in", None),
    "one tar": ("tars/all.tar", None),
    "tars": ("halves", None),
    "pattern": ("halves/{0..1}.tar", None),
    "pipe": ("-", gzip.compress(tar_bytes(MEMBERS))),
    "zip": ("in.zip", None),
    "one Parquet file": ("all.parquet", None),
    "Parquet files": ("rows", None),
}
SINKS = [
    *("out/", "--unpack out/", "--shard-size 4 out/", "--pack tar out/", "--pack parquet out/"),
    *("out.tar", "out.tar.gz", "out.zip", "out.parquet", "-"),
]


@pytest.fixture
def expected(imgbatch):
    for name, data in MEMBERS:
        put(f"in/{name}", data)
    put("list", "\n".join(name for name, _ in MEMBERS[::2]).encode())
    make_tar("tars/all.tar", MEMBERS)
    make_tar("halves/0.tar", MEMBERS[:6])
    make_tar("halves/1.tar", MEMBERS[6:])
    make_zip("in.zip", MEMBERS)
    make_parquet("all.parquet", as_rows(MEMBERS))
    make_parquet("rows/0.parquet", as_rows(MEMBERS[:6]))
    make_parquet("rows/1.parquet", as_rows(MEMBERS[6:]))
    run_here(STEP, target="plain")
    return tree("plain")


def written(stdout=b""):
    if stdout:
        put("out.tar", stdout)
    found = {}
    for path in [*Path().glob("out.*"), *sorted(Path("out").rglob("[!.]*.*"))]:
        for name, data in files_in(path):
            found |= captions_in(name, data) if ".json" in name else {name: data}
    return found


def files_in(path):
    if path.suffix == ".parquet":
        for row in rows_of(path):
            yield row["image"]["path"], row["image"]["bytes"]
            yield row["image"]["path"].replace(".jpg", ".txt"), row["text"].encode()
    elif path.suffix in (".tar", ".gz", ".zip"):
        yield from members_of(path)
    else:
        yield str(path.relative_to("out")), path.read_bytes()


def captions_in(name, data):
    """Outside Parquet, a row is a line of metadata.jsonl or a sample's JSON."""
    rows = map(json.loads, data.splitlines())
    return {row.get("file_name", name).split(".")[0] + ".txt": row["text"].encode() for row in rows}


@pytest.mark.parametrize("sink", SINKS)
@pytest.mark.parametrize("source", SOURCES)
def test_any_source_to_any_sink(imgbatch, expected, source, sink):
    words, piped = SOURCES[source]
    *options, target = sink.split()
    line = f"{STEP} {' '.join(options)} {words} {target}"
    has_nothing_to_unpack = "--unpack" in sink and source in ("folder", "list")
    has_no_name = source == "pipe" and (sink == "out/" or "--pack" in sink)
    if has_nothing_to_unpack or has_no_name:
        imgbatch(line, input=piped or b"", status=2)
    else:
        assert written(imgbatch(line, input=piped or b"").stdout) == expected


@pytest.mark.parametrize("target", ["out/", "out/000.jpg", "out.tar", "-"])
def test_one_image_to_any_sink(imgbatch, expected, target):
    os.mkdir("out")
    run_here("resize --size 9", "in/sub", "plain/single")
    result = imgbatch(f"resize --size 9 in/sub/000.jpg {target}")
    assert (result.stdout or written()["000.jpg"]) == tree("plain/single")["000.jpg"]


@pytest.mark.parametrize("source", ["halves", "rows", "in.zip"])
@pytest.mark.parametrize(
    "options",
    [{}, {"unpack": True}, {"shard_size": 2}, {"shard_size": 2, "pack": "parquet"}],
    ids=str,
)
def test_the_shares_make_the_whole(expected, source, options):
    counts = [len(run_here(STEP, source, shard=(index, 5), **options)) for index in range(5)]
    assert written() == expected
    assert (sum(counts), max(counts) < 6) == (6, True)


def test_recut_tars_are_even_and_resume(expected):
    run_here(STEP, "halves", shard_size=4)
    assert [len(members_of(f"out/{name}")) for name in tree("out")] == [8, 4]
    os.remove("out/00001.tar")
    statuses = [record.status for record in run_here(STEP, "halves", shard_size=4)]
    assert statuses == ["skipped"] * 4 + ["written"] * 2
    assert written() == expected


def test_a_pipe_can_be_previewed_and_loses_no_sample(imgbatch, expected):
    assert written(imgbatch(f"{STEP} --preview a.png", input=tar_bytes(MEMBERS)).stdout) == expected
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_a_tar_in_which_everything_fails_is_not_written(imgbatch):
    put("in/a.jpg", b"")
    for options in ({"target": "out.tar"}, {"shard_size": 1}):
        assert [record.error[:8] for record in run_here(STEP, **options)] == ["is empty"]
    assert not written()


@pytest.mark.parametrize(
    "words",
    [
        "--unpack tars out",
        "--shard-size 9 tars out",
        "--shard-size 9 in out",
        "in out.tar",
        "in.zip out",
        "in out.zip",
        "rows out",
        "rows out.parquet",
        "--unpack rows out",
        "--shard-size 9 rows out",
        "--shard-size 9 --pack parquet in out",
        "in/000.jpg out.png",
    ],
)
def test_kill_9_shows_no_partial_file_and_a_rerun_finishes(imgbatch, words):
    for name, data in (members := captioned(36)):
        put(f"in/{name}", data)
    make_tar("tars/0.tar", members)
    make_zip("in.zip", members)
    for number in range(3):
        make_parquet(f"rows/{number}.parquet", as_rows(members[24 * number :][:24]))
    line = f"resize --size {4000 if words.endswith('.png') else 700} -j 1 {words}"
    os.mkdir("unbroken")
    imgbatch(line.replace(" out", " unbroken/out"))

    def outputs():
        return {name: data for name, data in tree(".").items() if name.startswith("out")}

    with running(line) as process:
        wait_for(
            lambda: (
                process.poll() is not None
                or any(Path().glob(".imgbatch-tmp-*"))
                or any(Path().glob("out/[!.]*"))
            )
        )
        process.kill()
        process.stderr.read()  # ends when the worker has
    assert outputs().items() <= tree("unbroken").items()
    imgbatch(line)
    assert outputs() == tree("unbroken")
    assert not list(Path().rglob(".imgbatch-[tl]*"))


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """A picture and a film that is larger than the bound: in a folder, a tar and a zip."""
    home = tmp_path_factory.mktemp("film")
    put(home / "in/a.jpg", jpeg())
    with open(home / "in/a.mp4", "wb") as file:
        file.seek(300 << 20)
        file.write(b"the end")
    subprocess.run(["tar", "cf", "in.tar", "-C", "in", "a.jpg", "a.mp4"], cwd=home, check=True)
    with zipfile.ZipFile(home / "in.zip", "w") as archive:
        for name in ("a.jpg", "a.mp4"):
            archive.write(home / "in" / name, name)
    yield home
    shutil.rmtree(home)


@contextlib.contextmanager
def written_film():
    [path] = [*Path().glob("out.*"), *Path().glob("out/[!.]*.tar"), *Path().glob("out/a.mp4")]
    if path.suffix == ".tar":
        with tarfile.open(path) as archive:
            yield archive.extractfile("a.mp4")
    else:
        with (zipfile.Path(path, "a.mp4") if path.suffix == ".zip" else path).open("rb") as file:
            yield file


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.parametrize(
    "words",
    [
        "in.tar out/",
        "--unpack in.tar out/",
        "- out.tar",
        "--sidecars mp4 in out.tar",
        "--sidecars mp4 in.zip out.zip",
    ],
)
def test_a_large_member_streams_through(imgbatch, tmp_path, film, words):
    shutil.copytree(film, ".", copy_function=os.link, dirs_exist_ok=True)
    os.mkdir("spare")
    with open("in.tar", "rb") as tar:
        environment = os.environ | {"TMPDIR": str(tmp_path / "spare")}
        assert peak_kilobytes(f"{STEP} {words}", stdin=tar, env=environment) < 200_000
    assert not os.listdir("spare")
    with written_film() as ours, open("in/a.mp4", "rb") as original:
        while block := original.read(1 << 20):
            assert ours.read(len(block)) == block
        assert not ours.read(1)
    subprocess.run("rm -r in* out*", shell=True, check=True)
