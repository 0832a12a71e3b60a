"""Pixels that are not square keep the page's shape."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support import assert_same, noise, save


def fax():
    """Four inches square, with a circle two inches across."""
    page = Image.new("1", (816, 392), 1)
    ImageDraw.Draw(page).ellipse((204, 98, 611, 293), 0)
    return page


@pytest.mark.parametrize(
    "command",
    [
        "resize --longer 400",
        "resize --min-size 100 --format png",
        "resize --shorter 300 --format jpeg --keep-metadata",
        "rotate --angle 30 --fill white --format webp",
        "pad-square --keep-metadata",
    ],
)
def test_a_circle_stays_round(imgbatch, command):
    save(fax(), "in/a.tif", compression="group3", dpi=(204, 98))
    save(fax().transpose(Image.Transpose.ROTATE_90), "in/b.tif", 6, dpi=(98, 204))
    for record in imgbatch(f"{command} --json in out").records:
        assert "pixels made square" in record["notes"]
        with Image.open(f"out/{record['output']}") as page:
            assert page.width == page.height
            assert page.getexif().get(282) == page.getexif().get(283)
            ink = np.asarray(page.convert("L")) < 128
        for axis in (0, 1):
            assert ink.any(axis).sum() == pytest.approx(page.width / 2, abs=4)


def test_it_takes_one_resize_which_labels_and_masks_follow(imgbatch, device):
    page, classes = noise(102, 49), noise(102, 49, "L")
    save(page, "in/a.tif", dpi=(204, 98))
    save(classes, "masks/a.png")
    Path("labels").mkdir()
    Path("labels/a.txt").write_text("0 0.25 0.5 0.5 0.25\n")
    moved = "--masks masks out_masks --yolo labels out_labels"
    imgbatch(f"resize --shorter 40 --filter lanczos --device {device} {moved} in out")
    assert_same("out/a.tif", page.resize((40, 40), Image.Resampling.LANCZOS))
    assert_same("out_masks/a.png", classes.resize((40, 40), Image.Resampling.NEAREST))
    assert list(map(float, Path("out_labels/a.txt").read_text().split())) == [
        0,
        0.25,
        0.5,
        0.5,
        0.25,
    ]


@pytest.mark.parametrize("dpi", [(300, 299), (72, 1)])
def test_a_resolution_that_is_nearly_square_or_absurd_changes_nothing(imgbatch, dpi):
    save(page := noise(300, 300), "in/a.tif", dpi=dpi)
    imgbatch("flip --vertical in out")
    assert_same("out/a.tif", page.transpose(Image.Transpose.FLIP_TOP_BOTTOM))
