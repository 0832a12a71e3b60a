from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from imgbatch.errors import RunError, UsageError
from imgbatch.storage import web
from imgbatch.storage.lists import listed_entries
from imgbatch.storage.locations import expand_braces, name_of, open_parent, open_store, read_file
from tests.scale.archives import RESIZE, captioned, jpeg, tar_bytes
from tests.scale.servers import Answer, answering
from tests.support import tree

QUERY = "sig=SECRET%2F%3D/a.b&sp=r"


@pytest.fixture
def site(monkeypatch):
    """Like a signed URL's server, it takes only GET, and only the query as it was spelled."""
    monkeypatch.setattr(web, "_FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(web._client(), "retry_wait", 0)
    state = SimpleNamespace(files={"/in/a.jpg": jpeg()}, headers={"ETag": '"1"'}, faults=[])

    def answer(request):
        if request.method != "GET" or request.query != QUERY:
            return Answer(403)
        if state.faults:
            return state.faults.pop()
        data = state.files.get(unquote(request.path))
        return Answer(404) if data is None else Answer(200, data, state.headers)

    with answering(answer) as state.url:
        state.store = open_store(f"{state.url}/in/?{QUERY}")
        yield state


def test_a_query_is_sent_but_is_no_part_of_a_name(site):
    url = f"{site.url}/in/a.jpg?{QUERY}"
    store, name = open_parent(url)
    assert name == name_of(url) == "a.jpg"
    assert store.describe(name) == f"{site.url}/in/a.jpg"
    assert store.resolved == open_store(f"{site.url}/in/?other").resolved == f"{site.url}/in"
    assert (open_store(url).kind(), site.store.kind()) == ("file", "folder")
    assert store.read(name) == store.open(name).read() == jpeg()
    assert store.read_range(name, 0, 9) == jpeg()[:9]
    store, names = expand_braces(f"{site.url}/in/{{a,b}}.jpg?{QUERY}")
    assert [entry and entry.size for entry in store.entries(names)] == [len(jpeg()), None]
    assert name_of("s3://bucket/what?.jpg") == "what?.jpg"


def test_a_run_leaves_the_query_nowhere(imgbatch, site):
    site.files["/in/0.tar"] = tar_bytes(captioned(2))
    results = [
        imgbatch(f"{RESIZE} -j 1 --json --save-attrs {site.url}/in/{name}?{QUERY} {out}")
        for name, out in (("a.jpg", "out/images"), ("0.tar", "out/tars"))
    ]
    assert {"images/a.jpg", "tars/0.tar"} <= tree("out").keys()
    told = [result.stdout + result.stderr.encode() for result in results]
    assert b"SECRET" not in b"".join([*told, *tree("out", hidden=True).values()])


def test_listed_names_are_read_with_the_folders_query(site):
    site.files["/in/b #?.jpg"] = b"odd"
    listing = [f"{site.url}/in/a.jpg", "b #?.jpg", "c.jpg"]
    entries = listed_entries(listing, site.store)
    assert [entry.size for entry in entries if not entry.error] == [len(jpeg()), 3]
    with pytest.raises(UsageError, match=r"a\.jpg' has a query of its own"):
        listed_entries([f"{site.url}/in/a.jpg?{QUERY}"], site.store)
    with pytest.raises(UsageError, match="--files-from"):
        site.store.walk()


def test_a_busy_server_is_asked_again(site):
    site.faults = [Answer(503), Answer(429), Answer(500)]
    assert site.store.read("a.jpg") == jpeg()


@pytest.mark.parametrize(
    "fault",
    [
        Answer(503),
        Answer(403),
        Answer(200, b"cut", {"Content-Length": 9}),
        Answer(302, headers={"Location": f"/in/a.jpg?{QUERY}"}),
    ],
    ids=["busy", "expired", "cut", "loop"],
)
def test_a_failing_server_stops_the_run_and_the_message_has_no_query(site, fault):
    for read in (site.store.read, lambda name: site.store.open(name).read()):
        site.faults = [fault] * 99
        with pytest.raises(RunError, match=r"in/a\.jpg': ") as raised:
            read("a.jpg")
        assert "SECRET" not in str(raised.value)


def test_a_missing_file_fails_alone(site):
    for read in (site.store.read, site.store.open, lambda name: site.store.read_range(name, 0, 1)):
        with pytest.raises(OSError, match=r"No such object|404"):
            read("b.jpg")
    with pytest.raises(UsageError, match=r"b\.jpg': No such object"):
        read_file(f"{site.url}/in/b.jpg?{QUERY}")


def test_a_server_that_ignores_ranges_gives_no_wrong_bytes(site):
    with pytest.raises(RunError, match="range"):
        site.store.read_range("a.jpg", 5, 9)


def test_a_file_with_no_stamp_is_never_taken_for_unchanged(site):
    def version():
        return open_store(f"{site.url}/in?{QUERY}").entry("a.jpg").version

    assert version() == version() == "1"
    site.headers = {}
    assert version() != version()
