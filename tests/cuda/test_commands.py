"""Whole commands on the GPU, in processes of their own."""

import os

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests import standin
from tests.cuda.jpegs import END_MARKER, jpeg, photo
from tests.support import ORIENTATION_TAG, make_photos, tree

RESIZE = "resize --shorter 32 --batch-size 2 --jobs 2"


def messages(run):
    return [line for line in run.stderr.splitlines() if "compiling kernels" not in line]


@pytest.mark.parametrize("option", ["--device cuda", "--codec nvjpeg"])
def test_an_error_in_mid_run_is_reported_once_and_the_run_resumes(
    counters, imgbatch, request, option
):
    if "nvjpeg" in option:
        request.getfixturevalue("nvimagecodec")
    make_photos("in", 24)
    failing = os.environ | {"STANDIN_FAIL_AT_LAUNCH": "14"}
    [message] = messages(imgbatch(f"{RESIZE} {option} in gpu", status=1, env=failing))
    assert "cuda:0 failed" in message
    assert len(tree("gpu")) < 24

    imgbatch(f"{RESIZE} {option} in gpu")
    imgbatch(f"{RESIZE} --device cpu in cpu")
    assert tree("gpu") == tree("cpu")


def test_nvjpeg_treats_every_kind_of_file_as_the_host_does(nvimagecodec, imgbatch, tmp_path):
    source, pixels, turned = tmp_path / "in", photo(), Image.Exif()
    turned[ORIENTATION_TAG] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    files = {
        "turned": jpeg(pixels, exif=turned),
        "profile": jpeg(pixels, icc_profile=profile),
        "grey": jpeg(pixels, "L"),
        "cmyk": jpeg(pixels, "CMYK"),
        "progressive": jpeg(pixels, progressive=True),
        "unended": jpeg(pixels).removesuffix(END_MARKER),
        "cut": jpeg(pixels)[:1500],
        "cut-and-ended": jpeg(pixels)[:1500] + END_MARKER,
    }
    source.mkdir()
    for name, data in files.items():
        (source / f"{name}.jpg").write_bytes(data)
    gpu = imgbatch(f"{RESIZE} --codec nvjpeg in gpu", status=1)
    cpu = imgbatch(f"{RESIZE} --device cpu in cpu", status=1)

    def without_summary(run):
        return sorted(line for line in messages(run) if "images/s" not in line)

    assert without_summary(gpu) == without_summary(cpu)
    written = tree("gpu").keys()
    assert written == {f"{name}.jpg" for name in files if "cut" not in name}
    for name in written:
        with (
            Image.open(f"gpu/{name}") as ours,
            Image.open(f"cpu/{name}") as host,
        ):
            assert (ours.mode, ours.size, ours.getexif()) == (host.mode, host.size, host.getexif())
            assert ours.info.get("icc_profile") == host.info.get("icc_profile")
            error = np.abs(np.asarray(ours).astype(int) - np.asarray(host)).mean()
            assert error <= (4 if standin.REAL_GPU else 0)
