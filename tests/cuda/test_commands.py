"""Whole commands on the GPU, in processes of their own."""

import os
from pathlib import Path

import pytest
from PIL import Image, ImageCms

from imgbatch.backends.cuda.devices import WORKER_BYTES
from tests.cuda.jpegs import END_MARKER, jpeg, photo
from tests.support import ORIENTATION_TAG, make_photos, tree

RESIZE = "resize --shorter 32 --batch-size 2 --jobs 2"


def messages(run):
    return [line for line in run.stderr.splitlines() if "compiling kernels" not in line]


def test_an_error_in_mid_run_is_reported_once_and_the_run_resumes(counters, imgbatch):
    make_photos("in", 24)
    failing = os.environ | {"STANDIN_FAIL_AT_LAUNCH": "30"}
    [message] = messages(imgbatch(f"{RESIZE} --device cuda in gpu", status=1, env=failing))
    assert "cuda:0 failed" in message
    assert len(tree("gpu")) < 24

    imgbatch(f"{RESIZE} --device cuda in gpu")
    imgbatch(f"{RESIZE} --device cpu in cpu")
    assert tree("gpu") == tree("cpu")


def test_a_gpu_that_goes_wrong_after_its_probe_stops_the_run(counters, imgbatch):
    make_photos("in", 8)
    faulty = os.environ | {"STANDIN_FLIP_FROM": "2"}
    [message] = messages(imgbatch(f"{RESIZE} --device cuda in gpu", status=1, env=faulty))
    assert "other pixels than the CPU" in message
    assert tree("gpu") == {}


@pytest.mark.parametrize(
    ("command", "decoded"),
    [
        ("resize --shorter 32", 3),
        ("resize --min-size 32", 3),  # which copies them
        ("resize --shorter 32 --color rgb --format png", 2),
        ("random-resized-crop --size 20 --copies 3", 3),
        ("letterbox --size 50 --fill 200,0,0 --keep-metadata", 2),
    ],
)
def test_every_kind_of_file_is_treated_as_on_the_cpu(cuda, imgbatch, command, decoded):
    pixels, turned = photo(), Image.Exif()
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
    Path("in").mkdir()
    for name, data in files.items():
        Path(f"in/{name}.jpg").write_bytes(data)
    gpu, cpu = (
        imgbatch(f"{command} --jobs 1 --json --device {device} in {device}", status=1)
        for device in ("cuda", "cpu")
    )
    assert gpu.records == cpu.records
    failed = {record["input"] for record in gpu.records if record["status"] == "failed"}
    assert failed == {"cut.jpg", "cut-and-ended.jpg"}
    assert tree("cuda") == tree("cpu")
    assert f"; {decoded} decoded on the GPU" in gpu.stderr
    assert "GPU" not in cpu.stderr


@pytest.mark.parametrize("limit", ["STANDIN_EXCLUSIVE", "STANDIN_DEVICE_BYTES"])
def test_workers_that_the_gpu_cannot_serve_use_the_cpu(counters, imgbatch, tmp_path, limit):
    make_photos("in", 60)
    value = tmp_path / "lock" if limit == "STANDIN_EXCLUSIVE" else WORKER_BYTES
    run = imgbatch(f"{RESIZE} --device cuda in gpu", env=os.environ | {limit: str(value)})
    assert "on cpu, cuda:0" in run.stderr
    imgbatch(f"{RESIZE} --device cpu in cpu")
    assert tree("gpu") == tree("cpu")
