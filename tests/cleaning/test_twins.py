"""Which pictures are one, and which of them is kept."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from imgbatch.cleaning.catalogue import SIGNATURE, Catalogue
from imgbatch.cleaning.grouping import find_twins
from imgbatch.cleaning.inspection import SKETCH_LENGTH, SKETCH_UNIT
from scripts.benchmark.planted_copies import KINDS
from tests.cleaning.making import as_jpeg
from tests.support import noise, photo, run_here, save

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
}


def twins(rule="near-duplicates", **pictures):
    """Of whatever is in IN, with these added as PNGs."""
    for name, picture in pictures.items():
        save(picture, f"in/{name}.png")
    records = run_here("convert", drop=rule, dry_run=True)
    assert [record.error for record in records if record.error] == []
    return {record.input: record.twin for record in records if record.twin}


def scene(seed=0):
    """With a photograph's calm colours."""
    return Image.blend(photo(320, 240, seed).convert("L").convert("RGB"), photo(320, 240, 99), 0.3)


def page(total="1,280.00", ticked=False):
    image = Image.new("RGB", (640, 480), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    for line in range(14):
        draw.text((30, 20 + 26 * line), f"Item {line}, as ordered on the day", "black", font)
    draw.text((480, 400), f"Total {total}", "black", font)
    draw.rectangle((30, 420, 42, 432), outline="black")
    if ticked:
        draw.line([(32, 426), (35, 430), (40, 422)], "black", 2)
    return image


def product(colour):
    image = Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(image).ellipse((150, 120, 250, 280), "grey")
    ImageDraw.Draw(image).rectangle((190, 190, 206, 206), colour)
    return image


def test_the_same_pixels_are_duplicates_however_they_are_stored():
    picture = noise(40, 30, "L")
    for name, mode in {"a.png": "L", "b.bmp": "RGB", "c.tiff": "RGBA", "d.gif": "P"}.items():
        save(picture.convert(mode), f"in/{name}")
    for orientation, turn in TURNS.items():
        save(picture.transpose(turn), f"in/turned{orientation}.png", orientation)
    assert list(twins("duplicates").values()) == ["a.png"] * 7


def test_one_level_of_one_pixel_is_no_duplicate():
    other = scene()
    other.putpixel((7, 9), tuple(level ^ 1 for level in other.getpixel((7, 9))))
    assert twins("duplicates", a=scene(), b=other) == {}


def test_the_same_bytes_in_another_shape_are_no_duplicate():
    picture = noise(40, 30)
    assert (
        twins("duplicates", a=picture, b=Image.frombytes("RGB", (30, 40), picture.tobytes())) == {}
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "draw", [scene, page, lambda: product("red")], ids=["photo", "page", "product"]
)
def test_a_planted_copy_is_found(kind, draw):
    suffix, save_copy = KINDS[kind]
    save(scene(1), "in/other.png")
    save_copy(draw(), f"in/b{suffix}")
    [pair] = twins(a=draw()).items()
    assert sorted(pair) == ["a.png", f"b{suffix}"]


def priced(digit):
    draw = ImageDraw.Draw(image := scene())
    draw.rectangle((100, 100, 140, 122), "white")
    draw.text((115, 103), digit, "black", ImageFont.load_default(12))
    return image


def patched(image):
    image.paste("black", (100, 100, 106, 106))
    return image


DIFFERENT = {
    "one digit": (page(), page("1,230.00")),
    "a comma": (page(), page("1.280.00")),
    "a digit on a photo": (priced("8"), priced("3")),
    "a tick": (page(), page(ticked=True)),
    "a logo's colour": (product("red"), product("green")),
    "a small object": (scene(), patched(scene())),
    "a crop": (scene(), scene().crop((6, 0, 320, 240))),
    "a mirror": (scene(), scene().transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
    "brighter": (scene(), scene().point(lambda level: level + 8)),
    "grey": (scene(), scene().convert("L")),
}


@pytest.mark.parametrize("difference", DIFFERENT)
@pytest.mark.parametrize("scale", [1, 0.75, 0.5])
@pytest.mark.parametrize("quality", [None, 75])
def test_a_picture_that_differs_is_kept(difference, scale, quality):
    one, other = DIFFERENT[difference]
    other = other.resize((round(other.width * scale), round(other.height * scale)))
    save(other, "in/b.jpg" if quality else "in/b.png", quality=quality)
    assert twins(a=one) == {}


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_data_that_differs_by_one_level_is_kept(dtype):
    values = np.asarray(photo(120, 90).convert("L")).astype(dtype) // 8
    other = values.copy()
    other[40, 50] += 1
    assert twins(a=Image.fromarray(values), b=Image.fromarray(other)) == {}


def test_most_pixels_win_and_then_the_first_name():
    save(scene().resize((240, 180)), "in/a.jpg", quality=95)
    save(scene(), "in/c.png")
    save(scene(), "in/b.jpg", quality=90)
    assert twins() == {"a.jpg": "b.jpg", "c.png": "b.jpg"}


def test_a_group_does_not_chain_through_a_middle_picture():
    """Each is a little brighter than the one before."""
    names = [f"{step:02}.jpg" for step in range(12)]
    for step, name in enumerate(names):
        save(scene().point([level + step for level in range(256)] * 3), f"in/{name}", quality=95)
    found = twins()
    assert found
    assert not found.keys() & found.values()
    assert max(names.index(copy) - names.index(twin) for copy, twin in found.items()) <= 4


def test_a_crowd_of_copies_is_one_group():
    for quality in range(60, 100):
        save(as_jpeg(scene().resize((240, 180)), quality), f"in/copy{quality}.jpg", quality=95)
    assert list(twins(original=scene()).values()) == ["original.png"] * 40


class SameLabel:
    """A judge that knows which picture each is a copy of."""

    def __init__(self, labels):
        self.labels = labels

    def expect(self, numbers):
        pass

    def answers(self, questions):
        for number, kept in questions:
            yield next((each for each in kept if self.labels[each] == self.labels[number]), None)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_what_comparing_all_pairs_does_in_any_order(seed):
    random = np.random.default_rng(0)
    labels = random.integers(0, 400, count := 1000)
    centres = random.normal(0, 10, (400, SKETCH_LENGTH))
    signatures = np.zeros(count, SIGNATURE)
    signatures["sketch"] = (
        centres[labels] + random.normal(0, 0.1, (count, SKETCH_LENGTH))
    ) * SKETCH_UNIT
    signatures["pixels"], signatures["has_sketch"] = random.integers(1, 4, count), True
    signatures["digest"] = names = [f"{number:04}" for number in range(count)]
    best_first = sorted(range(count), key=lambda n: (labels[n], -signatures["pixels"][n], n))
    groups = (list(group) for _, group in itertools.groupby(best_first, labels.__getitem__))
    expected = {copy: best for best, *copies in groups for copy in copies}
    order, catalogue = np.random.default_rng(seed).permutation(count), Catalogue()
    catalogue.add([names[number] for number in order], None, signatures[order].tobytes())
    found = find_twins(catalogue, SameLabel(labels[order]))
    assert {order[copy]: order[twin] for copy, twin in found.items()} == expected
