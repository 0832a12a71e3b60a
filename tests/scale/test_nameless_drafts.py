import os
import sys

import pytest

from imgbatch.errors import SampleError
from imgbatch.storage import nameless
from imgbatch.storage.local import LocalStore
from tests.support import tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has them")


def drafted(folder, name, data):
    draft = LocalStore(str(folder)).brief_draft(name, "all")
    draft.write(data)
    return draft, draft.seal()


@pytest.fixture
def folder(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("this file system has none")
    return tmp_path


def test_nothing_is_in_the_folder_until_the_commit(folder):
    draft, version = drafted(folder, "a", b"new")
    assert os.listdir(folder) == []
    draft.commit()
    draft.discard()
    (folder / "b").write_bytes(b"plain")
    assert tree(folder, hidden=True) == {"a": b"new", "b": b"plain"}
    ours, plain = (folder / "a").stat(), (folder / "b").stat()
    assert (ours.st_mtime_ns, ours.st_mode, ours.st_nlink) == (version, plain.st_mode, 1)


def test_a_file_is_replaced_and_its_other_names_keep_their_content(folder):
    (folder / "a").write_bytes(b"old")
    (folder / "link").hardlink_to(folder / "a")
    draft, _ = drafted(folder, "a", b"new")
    draft.commit()
    draft.discard()
    assert tree(folder, hidden=True) == {"a": b"new", "link": b"old"}


def test_a_folder_in_the_way_fails_by_name_and_leaves_nothing(folder):
    (folder / "a").mkdir()
    draft, _ = drafted(folder, "a", b"new")
    with pytest.raises(SampleError, match=r"cannot write .*/a'?: Is a directory"):
        draft.commit()
    draft.withdraw()
    draft.discard()
    assert os.listdir(folder) == ["a"]


def test_very_many_drafts_hold_few_descriptors(folder):
    before = len(os.listdir("/proc/self/fd"))
    drafts = [drafted(folder, str(number), b"%d" % number)[0] for number in range(600)]
    assert len(os.listdir("/proc/self/fd")) <= before + 256
    for draft in drafts:
        draft.commit()
        draft.discard()
    assert len(os.listdir("/proc/self/fd")) <= before
    assert tree(folder, hidden=True) == {str(number): b"%d" % number for number in range(600)}


def test_where_no_file_can_be_linked_drafts_are_renamed(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(nameless, "_link", refuse)
    draft, _ = drafted(folder, "a", b"new")
    draft.commit()
    assert tree(folder, hidden=True) == {"a": b"new"}
