import os
from pathlib import Path

import pytest

from tests.support import photo, save, tree


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("pad-square --fill 300 in out", "0 to 255"),
        ("resize --size 0 in out", "640x480"),
        ("resize --size 5 --shorter 5 in out", "--size and --shorter"),
        ("resize in out", "--min-size"),
        ("resize --size 5 --filter cubic in out", "bicubic"),
        ("resize --size 5 --quality 101 in out", "1 to 100"),
        ("resize --size 5 --jobs 0 in out", "--jobs"),
        ("resize --size 5 --shard 2/2 in out", "I/N"),
        ("resize --size 5 --device cuda:7 in out", "cannot use the GPU"),
        ("normalize --format jpeg in out", "npy or tiff"),
        ("run --step 'blur --radius 2' in out", "no such step"),
        ("run --step 'pad-square --format png' in out", "outside the quotes"),
        ("resize 256 in out", "'256' is no file; if it is a size, put its option before it"),
        ("run in out", "--preset"),
        ("pad-square missing out", "'missing' does not exist"),
        ("pad-square empty out", "found no image in 'empty'"),
        ("pad-square --include '*.gif' in out", "--include"),
        ("pad-square in in", "is an input"),
        ("pad-square --format png in ./in/", "is an input"),
        ("pad-square --overwrite in/a.jpg in/a.jpg", "is an input"),
        ("pad-square --overwrite in/a.jpg in/", "is an input"),
        ("pad-square --overwrite in/a.jpg link.jpg", "is an input"),
        ("pad-square --overwrite in linked", "is an input"),
        ("pad-square --overwrite in/a.jpg /dev/null --format png", "not a regular file"),
        ("pad-square --format png in out", "'a.bmp' and 'a.jpg' would both give 'out/a.png'"),
        ("pad-square in in/a.jpg", "not a folder"),
        ("pad-square in out.jpg", "must be a folder"),
        ("pad-square in", "holds many images"),
        ("pad-square --json in/a.jpg", "--json"),
        ("pad-square --copies 2 in/a.jpg", "--copies"),
        ("pad-square --save-attrs in/a.jpg", "--save-attrs"),
        ("pad-square --format png in/a.jpg b.jpg", "does not match"),
        ("pad-square in/a.jpg b.xyz", "--format"),
    ],
)
def test_refused_before_anything_is_written(imgbatch, line, said):
    save(photo(9, 5), "in/a.jpg")
    save(photo(9, 5), "in/a.bmp")
    for folder in ("empty", "linked"):
        os.mkdir(folder)
    os.symlink("in/a.jpg", "link.jpg")
    os.symlink("../in/a.bmp", "linked/a.jpg")
    before = tree(".", hidden=True)
    result = imgbatch(line, status=2)
    assert said in result.stderr
    assert result.stdout == b""
    assert tree(".", hidden=True) == before
    assert not Path("out").exists()
