import re
from pathlib import Path

from tests.support import noise, photo, save, tree


def test_check_counts_the_good_and_lists_the_bad(imgbatch):
    save(photo(300, 200), "in/a.jpg")
    save(photo(300, 200), "in/b.jpg", orientation=6)
    save(noise(20, 20, "RGBA"), "in/c.png")
    whole = Path("in/a.jpg").read_bytes()
    Path("in/cut.jpg").write_bytes(whole[: len(whole) // 2] + b"\xff\xd9")
    before = tree(".", hidden=True)
    result = imgbatch("check in", status=1)
    report = re.sub(" +", " ", result.stdout.decode())
    for row in ("jpeg 2", "RGBA 1", "6 turn right 1", "128+ 2", "2:3 1", "3:2 1", "1:1 1"):
        assert f" {row} #" in report
    assert "4 images: 3 good, 1 bad" in report
    assert "cut.jpg: is a truncated JPEG" in result.stderr
    assert tree(".", hidden=True) == before


def test_check_for_scripts(imgbatch):
    save(noise(20, 10, "L"), "in/a.png")
    [record] = imgbatch("check --json in").records
    assert [record[f"input_{key}"] for key in ("format", "mode", "width")] == ["png", "grey", 20]
    assert imgbatch("check --json in/a.png").records == [record]
