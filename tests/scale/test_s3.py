import hashlib
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from imgbatch.codecs.signatures import LARGE_BYTES
from scripts.benchmark.s3 import BUCKET, serving
from tests.cleaning import making as scraped
from tests.layouts import making
from tests.layouts.test_in_tars import DATASET
from tests.scale.archives import RESIZE, captioned, failures, jpeg, put, statuses, tar_bytes
from tests.scale.background import ending, running, side_by_side, wait_for
from tests.scale.parquets import make_containers
from tests.scale.store import client_for, etags, objects
from tests.support import make_photos, run_imgbatch, tree

pytestmark = pytest.mark.preload("pyarrow.parquet", "tests.scale.quick_s3fs")

KEYS = 1100  # a listing's page holds 1,000
NO_RETRIES = {"AWS_MAX_ATTEMPTS": "1"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("s3")
    for n in range(KEYS):
        put(home / f"in/{n % 3}/{n}.jpg", jpeg(n))
    with serving(home / "in", 0, home / "log") as environment:
        yield home, environment


@pytest.fixture
def s3(server, imgbatch, monkeypatch):
    home, environment = server
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    client = client_for(environment)

    def requests_of(line, expected=frozenset({"skipped"})):
        start = len((home / "log").read_text())
        assert statuses(imgbatch(f"{line} --json")) == expected
        return (home / "log").read_text()[start:].splitlines()

    return SimpleNamespace(
        folder=home / "in",
        client=client,
        put=lambda key, data: client.put_object(Bucket=BUCKET, Key=key, Body=data),
        requests_of=requests_of,
    )


def test_a_store_gets_a_local_runs_bytes_and_resumes_from_listings(imgbatch, s3):
    step = "random-resized-crop --size 16 --save-attrs -j 1 --include '*[05].jpg'"
    imgbatch(f"{step} {s3.folder} local")
    imgbatch(line := f"{step} s3://bench/in s3://bench/out")
    expected = {name: hashlib.md5(data).hexdigest() for name, data in tree("local").items()}
    assert len(expected) == KEYS // 5 + 1
    assert etags(s3.client, "out") == expected
    requests = s3.requests_of(line)
    assert not [request for request in requests if ".jpg" in request]
    assert len(requests) < len(expected) / 5


def test_duplicates_are_dropped_in_a_store_and_a_rerun_fetches_no_image(imgbatch, s3):
    for name, data in scraped.members():
        s3.put(f"scraped/{name}", data)
    line = f"convert {scraped.FLAGS} --json s3://bench/scraped s3://bench/clean"
    assert scraped.dropped(imgbatch(line).records) == scraped.DROPPED
    assert objects(s3.client, "clean") == dict(scraped.members(scraped.KEPT))
    requests = s3.requests_of(line, {"skipped", "filtered"})
    assert not [request for request in requests if ".jpg" in request]


def test_a_large_object_that_is_no_image_is_not_fetched(imgbatch, s3, server):
    s3.put("large/a.jpg", jpeg().ljust(LARGE_BYTES, b"\0"))
    s3.put("large/b.jpg", b"%PDF".ljust(LARGE_BYTES, b"\0"))
    image, other = imgbatch(f"{RESIZE} --json s3://bench/large out", status=1).records
    assert (image["status"], "PDF" in other["error"]) == ("written", True)
    log = (server[0] / "log").read_text().splitlines()
    fetches = [line for line in log if "GET" in line and "large/" in line and ".jpg" in line]
    assert sorted("a.jpg" in line for line in fetches) == [False, True, True]


def test_a_rerun_redoes_what_changed_or_is_missing_and_spares_foreign_objects(imgbatch, s3):
    for name in "abc":
        s3.put(f"few/{name}.jpg", jpeg())
    imgbatch(line := f"{RESIZE} -j 1 --json s3://bench/few s3://bench/few/out")
    s3.put("few/a.jpg", jpeg(1))
    s3.client.delete_object(Bucket=BUCKET, Key="few/out/b.jpg")
    done = {record["input"]: record["status"] for record in imgbatch(line).records}
    assert done == {"a.jpg": "written", "b.jpg": "written", "c.jpg": "skipped"}
    s3.put("few/out/c.jpg", objects(s3.client, "few/out")["c.jpg"][::-1])
    assert "--overwrite" in imgbatch(line, status=2).stderr
    onto_itself = f"{RESIZE} --overwrite s3://bench/few s3a://bench/few/"
    assert "is an input" in imgbatch(onto_itself, status=2).stderr


def test_odd_keys_are_taken_literally(imgbatch, s3):
    names = ["a b+c.jpg", "100%20.jpg", "[ab]*.jpg", "what?#&=.jpg", "ü/日本.jpg", "a::b.jpg"]
    for name in [*names, "ü//日本.jpg", "../up.jpg"]:
        s3.put(f"odd [1]/{name}", jpeg())
    s3.put("odd [1]/ü/", b"")
    result = imgbatch(f"{RESIZE} -j 1 --json 's3://bench/odd [1]' out", status=1)
    assert list(failures(result)) == ["ü//日本.jpg"]
    assert tree(".").keys() == {f"out/{name}" for name in names}
    impossible = ["caf\udce9.jpg", ("d" * 200 + "/") * 6 + "a.jpg"]
    for name in impossible:
        put(f"out/{name}", jpeg())
    result = imgbatch(f"{RESIZE} -j 1 --json out 's3://bench/odd*'", status=1)
    assert list(failures(result)) == impossible
    assert objects(s3.client, "odd*") == {name: tree("out")[name] for name in names}


def test_a_large_tar_goes_in_parts_and_is_known_again_unread(imgbatch, s3):
    video = random.Random(0).randbytes(17 << 20)
    for name, members in {
        "0.tar": [*captioned(2), ("z.mp4", video)],
        "1.tar": captioned(2),
    }.items():
        put(f"in/{name}", data := tar_bytes(members))
        s3.put(f"tars/{name}", data)
    imgbatch(f"{RESIZE} in local")
    imgbatch(line := f"{RESIZE} -j 1 's3://bench/tars/{{0..1}}.tar' s3://bench/big")
    assert objects(s3.client, "big") == tree("local")
    assert etags(s3.client, "big")["0.tar"].endswith("-2")
    assert not [r for r in s3.requests_of(line) if r.startswith("GET /bench/big/0.tar")]
    # Another object of the same size, also uploaded in parts, is not taken for ours.
    put("other", tree("local")["0.tar"][::-1])
    s3.client.upload_file("other", BUCKET, "big/0.tar")
    assert "--overwrite" in imgbatch(line, status=2).stderr


def test_shards_at_once_leave_whole_attributes_in_a_store(imgbatch, s3):
    make_photos("in", 12)
    imgbatch(f"{RESIZE} -j 1 --save-attrs in local")
    line = f"{RESIZE} -j 1 --save-attrs in s3://bench/sharded"
    side_by_side(f"{line} --shard {index}/3" for index in range(3))
    assert objects(s3.client, "sharded") == tree("local")


@pytest.mark.parametrize(
    "words",
    [
        "{}/in.zip",
        "{}/rows",
        "--unpack {}/rows",
        "--shard-size 4 {}/rows",
        "--pack parquet {}/in.zip",
    ],
)
def test_zips_and_parquet_in_a_store_give_a_local_runs_bytes(imgbatch, s3, words):
    out = hashlib.md5(words.encode()).hexdigest()
    make_containers("set")
    for name, data in tree("set").items():
        s3.put(f"set/{name}", data)
    imgbatch(f"{RESIZE} -j 1 {words.format('set')} local")
    imgbatch(line := f"{RESIZE} -j 1 {words.format('s3://bench/set')} s3://bench/{out}")
    assert objects(s3.client, out) == tree("local")
    assert statuses(imgbatch(f"{line} --json")) == {"skipped"}


def test_one_object_to_one_object(imgbatch, s3):
    put("in.tar", tar_bytes(captioned(2)))
    imgbatch(f"{RESIZE} in.tar s3://bench/lone/a.tar")
    imgbatch(f"{RESIZE} s3://bench/in/0/0.jpg s3://bench/lone/a.jpg")
    imgbatch(f"{RESIZE} --unpack s3://bench/lone/a.tar out")
    assert objects(s3.client, "lone")["a.jpg"] == tree("out")["000.jpg"]


@pytest.mark.parametrize("words", ["s3://nosuch/in out", "in s3://nosuch", "in s3://nosuch/a.tar"])
def test_a_missing_bucket_is_one_message_before_any_work(imgbatch, s3, words):
    make_photos("in", 1)
    [message] = imgbatch(f"{RESIZE} {words}", status=2).stderr.splitlines()
    assert "s3://nosuch" in message
    assert "bucket does not exist" in message


@pytest.mark.parametrize("words", ["s3://bench/in out", "in s3://bench/out"])
def test_a_store_that_goes_away_stops_the_run_with_one_message(imgbatch, words):
    make_photos("in", 400)
    line, log = f"{RESIZE} -j 1 {words}", Path("log")
    server = serving(Path("in"), 0.05, log)
    environment = os.environ | server.__enter__() | NO_RETRIES
    with running(line, env=environment) as process:
        try:
            wait_for(lambda: log.read_text().count(".jpg") > 20)
        finally:
            server.__exit__(None, None, None)
        status, messages = ending(process)
    [message] = messages.splitlines()
    assert status == 1
    assert message.startswith("imgbatch: cannot")
    assert "s3://bench/" in message
    [message] = run_imgbatch(line, env=environment, status=2).stderr.splitlines()
    assert "cannot reach 's3://bench/" in message


def test_labels_lists_and_previews_may_be_in_a_store(imgbatch, s3):
    make_photos("set/images", 3)
    make_photos("set/masks", 3, "png")
    put("set/yolo/000.txt", b"0 0.5 0.5 0.5 0.5\n")
    put("set/list", b"000.jpg\n002.jpg\n")
    for name, data in tree("set").items():
        s3.put(f"set/{name}", data)
    line = (
        "crop --size 24 -j 1 --files-from {0}/list --preview {1}/sheet.png"
        " --masks {0}/masks {1}/masks --yolo {0}/yolo {1}/yolo {0}/images {1}/images"
    )
    imgbatch(line.format("set", "local"))
    imgbatch(line.format("s3://bench/set", "s3://bench/moved"))
    assert len(tree("local")) == 7
    assert objects(s3.client, "moved") == tree("local")


def test_a_dataset_is_recognised_in_a_store(imgbatch, s3):
    making.put(DATASET)
    for name, data in tree("in").items():
        s3.put(f"dataset/{name}", data)
    imgbatch(f"{RESIZE} in local")
    imgbatch(line := f"{RESIZE} -j 1 s3://bench/dataset/data.yaml s3://bench/copy")
    assert objects(s3.client, "copy") == tree("local")
    imgbatch(f"{line} --copies 2 --overwrite")
    assert not [name for name in objects(s3.client, "copy") if "b.jpg" in name or "v1." in name]
