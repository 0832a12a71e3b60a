"""S3 behind a proxy that refuses some requests, with the codes that Amazon's does."""

from types import SimpleNamespace

import pytest
import s3fs

from imgbatch.errors import RunError, UsageError
from imgbatch.storage import s3 as s3_module
from imgbatch.storage.lists import listed_entries
from imgbatch.storage.locations import open_store
from imgbatch.storage.uploads import BLOCK_BYTES
from scripts.benchmark.s3 import BUCKET, serving
from tests.scale.archives import RESIZE, captioned, jpeg, put, statuses, tar_bytes
from tests.scale.servers import answering, forwarded, s3_error
from tests.scale.store import client_for
from tests.support import tree

pytestmark = pytest.mark.preload("pyarrow.parquet", "tests.scale.quick_s3fs")

DENIED = s3_error(403, "AccessDenied")
READS = {
    "read": lambda store, name: store.read(name),
    "range": lambda store, name: store.read_range(name, 0, 9),
    "stream": lambda store, name: store.open(name).read(),
}


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    for n in range(3):
        put(folder / f"{n}.jpg", jpeg(n))
    with serving(folder, 0) as environment:
        yield environment


@pytest.fixture
def s3(moto, monkeypatch):
    """Set `fault` to a function that gives the answer to a request, or None to let it pass."""
    client = client_for(moto)
    state = SimpleNamespace(
        fault=lambda request: None,
        client=client,
        put=lambda key, data: client.put_object(
            Bucket=BUCKET, Key=key, Body=data, ACL="public-read"
        ),
    )

    def answer(request):
        return state.fault(request) or forwarded(request, moto["AWS_ENDPOINT_URL"])

    with answering(answer) as url:
        ours = {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url, "AWS_MAX_ATTEMPTS": "1"}
        for name, value in (moto | ours).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
        yield state
    s3_module._connect.cache_clear()
    s3fs.S3FileSystem.clear_instance_cache()


def without_listing(request):
    """With no leave to list, S3 does not tell a missing key from a forbidden one."""
    return None if request.path.endswith(("0.jpg", "1.jpg", ".tar")) else DENIED


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize(
    ("status", "code"),
    [
        (503, "SlowDown"),
        (503, "ServiceUnavailable"),
        (400, "ExpiredToken"),
        (403, "InvalidAccessKeyId"),
        (404, "NoSuchBucket"),
    ],
)
def test_a_fault_of_the_store_is_not_one_files(s3, read, status, code):
    s3.fault = lambda request: s3_error(status, code)
    with pytest.raises(RunError, match=r"cannot read 's3://bench/in/0\.jpg'"):
        read(open_store("s3://bench/in"), "0.jpg")


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_missing_or_forbidden_object_fails_alone(s3, read):
    store = open_store("s3://bench/in")
    with pytest.raises(FileNotFoundError):
        read(store, "none.jpg")
    s3.fault = lambda request: DENIED
    with pytest.raises(OSError, match="AccessDenied"):
        read(store, "0.jpg")


def test_a_stream_tells_an_expired_token_from_a_replaced_object(s3):
    store = open_store("s3://bench/in")
    for answer, error in [
        (s3_error(400, "ExpiredToken"), RunError),
        (s3_error(412, "PreconditionFailed"), OSError),
    ]:
        s3.fault = lambda request, answer=answer: request.method == "GET" and answer
        with store.open("0.jpg") as stream, pytest.raises(error):
            stream.read(1)


def test_passing_faults_are_retried(s3, monkeypatch):
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    faults = iter([s3_error(500, "InternalError"), s3_error(503, "ServiceUnavailable")])
    s3.fault = lambda request: next(faults, None)
    assert open_store("s3://bench/in").read("0.jpg") == jpeg(0)


def test_an_expired_token_stops_the_run_and_the_same_command_finishes_it(imgbatch, s3):
    for n in range(3):
        s3.put(f"tars/{n}.tar", tar_bytes(captioned(2)))
    s3.fault = lambda request: request.path.endswith("1.tar") and s3_error(400, "ExpiredToken")
    line = f"{RESIZE} -j 1 --json s3://bench/tars out"
    stopped = imgbatch(line, status=1)
    assert "ExpiredToken" in stopped.stderr
    assert "failed" not in statuses(stopped)
    assert "1.tar" not in tree("out")
    s3.fault = lambda request: None
    imgbatch(line)
    assert list(tree("out")) == ["0.tar", "1.tar", "2.tar"]


