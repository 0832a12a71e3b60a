"""Padding and cropping: where the odd pixel goes, and what a fill becomes in each mode."""

import numpy as np
import pytest
from PIL import Image

from imgbatch import Crop, Pad, PadSquare, Pipeline, SampleError
from tests.steps.oracles import (
    MODES,
    assert_same_images,
    padded,
    random_image,
    squared,
    transformed,
)
from tests.support import assert_same, noise, save


def test_pad_square_puts_the_odd_pixel_right_and_below(device):
    images = [noise(*size) for size in ((8, 3), (3, 8), (5, 5), (1, 1), (1, 70), (40, 6))]
    ours = Pipeline([PadSquare(fill="#0a141e")], device=device).apply(images)
    assert_same_images(ours, [squared(image, (10, 20, 30)) for image in images])


@pytest.mark.parametrize(
    ("anchor", "corner"),
    [("center", (2, 1)), ("top-left", (0, 0)), ("right", (5, 1)), ("bottom", (2, 3))],
)
def test_anchors_place_pads_and_crops(anchor, corner):
    small, large, (x, y) = noise(4, 6), noise(9, 9), corner
    assert_same(transformed(Pad(size=9, anchor=anchor), small), padded(small, (9, 9), corner, 0))
    ours = transformed(Crop(size=(4, 6), anchor=anchor), large)
    assert_same(ours, large.crop((x, y, x + 4, y + 6)))


def test_round_even_is_torchvisions_centre():
    image = noise(11, 9)
    assert_same(transformed("crop --size 4 --round-even", image), image.crop((4, 2, 8, 6)))


def test_pad_never_cuts():
    image = noise(20, 5)
    assert_same(transformed("pad --size 8", image), padded(image, (20, 8), (0, 1), 0))
    assert_same(transformed("pad --multiple 10", image), padded(image, (20, 10), (0, 2), 0))


@pytest.mark.parametrize(
    "box",
    [(2, 3, 3, 4), (-4, -1, 30, 9), (16_000_000, -16_000_000, 16_000_003, -15_999_998)],
    ids=str,
)
def test_a_box_matches_pillows_crop(device, box):
    images = [random_image(13, 11, mode) for mode in MODES]
    ours = Pipeline([Crop(box=box)], device=device).apply(images)
    assert_same_images(ours, [image.crop(box) for image in images])


def test_edge_repeats_the_outermost_pixels(device):
    pixels = np.asarray(noise(9, 6))
    steps = ["crop --box 1,1,8,5", "pad --size 12x9 --fill edge"]
    expected = np.pad(pixels[1:5, 1:8], ((2, 3), (2, 3), (0, 0)), "edge")
    assert_same(transformed(steps, pixels, device=device), expected)
    far = transformed("crop --box 9000,-9000,9002,-8998 --fill edge", pixels, device=device)
    assert_same(far, np.tile(pixels[0, -1], (2, 2, 1)))


@pytest.mark.parametrize(
    ("mode", "fill", "becomes", "pixel"),
    [
        ("L", "7,7,7", "L", 7),
        ("L", "red", "RGB", (255, 0, 0)),
        ("L", "7,7,7,9", "LA", (7, 9)),
        ("L", "7,7,7,255", "L", 7),
        ("LA", "1,2,3", "RGBA", (1, 2, 3, 255)),
        ("RGB", "1,2,3,4", "RGBA", (1, 2, 3, 4)),
        ("RGBA", "9", "RGBA", (9, 9, 9, 255)),
        ("RGBA", "zero", "RGBA", (0, 0, 0, 0)),
        ("I;16", "2", "I;16", 514),
        ("F", "2", "F", 2.0),
        ("1", "white", "1", 255),
        ("1", "128", "L", 128),
        ("1", "red", "RGB", (255, 0, 0)),
    ],
)
def test_a_fill_that_the_mode_cannot_hold_promotes_it(mode, fill, becomes, pixel):
    image = random_image(6, 2, mode)
    assert_same_images(
        [transformed(PadSquare(fill=fill), image)], [squared(image.convert(becomes), pixel)]
    )


def test_a_fill_that_never_shows_promotes_nothing():
    assert transformed("pad-square --fill 1,2,3,4", noise(5, 5, "L")).mode == "L"


def test_a_palette_gains_the_fill_until_it_is_full():
    image = random_image(6, 2, "P")
    ours = transformed("pad-square --fill red", image)
    assert_same(ours, squared(image, 40))
    assert ours.getpalette() == [*image.getpalette(), 255, 0, 0]
    image.putpalette(bytes(range(256)) * 3)
    assert_same(transformed("pad-square --fill red", image), squared(image.convert("RGB"), "red"))


def test_color_has_the_last_word():
    ours = transformed("pad-square --fill red", noise(6, 2, "L"), color="gray")
    assert_same(ours, squared(noise(6, 2, "L"), 76))


def test_an_arrays_fill_has_one_value_or_one_a_channel():
    array = np.ones((2, 4, 5), np.uint16)
    ours = transformed("pad-square --fill 0,1,2,3,255", array, layout="HWC")
    assert ours[0, 0].tolist() == [0, 257, 514, 771, 65535]
    with pytest.raises(SampleError, match="5 channel"):
        transformed("pad-square --fill red", array, layout="HWC")


@pytest.mark.parametrize(
    ("options", "name", "mode"),
    [
        ("", "a.png", "RGB"),
        ("--images-only", "a.png", "P"),
        ("--images-only --format tiff", "a.tiff", "P"),
        ("--images-only --filter bicubic", "a.png", "RGB"),
        ("--images-only --color rgb", "a.png", "RGB"),
    ],
)
def test_a_palette_photo_is_filtered_unless_nothing_is_guessed(imgbatch, options, name, mode):
    save(image := random_image(20, 14, "P"), "in/a.png")
    [record] = imgbatch(f"resize --size 9 {options} --json in out").records
    assert_same(f"out/{name}", image.convert(mode).resize((9, 9)))
    assert any("nearest" in note for note in record["notes"]) == (mode == "P")


def test_depth_is_reduced_last_and_widened_first():
    deep, shallow = random_image(20, 14, "I;16"), noise(20, 14, "L")
    reduced = np.floor(np.asarray(deep.resize((9, 9))) / 257 + 0.5).astype(np.uint8)
    assert_same(transformed("resize --size 9", deep, dtype="uint8"), reduced)
    widened = Image.fromarray(np.asarray(shallow) * np.uint16(257))
    assert_same(transformed("resize --size 9", shallow, dtype="uint16"), widened.resize((9, 9)))
    ours = transformed(["resize --size 40x30", "pad-square --fill 9"], shallow, dtype="float32")
    assert_same(ours, squared(shallow.convert("F").resize((40, 30)), 9))
