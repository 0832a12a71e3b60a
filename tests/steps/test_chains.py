"""A chain defers crops and turns and slices taps, and must still equal its steps one by one."""

import random

import pytest
from PIL import Image, ImageOps

from imgbatch import Crop, Flip, Pad, PadSquare, Pipeline, Resize, Rotate
from imgbatch.plan.geometry import Size
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer
from imgbatch.steps.planner import Planner
from tests.steps.oracles import (
    FILTERS,
    MODES,
    assert_same_images,
    padded,
    random_image,
    resized,
    squared,
)
from tests.support import ORIENTATION_TAG, assert_same, noise, photo, save

SIZE = (23, 17)


def random_step(draw, size):
    """A step for an image of `size`, and the same in Pillow's calls."""
    width, height = size
    match draw.choice(["resize", "resize", "crop", "crop", "box", "pad", "flip", "turn"]):
        case "resize":
            to = tuple(draw.choice([side, *draw.choices(range(1, 40), k=3)]) for side in size)
            filter = draw.choice(FILTERS)
            return Resize(size=to, filter=filter), lambda image: resized(image, to, filter)
        case "crop":
            left, top = draw.randrange(width), draw.randrange(height)
            box = (left, top, draw.randint(left + 1, width), draw.randint(top + 1, height))
            return Crop(box=box), lambda image: image.crop(box)
        case "box":
            left, top = draw.randint(-9, width + 2), draw.randint(-9, height + 2)
            box = (left, top, left + draw.randint(1, 30), top + draw.randint(1, 30))
            return Crop(box=box), lambda image: image.crop(box)
        case "pad":
            to, step = (width + 5, height + 2), Pad(size=(width + 5, height + 2), fill="zero")
            return step, lambda image: padded(image, to, (2, 1), 0)
        case "flip":
            side, flip = draw.choice([("horizontal", ImageOps.mirror), ("vertical", ImageOps.flip)])
            return Flip(**{side: True}), flip
    angle = draw.choice([90, 180, 270])
    return Rotate(angle=angle, expand=True), lambda image: image.rotate(angle, expand=True)


def stored_as(orientation, mode, seed):
    image = random_image(*(SIZE[::-1] if orientation > 4 else SIZE), mode, seed)
    image.getexif()[ORIENTATION_TAG] = orientation
    return image


@pytest.mark.parametrize("seed", range(5))
def test_random_chains_match_pillow_in_every_orientation(device, seed):
    draw = random.Random(seed)
    images = [stored_as(o, mode, o) for o in range(1, 9) for mode in ("RGB", "LA", "I;16", "F")]
    for _ in range(40 if device == "cpu" else 2):
        steps, expected = [], [ImageOps.exif_transpose(image) for image in images]
        for _ in range(draw.randint(1, 6)):
            step, in_pillow = random_step(draw, expected[0].size)
            steps.append(step)
            expected = list(map(in_pillow, expected))
        assert_same_images(Pipeline(steps, device=device).apply(images), expected, steps)


def test_orientation_can_be_ignored():
    image = stored_as(6, "RGB", 0)
    assert_same(Pipeline(auto_orient=False).apply([image])[0], image)


ONE_BY_ONE = [
    "resize --size 19x26",
    "resize --shorter 14 --filter lanczos",
    "resize --size 21 --filter gaussian",
    "resize --size 12x20 --roi 30,-2.5,1,15",
    "resize --size 25x11 --align-corners",
    "crop --size 11x9",
    "crop --size 30x12",
    "pad-square --fill 200,30,90",
    "pad-square --fill 77",
    "pad --multiple 7 --fill 10,20,30,40",
    "pad --multiple 8 --fill edge",
    "letterbox --size 24",
    "flip --horizontal",
    "rotate --angle 90",
    "rotate --angle 20",
]