def test_wrong_credentials_are_refused_by_name(s3):
    s3.fault = lambda request: s3_error(403, "InvalidAccessKeyId")
    store = open_store("s3://bench/in")
    for ask in (store.kind, lambda: store.entry("0.jpg")):
        with pytest.raises(UsageError, match="InvalidAccessKeyId"):
            ask()


def test_a_public_bucket_needs_no_credentials(imgbatch, s3, monkeypatch):
    s3.put("public/a.jpg", jpeg())
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    s3.fault = lambda request: request.headers["Authorization"] and DENIED
    imgbatch(f"{RESIZE} -j 1 s3://bench/public out")
    assert list(tree("out")) == ["a.jpg"]
    s3.fault = lambda request: DENIED
    with pytest.raises(UsageError, match="no credentials were found"):
        open_store("s3://bench/public").lookup()


def test_a_list_or_a_pattern_needs_no_listing(imgbatch, s3):
    s3.put("named/0.tar", tar_bytes(captioned(1)))
    s3.fault = without_listing
    put("list", b"0.jpg\ns3://bench/in/1.jpg\n2.jpg\n")
    result = imgbatch(f"{RESIZE} -j 1 --json --files-from list s3://bench/in out", status=1)
    assert [record["status"] for record in result.records] == ["written", "written", "failed"]
    assert open_store("s3://bench/named/0.tar").kind() == "file"
    assert open_store("s3://bench/named/{0..1}").kind() == "absent"
    with pytest.raises(UsageError, match="--files-from"):
        open_store("s3://bench/in").walk()


def test_a_long_list_is_looked_up_in_a_listing_if_it_may_be(s3, monkeypatch):
    monkeypatch.setattr("imgbatch.storage.remote._WORTH_A_LISTING", 2)
    store, listing = open_store("s3://bench/in"), ["0.jpg", "1.jpg"]
    s3.fault = lambda request: request.method == "HEAD" and DENIED
    listed = listed_entries(listing, store)
    s3.fault = without_listing
    assert listed_entries(listing, store) == listed
    assert [entry.size for entry in listed] == [len(jpeg(0)), len(jpeg(1))]


def test_leave_to_list_one_prefix_is_enough(s3):
    def outside_the_prefix(request):
        allowed = any(
            f"prefix={name}" in request.query for name in ("in%2F", "new%2F", "in/", "new/")
        )
        return None if allowed else DENIED

    s3.fault = outside_the_prefix
    assert [open_store(f"s3://bench/{name}").kind() for name in ("in", "new")] == [
        "folder",
        "absent",
    ]
    assert list(open_store("s3://bench/new").walk()) == []


def test_an_empty_key_does_not_hide_the_folder_of_its_name(s3):
    for key, data in {"h": b"", "h/a.jpg": jpeg(), "lone": b""}.items():
        s3.put(key, data)
    store = open_store("s3://bench/h")
    assert (store.kind(), open_store("s3://bench/lone").kind()) == ("folder", "file")
    assert [entry.name for entry in store.walk()] == ["a.jpg"]


def test_objects_get_their_content_type(s3):
    types = {"a.JPG": "image/jpeg", "a.webp": "image/webp", "a.tar": "application/x-tar"}
    store = open_store("s3://bench/typed")
    for (name, expected), size in zip(types.items(), [1, 0, BLOCK_BYTES + 1], strict=True):
        draft = store.draft(name, "")
        draft.write(bytes(size))
        version = draft.seal()
        draft.commit()
        assert s3.client.head_object(Bucket=BUCKET, Key=f"typed/{name}")["ContentType"] == expected
        assert store.has_version(store.entry(name), version)


def test_a_range_ends_with_the_object(s3):
    store, data = open_store("s3://bench/in"), jpeg(0)
    for start, count in [(3, 5), (3, 0), (len(data) - 2, 9), (len(data), 9)]:
        assert store.read_range("0.jpg", start, count) == data[start : start + count]
