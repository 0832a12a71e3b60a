"""Drives, backslashes, open files, and the names that Windows forbids."""

import ctypes
import io
import json
import ntpath
import os
import random
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
import yaml

from imgbatch import Pipeline, UsageError
from imgbatch.system.windows_names import describe_ban, escaped
from tests.scale.archives import encoded, jpeg, make_tar, make_zip, put
from tests.scale.parquets import cell, lines_of, make_parquet
from tests.support import COMMAND, make_photos, photo, run_here, tree
from tests.systems import needs_windows

STEP = "resize --size 8"
ROW = b"0 0.5 0.5 0.5 0.5\n"
NAMES = {
    "12:30.jpg": "12%3A30.jpg",
    "C:evil.jpg": "C%3Aevil.jpg",
    "con.jpg": "%63on.jpg",
    "aux/a.jpg": "%61ux/a.jpg",
    "etc./a.jpg": "etc%2E/a.jpg",
    "why?/a .jpg": "why%3F/a .jpg",
    "a\\..\\..\\evil.jpg": "a%5C..%5C..%5Cevil.jpg",
    "100%.jpg": "100%.jpg",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outputs(records):
    return {record.input: record.output or record.error for record in records}


def test_any_name_can_be_escaped_and_an_allowed_one_stays():
    assert {name: escaped(name) for name in NAMES} == NAMES
    rng, pieces = random.Random(0), ["a", "CON", "nul", "COM1", ".", " ", ":", "\\", "\n", "/", "*"]
    for _ in range(3000):
        name = "a/" + "".join(rng.choices(pieces, k=rng.randint(1, 5)))
        assert not ntpath.isreserved(escaped(name))
        assert "\\" not in escaped(name)
        assert describe_ban(name) or escaped(name) == name or {".", ".."} & {*name.split("/")}


@needs_windows
class TestOnWindows:
    def test_members_of_a_tar_get_names_that_are_allowed(self):
        make_tar("in.tar", [(name, jpeg()) for name in NAMES] + [("100%.a:b", b"text")])
        for status in ("written", "skipped"):
            records = run_here(STEP, "in.tar", unpack=True)
            assert outputs(records) == NAMES
            assert {record.status for record in records} == {status}
        made = [*NAMES.values(), "100%.a%3Ab"]
        assert set(tree(".")) == {"in.tar", *(f"out/{name}" for name in made)}

    def test_a_tar_keeps_them(self):
        make_tar("in.tar", [(name, jpeg()) for name in NAMES])
        run_here(STEP, "in.tar", "out.tar")
        with tarfile.open("out.tar") as archive:
            assert archive.getnames() == list(NAMES)

    def test_a_member_on_a_drive_fails(self):
        make_tar("in.tar", [("C:/evil.jpg", jpeg()), ("a.jpg", jpeg())])
        made = outputs(run_here(STEP, "in.tar", unpack=True))
        assert made == {"C:/evil.jpg": "would lead outside OUT", "a.jpg": "a.jpg"}

    def test_labels_and_lists_follow_an_escaped_name(self):
        images = [{"id": 1, "file_name": "images\\12:30.jpg", "width": 40, "height": 30}]
        coco = json.dumps({"images": images, "annotations": [], "categories": []})
        pair = "images/12:30.jpg masks/12:30.png\n"
        members = {"images/12:30.jpg": jpeg(), "labels/12:30.txt": ROW, "coco.json": coco}
        make_zip("in.zip", members.items())
        run_here(STEP, "in.zip")
        assert set(tree("out")) == {"images/12%3A30.jpg", "labels/12%3A30.txt", "coco.json"}
        assert (
            json.loads(tree("out")["coco.json"])["images"][0]["file_name"] == "images/12%3A30.jpg"
        )
        mask = encoded(photo(40, 30).convert("1"), "PNG")
        members = {"images/12:30.jpg": jpeg(), "masks/12:30.png": mask, "train.txt": pair}
        make_zip("masked.zip", members.items())
        run_here(STEP, "masked.zip", "masked")
        made = tree("masked")
        assert made.pop("train.txt").decode().split() == list(made)

    def test_a_folder_that_a_list_names_is_not_renamed_behind_its_back(self):
        make_zip("in.zip", [("a:b/c.jpg", jpeg()), ("train.txt", "a:b/c.jpg\n")])
        [record] = run_here(STEP, "in.zip")
        assert record.error == "cannot write 'out/a:b/c.jpg': Windows allows no ':' in a name"

    def test_the_table_of_unpacked_rows_follows(self):
        make_parquet("in.parquet", [{"image": cell(jpeg(), "a?/12:30.jpg"), "n": 1}])
        run_here(STEP, "in.parquet", unpack=True)
        assert lines_of("out/metadata.jsonl") == [{"file_name": "a%3F/12%3A30.jpg", "n": 1}]
        assert Path("out/a%3F/12%3A30.jpg").exists()

    def test_a_class_may_have_the_name_of_a_device(self):
        for name, data in {"a.jpg": jpeg(), "a.txt": ROW, "classes.txt": b"con"}.items():
            put(f"in/{name}", data)
        [record] = run_here("crop-objects")
        assert record.output.startswith("%63on/")
        assert record.output in tree("out")

    def test_names_that_differ_in_case_collide(self):
        make_zip("in.zip", [("Cat.jpg", jpeg()), ("cat.jpg", jpeg(1))])
        with pytest.raises(UsageError, match="takes their names for one"):
            run_here(STEP, "in.zip")

    def test_in_is_known_by_any_spelling(self):
        make_photos("in", 1)
        for target in ("IN\\", os.path.abspath("In").swapcase(), "in."):
            with pytest.raises(UsageError, match="is an input"):
                run_here(STEP, "in", target, overwrite=True)

    @pytest.mark.parametrize("start", [".\\", "{}\\", "\\\\?\\{}\\", "file:///{}/", "{drive}"])
    def test_every_spelling_of_a_path(self, start):
        start = start.format(os.getcwd(), drive=os.getcwd()[:2])
        make_photos("in/sub", 2)
        assert len(run_here(STEP, f"{start}in", f"{start}out\\deep")) == 2
        assert list(tree("out")) == ["deep/sub/000.jpg", "deep/sub/001.jpg"]
        run_here(STEP, f"{start}in\\sub\\000.jpg", f"{start}one.png")
        run_here(STEP, f"{start}in\\sub\\000.jpg", f"{start}v1.0\\")
        assert Path("one.png").is_file()
        assert list(tree("v1.0")) == ["000.jpg"]

    def test_braces_after_a_backslash(self):
        for number in range(2):
            make_tar(f"in/{number}.tar", [(f"{number}.jpg", jpeg())])
        assert len(run_here(STEP, "in\\{0..1}.tar")) == 2

    def test_lists_and_patterns_with_backslashes(self):
        make_photos("in/sub", 4)
        lines = ["sub\\000.jpg", "in\\sub\\001.jpg", os.path.abspath("in/sub/002.jpg")]
        Path("list.txt").write_text("\n".join(lines))
        made = outputs(run_here(STEP, files_from="list.txt", exclude=["sub\\001.*"]))
        assert made == {name: name for name in ("sub/000.jpg", "sub/002.jpg")}
        for line in ("Q:\\a.jpg", "..\\a.jpg", os.path.abspath("a.jpg")):
            Path("list.txt").write_text(line)
            with pytest.raises(UsageError, match="is outside"):
                run_here(STEP, files_from="list.txt")

    @pytest.mark.parametrize("source", ["in", "in\\data.yaml"])
    def test_a_yaml_file_with_drives_leads_to_the_copy(self, source):
        for split in ("train", "val"):
            put(f"in/images/{split}/a.jpg", jpeg())
            put(f"in/labels/{split}/a.txt", ROW)
        root = os.path.abspath("in")
        Path("in/val.txt").write_text(f"{root}\\images\\val\\a.jpg\n")
        Path("in/data.yaml").write_text(
            f"path: {root}\ntrain: {root.lower()}\\images\\train\nval: .\\val.txt\nnames: [thing]\n"
        )
        assert len(run_here(STEP, source)) == 2
        made = tree("out")
        expected = {"train": "images/train", "val": "val.txt", "names": ["thing"]}
        assert yaml.safe_load(made["data.yaml"]) == expected
        assert made["val.txt"] == b"./images/val/a.jpg\r\n"  # as it ended before

    def test_paths_of_more_than_260_characters(self):
        name = "/".join(["folder" * 15] * 4) + "/a.jpg"
        make_zip("in.zip", [(name, jpeg())])
        run_here(STEP, "in.zip")
        assert outputs(run_here("flip --vertical", "out", "again")) == {name: name}

    def test_the_systems_own_files_are_passed_over(self):
        make_photos("in/$RECYCLE.BIN", 1)
        make_photos("in", 1)
        hidden_and_system = 6
        ctypes.windll.kernel32.SetFileAttributesW("in\\$RECYCLE.BIN", hidden_and_system)
        if os.stat("in/$RECYCLE.BIN").st_file_attributes & hidden_and_system != hidden_and_system:
            pytest.skip("this file system keeps no attributes")
        assert list(outputs(run_here(STEP))) == ["000.jpg"]

    def test_an_output_that_is_open_for_a_moment_is_replaced(self):
        make_photos("in", 1)
        run_here(STEP)
        run = Pipeline("resize --size 9", jobs=0, overwrite=True).run("in", "out")
        threading.Timer(0.3, os.close, [os.open("out/000.jpg", os.O_RDONLY)]).start()
        assert [record.status for record in run] == ["written"]

    def test_one_that_stays_open_fails_alone_and_is_made_next_time(self):
        make_photos("in", 2)
        run_here(STEP)
        before = tree("out")
        with Path("out/000.jpg").open("rb"):
            first, second = run_here("resize --size 9", overwrite=True)
        assert "another program has it open" in first.error
        assert second.status == "written"
        assert tree("out")["000.jpg"] == before["000.jpg"]
        assert len(os.listdir("out")) == 2 + 1  # and the journal
        run_here("resize --size 9", overwrite=True)
        run_here("resize --size 9", target="fresh")
        assert tree("out") == tree("fresh")

    def test_a_glob_and_text_in_any_script(self, imgbatch):
        put("in/猫.jpg", jpeg())
        put("in/é.jpg", b"")
        result = imgbatch(["flip", "--vertical", "--json", "in\\*.jpg", "-o", "out"], status=1)
        assert list(tree("out")) == ["猫.jpg"]
        assert "failed: é.jpg: is empty" in result.stderr
        assert b"\r" not in result.stdout + result.stderr.encode()

    def test_bytes_pass_through_pipes_untouched(self, imgbatch):
        text = b"a\r\nb\n\x1a" + bytes(range(256))
        make_tar("in.tar", [("a.jpg", jpeg()), ("a.bin", text)])
        made = imgbatch(STEP, input=Path("in.tar").read_bytes()).stdout
        with tarfile.open(fileobj=io.BytesIO(made)) as archive:
            assert archive.extractfile("a.bin").read() == text

    def test_nul_is_no_terminal(self):
        put("a.jpg", jpeg())
        subprocess.run([*COMMAND, *STEP.split(), "a.jpg"], stdout=subprocess.DEVNULL, check=True)
