"""Runs in which every image would fail, be spoilt or be left out are refused at once."""

from pathlib import Path

import pytest

from imgbatch import Pipeline, UsageError
from tests.layouts.making import ROW, put
from tests.scale.archives import make_tar
from tests.support import make_photos, tree


@pytest.mark.parametrize("options", ["--mean 0.5", "--std 0.5", "--divisor 1"])
def test_jitter_may_not_clamp_normalized_values(options):
    with pytest.raises(UsageError, match="put color-jitter first"):
        Pipeline([f"normalize {options}", "pad-square", "color-jitter --exposure 2"])
    assert Pipeline(["color-jitter --exposure 2", f"normalize {options}"]).steps
    assert Pipeline(["normalize", "color-jitter --exposure 2"]).steps  # all lie between 0 and 1


@pytest.mark.parametrize("source", ["in", "in.tar"])
def test_floats_need_a_format_unless_an_input_has_one(imgbatch, source):
    make_photos("in", 3)
    imgbatch("convert in in.tar")
    said = imgbatch(f"normalize {source} out", status=2).stderr
    assert said.count("JPEG cannot hold float32; add --format npy") == 1
    assert not Path("out").exists()
    imgbatch("normalize in/000.jpg one.npy")
    put({"deep.tif": None})
    imgbatch("normalize in out", status=1)
    assert list(tree("out")) == ["deep.tif"]


def test_tars_with_no_label_cannot_drop_the_unlabelled(imgbatch):
    image = make_photos("photos", 1)[0].read_bytes()
    plain = [m for n in range(12) for m in ((f"{n}.jpg", image), (f"{n}.json", b'{"url": ""}'))]
    make_tar("in/0.tar", plain)
    line, piped = "convert --drop unlabelled", Path("in/0.tar").read_bytes()
    assert "found no shapes or masks" in imgbatch(f"{line} in out", status=2).stderr
    assert "found no shapes or masks" in imgbatch(f"{line} - -", input=piped, status=2).stderr
    assert not Path("out").exists()
    make_tar("in/1.tar", [*plain, ("z.jpg", image), ("z.yolo.txt", ROW.encode())])
    assert "24 filtered" in imgbatch(f"{line} in out").stderr
    piped = Path("in/1.tar").read_bytes()
    assert "1 unchanged, 12 filtered" in imgbatch(f"{line} - -", input=piped).stderr
