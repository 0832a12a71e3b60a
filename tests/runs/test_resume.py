import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support import make_photos, photo, save, tree

RESIZE = "resize --shorter 16"


def statuses(result):
    return Counter(record["status"] for record in result.records)


@pytest.fixture
def finished(imgbatch):
    make_photos("in", 4)
    imgbatch(f"{RESIZE} --save-attrs in out")
    return tree("out")


def test_a_rerun_redoes_only_what_changed_or_is_missing(imgbatch, finished):
    assert statuses(imgbatch(f"{RESIZE} -j 1 --batch-size 3 --json in out")) == {"skipped": 4}
    assert tree("out") == finished
    os.remove("out/000.jpg")
    Path("out/001.jpg").write_bytes(b"")  # as a power cut leaves it
    save(photo(50, 20), "in/002.jpg")
    save(photo(20, 50), "in/004.jpg")
    assert statuses(imgbatch(f"{RESIZE} --json in out")) == {"skipped": 1, "written": 4}
    imgbatch(f"{RESIZE} --save-attrs in fresh")
    assert tree("out") == tree("fresh")


@pytest.mark.parametrize("change", ["--filter lanczos", "--quality 80", "--color gray", "--fast"])
def test_changed_options_are_no_resume(imgbatch, finished, change):
    assert "--overwrite" in imgbatch(f"{RESIZE} {change} in out", status=2).stderr
    assert tree("out") == finished
    assert statuses(imgbatch(f"{RESIZE} {change} --overwrite --json in out")) == {"written": 4}
    assert statuses(imgbatch(f"{RESIZE} {change} --json in out")) == {"skipped": 4}


@pytest.mark.parametrize("name", ["002.jpg", "attrs.jsonl"])
def test_a_file_of_the_user_is_never_replaced_unasked(imgbatch, finished, name):
    Path("out", name).write_bytes(b"retouched")
    os.remove("out/000.jpg")
    assert f"'out/{name}' exists" in imgbatch(f"{RESIZE} --save-attrs in out", status=2).stderr
    assert not Path("out/000.jpg").exists()
    imgbatch(f"{RESIZE} --save-attrs --overwrite in out")
    assert tree("out") == finished


def test_another_dataset_with_the_same_names_is_refused(imgbatch, finished):
    save(photo(33, 44, seed=9), "val/000.jpg")
    imgbatch(f"{RESIZE} val out", status=2)
    assert tree("out") == finished


def test_both_folders_can_be_moved(imgbatch, finished):
    os.rename("in", "moved")
    shutil.copytree("out", "copied", copy_function=shutil.copyfile)
    assert statuses(imgbatch(f"{RESIZE} --json moved copied")) == {"skipped": 4}


def test_an_output_whose_input_has_gone_is_reported_and_kept(imgbatch, finished):
    os.remove("in/001.jpg")
    assert "input gone; not deleted): 001.jpg" in imgbatch(f"{RESIZE} in out").stderr
    assert tree("out")["001.jpg"] == finished["001.jpg"]
    assert b"001.jpg" not in tree("out")["attrs.jsonl"]


def test_attributes_follow_an_input_that_breaks_and_is_restored(imgbatch, finished):
    os.rename("in/001.jpg", "kept.jpg")
    Path("in/001.jpg").touch()
    imgbatch(f"{RESIZE} in out", status=1)
    assert b"is empty" in tree("out")["attrs.jsonl"]
    os.replace("kept.jpg", "in/001.jpg")
    assert statuses(imgbatch(f"{RESIZE} --json in out")) == {"skipped": 4}
    assert tree("out") == finished


def test_run_state_is_hidden_files_only(finished):
    state = set(os.listdir("out")) - set(finished)
    assert state
    assert all(name.startswith(".") and Path("out", name).is_file() for name in state)


def test_a_journal_of_a_later_format_is_refused(imgbatch, finished):
    Path("out/.imgbatch-journal-all").write_text(json.dumps([2, "000.jpg", {}]))
    assert "later imgbatch" in imgbatch(f"{RESIZE} in out", status=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_journal_loses_nothing(imgbatch, finished, seed):
    journal, rng = Path("out/.imgbatch-journal-all"), random.Random(seed)
    data = bytearray(journal.read_bytes())
    for _ in range(seed):
        data[rng.randrange(1, len(data))] = rng.choice(b'\0\xff",[]7\n')
    journal.write_bytes(data[: rng.randrange(len(data) // 2, len(data))])
    imgbatch(f"{RESIZE} --save-attrs --overwrite in out")
    assert tree("out") == finished


def test_damage_that_leaves_valid_json_reaches_no_attribute(imgbatch, finished):
    journal = Path("out/.imgbatch-journal-all")
    journal.write_bytes(journal.read_bytes().replace(b'"written",40,', b'"written",70,'))
    assert "1 written, 3 skipped" in imgbatch(f"{RESIZE} --save-attrs --overwrite in out").stderr
    assert tree("out") == finished
