"""Whole commands on the GPU, in processes of their own."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests import standin
from tests.cuda.jpegs import END_MARKER, jpeg, photo


def resize(source, target, *options, **environment):
    command = ["resize", "--shorter", "32", "--batch-size", "2", "--jobs", "2", *options]
    return subprocess.run(
        [sys.executable, "-m", "imgbatch", *command, source, target],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def messages(run):
    return [line for line in run.stderr.splitlines() if "compiling kernels" not in line]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    for number in range(24):
        (folder / f"{number}.jpg").write_bytes(jpeg(photo(40 + number, 70)))
    return folder


@pytest.mark.parametrize("nvjpeg", [False, True], ids=["exact", "nvjpeg"])
def test_an_error_in_mid_run_is_reported_once_and_the_run_resumes(
    counters, request, photos, tmp_path, nvjpeg
):
    options = ["--device", "cuda"]
    if nvjpeg:
        request.getfixturevalue("nvimagecodec")
        options += ["--codec", "nvjpeg"]
    failed = resize(photos, tmp_path / "gpu", *options, STANDIN_FAIL_AT_LAUNCH="14")
    [message] = messages(failed)
    assert (failed.returncode, "cuda:0 failed" in message) == (1, True)
    assert len(contents(tmp_path / "gpu")) < 24

    assert resize(photos, tmp_path / "gpu", *options).returncode == 0
    resize(photos, tmp_path / "cpu", "--device", "cpu")
    assert contents(tmp_path / "gpu") == contents(tmp_path / "cpu")


def test_nvjpeg_treats_every_kind_of_file_as_the_host_does(nvimagecodec, tmp_path):
    source, pixels, turned = tmp_path / "in", photo(), Image.Exif()
    turned[0x0112] = 6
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
    gpu = resize(source, tmp_path / "gpu", "--codec", "nvjpeg")
    cpu = resize(source, tmp_path / "cpu", "--device", "cpu")

    def without_summary(run):
        return sorted(line for line in messages(run) if "images/s" not in line)

    assert (gpu.returncode, without_summary(gpu)) == (1, without_summary(cpu))
    written = contents(tmp_path / "gpu").keys()
    assert written == {f"{name}.jpg" for name in files if "cut" not in name}
    for name in written:
        with (
            Image.open(tmp_path / "gpu" / name) as ours,
            Image.open(tmp_path / "cpu" / name) as host,
        ):
            assert (ours.mode, ours.size, ours.getexif()) == (host.mode, host.size, host.getexif())
            assert ours.info.get("icc_profile") == host.info.get("icc_profile")
            error = np.abs(np.asarray(ours).astype(int) - np.asarray(host)).mean()
            assert error <= (4 if standin.REAL_GPU else 0)
