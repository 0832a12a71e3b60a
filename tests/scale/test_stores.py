"""Stores other than S3. Those of the clouds are stand-ins that list what the real ones do."""

import base64
import hashlib
import os
import resource
from pathlib import Path

import pytest
from braceexpand import braceexpand
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from imgbatch.errors import RunError, UsageError
from imgbatch.storage import braces, remote
from imgbatch.storage.locations import expand_braces, open_store, shown
from imgbatch.storage.uploads import BLOCK_BYTES
from tests.scale.archives import RESIZE, put, statuses
from tests.support import make_photos, tree

# What each provider lists of a file with a given MD5.
LISTED = {
    "gs": lambda md5: {"etag": "CAE=", "md5Hash": base64.b64encode(md5).decode()},
    "az": lambda md5: {"etag": '"0x8D"', "content_settings": {"content_md5": bytearray(md5)}},
    "hf": lambda md5: {"blob_id": md5[::-1].hex()},
}


@pytest.fixture
def cloud(monkeypatch):
    def opened(scheme):
        class Cloud(MemoryFileSystem):
            def find(self, path, detail, **options):
                assert scheme != "hf" or "prefix" not in options
                found = super().find(path, detail=detail)
                return {
                    name: info | LISTED[scheme](hashlib.md5(self.cat_file(name)).digest())
                    for name, info in found.items()
                }

        system = Cloud(global_store=False, skip_instance_cache=True)
        store = open_store(f"{scheme}://bucket")  # first, or what it imports would keep the patch
        monkeypatch.setattr(remote, "connect", lambda url, **_: (system, f"/{scheme}"))
        return store

    return opened


def write(store, name, data):
    draft = store.draft(name, "owner")
    draft.write(data)
    version = draft.seal()
    draft.commit()
    return version


@pytest.mark.parametrize(("scheme", "proven"), [("gs", True), ("az", True), ("hf", False)])
def test_only_a_listed_md5_proves_an_output(cloud, scheme, proven):
    store = cloud(scheme)
    version = write(store, "sub/a.jpg", b"one")
    [first] = store.walk()
    assert store.has_version(first, version) == proven
    write(store, "sub/a.jpg", b"two")
    [second] = store.walk()
    assert not store.has_version(second, version)
    assert first.version != second.version
    store.append_journal("writer", b"line")
    assert [store.read(entry.name) for entry in store.journals()] == [b"line"]


def test_a_store_with_real_folders_resumes_by_content(imgbatch):
    make_photos("in/deep/er", 2)
    imgbatch(f"{RESIZE} -j 1 in plain")
    imgbatch(line := f"{RESIZE} -j 1 --json --overwrite in local://{os.getcwd()}/new/out")
    assert tree("new/out") == tree("plain")
    assert statuses(imgbatch(line)) == {"skipped"}
    edited = Path("new/out/deep/er/000.jpg")
    edited.write_bytes(edited.read_bytes()[::-1])
    imgbatch(line)
    assert tree("new/out") == tree("plain")


def test_a_killed_writers_drafts_are_cleared_away(tmp_path):
    for name in (".imgbatch-tmp-mine-1", ".imgbatch-tmp-other-1"):
        put(tmp_path / "sub" / name, b"")
    open_store(f"local://{tmp_path}").remove_drafts(["", "sub/", "none/"], "mine")
    assert list(tree(tmp_path, hidden=True)) == ["sub/.imgbatch-tmp-other-1"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    def ls(system, path, **options):
        if path.endswith("sub"):
            raise OSError("Connection lost")
        return real(system, path, **options)

    put(tmp_path / "sub/a.jpg", b"")
    real = LocalFileSystem.ls
    monkeypatch.setattr(LocalFileSystem, "ls", ls)
    with pytest.raises(RunError, match="Connection lost"):
        open_store(f"local://{tmp_path}").walk()


def test_a_full_temporary_folder_is_named(tmp_path):
    draft = open_store(f"local://{tmp_path}").draft("a.tar", "owner")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (BLOCK_BYTES + 1, limits[1]))
    try:
        draft.write(bytes(BLOCK_BYTES + 1))
        draft.write(b"held back in a buffer")
        with pytest.raises(RunError, match=r"a\.tar' .* set TMPDIR"):
            draft.seal()
        draft.discard()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "pattern", ["{0..9999999999}.tar", "{a,{0..9999}{0..9999}}.tar", "{a..z}" * 9 + ".tar"]
)
def test_a_pattern_of_too_many_names_is_refused(pattern):
    with pytest.raises(UsageError, match="at most 1,000,000"):
        expand_braces(f"in/{pattern}")


@pytest.mark.parametrize("pattern", ["{08..-3..2}", "a,{b,c{1..3},}{x..z}", r"\{{a}{1..2}{3,4}"])
def test_names_are_counted_before_they_are_made(pattern):
    assert braces._count_names(pattern) == len(list(braceexpand(pattern)))


def test_a_password_is_not_shown():
    url = "sftp://me:secret@host/in"
    assert shown(url) == open_store(url).location == "sftp://me@host/in"