@pytest.mark.parametrize("seed", range(5))
def test_a_chain_equals_its_steps_one_by_one(device, seed):
    draw = random.Random(seed)
    images = [random_image(*SIZE, mode, seed) for mode in ("L", "LA", "RGB", "RGBA", "P", "1")]
    alone = {step: Pipeline(step, jobs=1) for step in ONE_BY_ONE}
    for _ in range(120 if device == "cpu" else 2):
        steps, expected = draw.choices(ONE_BY_ONE, k=draw.randint(2, 5)), images
        for step in steps:
            expected = alone[step].apply(expected)
        ours = Pipeline(steps, device=device).apply(images)
        assert_same_images(ours, expected, steps)
        assert [image.getpalette() for image in ours] == [image.getpalette() for image in expected]


def test_run_equals_commands_through_lossless_files(imgbatch):
    for mode in MODES:
        save(random_image(*SIZE, mode), f"in/{mode}.tiff")
    imgbatch("pad-square --fill 9 in padded")
    imgbatch("resize --size 31 padded apart")
    imgbatch("run --step 'pad-square --fill 9' --step 'resize --size 31' in chained")
    for mode in MODES:
        assert_same(f"chained/{mode}.tiff", f"apart/{mode}.tiff")


def test_pad_to_square_then_bilinear_matches_pillow(device):
    images = [photo(64, 30), noise(20, 53), noise(41, 41)]
    steps = [PadSquare(fill=(122, 116, 104)), Resize(size=36, filter="bilinear")]
    expected = [resized(squared(image, (122, 116, 104)), (36, 36), "bilinear") for image in images]
    assert_same_images(Pipeline(steps, device=device).apply(images), expected)


def test_a_crop_after_a_resize_costs_no_pass_and_no_pixel():
    plan = Planner([Resize(size=(300, 256)), Crop(size=224)], 0).plan(Size(600, 512)).plans[0]
    program = lower(plan.operations, Buffer(1, 512, 600, 3, "uint8"), Content(Mode("rgb", 3), 255))
    across, down = (each.result for each in program.passes)
    assert (across.width, down.width, down.height) == (224, 224, 224)
    assert across.height < 460


def test_the_matrix_follows_the_pixels():
    draw = random.Random(0)
    image = Image.new("F", (60, 40))
    image.paste(1, (28, 17, 33, 22))
    steps = ["rotate --angle 33 --expand", "flip --vertical", "letterbox --size 150x120 --fill 0"]
    steps += ["resize --scale 1.5 --roi 120.5,3,10,100", "rotate --angle 270", "crop --size 301"]
    for _ in range(10):
        pipeline = Pipeline(draw.sample(steps, 2), color="gray")
        [weights] = pipeline.to_arrays([image])
        rows, columns = (range(side) for side in weights.shape)
        centre = (weights.sum(0) @ columns, weights.sum(1) @ rows) / weights.sum() + 0.5
        matrix = Planner(pipeline.steps, 0).plan(Size(60, 40)).plans[0].matrix
        assert centre == pytest.approx(matrix.apply(30.5, 19.5), abs=0.05)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("order", ["horizontal", "vertical"])
def test_padding_between_the_passes_changes_no_pixel(device, filter, order):
    images = [noise(64, 30), noise(20, 53), noise(47, 9, "L"), noise(5, 40, "L")]
    for fill in ("255", "250,3,77", "edge"):
        steps = [PadSquare(fill=fill), Resize(size=(36, 71), filter=filter, pass_order=order)]
        expected = Pipeline(steps[1]).apply(Pipeline(steps[0]).apply(images))
        assert_same_images(Pipeline(steps, device=device).apply(images), expected, steps)


def test_the_first_pass_resamples_no_fill():
    plan = Planner([PadSquare(), Resize(size=336)], 0).plan(Size(500, 300)).plans[0]
    program = lower(plan.operations, Buffer(1, 300, 500, 3, "uint8"), Content(Mode("rgb", 3), 255))
    sizes = [(each.result.width, each.result.height) for each in program.passes]
    assert sizes == [(336, 300), (336, 500), (336, 336)]
