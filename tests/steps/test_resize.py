"""Resize's pixels, against Pillow."""

import itertools
import platform
import random

import numpy as np
import pytest
from PIL import Image

from imgbatch import Pipeline, Resize, SampleError
from tests.steps.oracles import (
    FILTERS,
    MODES,
    assert_same_images,
    random_image,
    resized,
    transformed,
)
from tests.support import assert_same, noise

SOURCES = [(1, 1), (1, 7), (2, 2), (9, 1), (13, 40), (33, 17), (37, 11), (70, 65)]
# Pillow on Arm rounds these modes otherwise than Pillow on x86-64, whose pixels we give everywhere.
UNLIKE_HERE = ("I;16", "I", "F") if platform.machine().lower() in ("aarch64", "arm64") else ()


def images_of(sizes, modes=MODES):
    pairs = enumerate(itertools.product(sizes, modes))
    images = (random_image(*size, mode, seed) for seed, (size, mode) in pairs)
    return [image for image in images if image.mode not in UNLIKE_HERE]


def expected_of(image, size, filter, box=None):
    """A filter that is named is honoured, where Pillow would sample nearest."""
    if image.mode in ("P", "1") and filter != "nearest" and (box or size != image.size):
        image = image.convert("RGB" if image.mode == "P" else "L")
    return resized(image, size, filter, box)


@pytest.mark.parametrize("size", [(1, 1), (37, 5), (7, 40)], ids=str)
@pytest.mark.parametrize("filter", FILTERS)
def test_every_mode_matches_pillow(device, filter, size):
    images = images_of(SOURCES)
    ours = Pipeline([Resize(size=size, filter=filter)], device=device).apply(images)
    assert_same_images(ours, [expected_of(i, size, filter) for i in images])


@pytest.mark.parametrize("filter", FILTERS)
def test_thin_strips_match_pillow(device, filter):
    images = images_of([(1, 5000), (5000, 1)], ("L", "LA", "RGB", "RGBA", "I;16", "F"))
    ours = Pipeline([Resize(size=(3, 2), filter=filter)], device=device).apply(images)
    assert_same_images(ours, [resized(image, (3, 2), filter) for image in images])


@pytest.mark.parametrize("seed", range(6))
def test_random_sizes_and_regions_match_pillow(seed):
    draw = random.Random(seed)
    for _ in range(40):
        source = draw.randint(2, 150), draw.randint(2, 150)
        size, filter = (draw.randint(1, 150), draw.randint(1, 150)), draw.choice(FILTERS)
        pick = draw.choice([draw.uniform, draw.randint])
        near, far = zip(*((pick(0, s // 2 - 1), pick(s // 2, s)) for s in source), strict=True)
        box = draw.choice([None, (*near, *far)])
        images, step = images_of([source]), Resize(size=size, filter=filter, roi=box)
        expected = [expected_of(image, size, filter, box) for image in images]
        assert_same_images(Pipeline([step]).apply(images), expected, step)


def test_indexed_images_keep_their_indices_unless_a_filter_is_named(device):
    images = images_of(SOURCES, ("P", "1"))
    ours = Pipeline(["resize --size 7x30"], device=device).apply(images)
    assert_same_images(ours, [image.resize((7, 30)) for image in images])
    assert ours[0].getpalette() == images[0].getpalette()


@pytest.mark.parametrize("order", ["horizontal", "vertical"])
def test_pass_order_can_be_forced(device, order):
    images = images_of([(40, 70), (70, 12), (9, 9)], ("L", "RGB", "I;16", "F"))
    ours = Pipeline([Resize(size=(23, 19), pass_order=order)], device=device).apply(images)
    halfway = [i.resize((23, i.height) if order == "horizontal" else (i.width, 19)) for i in images]
    assert_same_images(ours, [image.resize((23, 19)) for image in halfway])


@pytest.mark.parametrize(
    ("box", "size"),
    [
        ((3, 4, 30, 25), (11, 31)),
        ((2.25, 0.1, 39.9, 17.7), (16, 9)),
        ((0, 5, 40, 20), (40, 7)),
        ((3, 4, 13, 24), (10, 20)),
    ],
    ids=str,
)
def test_regions_match_pillows_box(device, box, size):
    images = images_of([(40, 30)], MODES[:-2])
    step = Resize(size=size, roi=box, filter="lanczos")
    ours = Pipeline([step], device=device).apply(images)
    assert_same_images(ours, [resized(image, size, "lanczos", box) for image in images])


def test_a_reversed_region_flips(device):
    image = noise(40, 30)
    ours = transformed("resize --size 17x13 --roi 35.5,25,3,2", image, device=device)
    assert_same(ours, image.resize((17, 13), box=(3, 2, 35.5, 25)).rotate(180))


def test_a_relative_region_sets_the_size():
    image = noise(40, 32)
    ours = transformed("resize --roi 0.25,0.5,1,1 --roi-relative --height 8", image)
    assert_same(ours, image.resize((15, 8), box=(10, 16, 40, 32)))


@pytest.mark.parametrize("filter", ["nearest", "bicubic"])
def test_a_region_outside_the_image_repeats_the_edge(device, filter):
    pixels = np.asarray(random_image(20, 16, "F"))
    ours = transformed(
        f"resize --size 10 --roi -6,-4,24,26 --filter {filter}", pixels, device=device
    )
    wide = Image.fromarray(np.pad(pixels, 30, "edge"))
    expected = resized(wide, (10, 10), filter, (24, 26, 54, 56))
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-6 * pixels.max())


def test_subpixel_scale_keeps_the_step():
    image = noise(50, 36)
    ours = transformed("resize --scale 0.125 --subpixel-scale --roi 8,8,42,32", image)
    assert_same(ours, image.resize((4, 3), box=(9, 8, 41, 32)))


def test_16_bit_colour_matches_pillow_channel_by_channel(device):
    arrays = [
        np.random.default_rng(c).integers(0, 2**16, (21, 34, c), np.uint16) for c in (3, 4, 7)
    ]
    pipeline = Pipeline(["resize --size 45x9 --filter lanczos"], layout="HWC", device=device)
    for array, ours in zip(arrays, pipeline.apply(arrays), strict=True):
        planes = (Image.fromarray(plane) for plane in np.moveaxis(array, 2, 0))
        assert_same(ours, np.dstack([resized(plane, (45, 9), "lanczos") for plane in planes]))


def test_16_bit_alpha_is_premultiplied(device):
    array = np.random.default_rng(0).integers(0, 2**16, (21, 34, 4), np.uint16)
    ours = transformed("resize --size 15x9", array, color="rgba", device=device)
    wide = array.astype(np.int64)
    wide[..., :3] = np.floor(wide[..., :3] * wide[..., 3:] / 65535 + 0.5)
    planes = (Image.fromarray(plane) for plane in np.moveaxis(wide.astype(np.uint16), 2, 0))
    small = np.dstack([plane.resize((15, 9)) for plane in planes]).astype(np.int64)
    small[..., :3] = np.minimum(65535, 65535 * small[..., :3] // small[..., 3:])
    assert_same(ours, small.astype(np.uint16))


def test_each_axis_takes_its_own_filter():
    image = noise(40, 10)
    ours = transformed("resize --size 13x25 --min-filter box --mag-filter lanczos", image)
    assert_same(ours, resized(resized(image, (13, 10), "box"), (13, 25), "lanczos"))


def test_without_antialiasing_a_third_takes_the_middle_pixel(device):
    image = noise(33, 21)
    ours = transformed("resize --scale 1/3 --no-antialias", image, device=device)
    assert_same(ours, np.asarray(image)[1::3, 1::3])


@pytest.mark.parametrize(
    ("inputs", "outputs", "row", "first", "weights"),
    [
        (8, 8, 4, 3, [0.0180, 0.9820]),
        (8, 16, 8, 3, [0.1192, 0.8808]),
        (16, 8, 4, 7, [0.0596, 0.4404, 0.4404, 0.0596]),
        (16, 8, 0, 0, [0.5, 0.4404, 0.0596]),
        (18, 6, 3, 7, [0.0069, 0.0642, 0.2429, 0.3789, 0.2429, 0.0642]),
    ],
)
def test_gaussian_has_dalis_weights(device, inputs, outputs, row, first, weights):
    impulses = np.eye(inputs, dtype=np.float32)[None]
    step = Resize(size=(outputs, 1), filter="gaussian")
    expected = np.pad(weights, (first, inputs - first - len(weights)))
    ours = transformed(step, impulses, layout="HWC", device=device)
    np.testing.assert_allclose(ours[0, row], expected, atol=3e-4)


def test_limits_alone_leave_a_fitting_image_unblurred():
    image = noise(20, 30)
    assert_same(transformed("resize --min-size 8 --max-size 40 --filter gaussian", image), image)


@pytest.mark.parametrize("size", [(9, 7), (50, 41), (1, 1), (31, 2)], ids=str)
def test_align_corners_is_darknets_bilinear(device, size):
    images = [noise(31, 20), noise(1, 1), noise(2, 455)]
    results = Pipeline([Resize(size=size, align_corners=True)], device=device).apply(images)
    for image, ours in zip(images, results, strict=True):
        model = np.asarray(image, np.float64)
        for axis, length in ((1, size[0]), (0, size[1])):
            known = np.arange(model.shape[axis])
            at = np.linspace(known[-1], 0, length)[::-1]
            weights = np.maximum(0, 1 - abs(at[:, None] - known))
            model = np.moveaxis(np.tensordot(weights, model, (1, axis)), 0, axis)
        assert np.abs(np.asarray(ours) - model).max() <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scale 100000", "raise --max-pixels"),
        ("--scale 1000000", "over 16,777,216 a side"),
        ("--size 8 --roi 0,0,16000000,10", "at most 4096 pixels outside"),
        ("--size 8 --roi 0,0,200,200 --roi-relative", "fractions of the image"),
        ("--width 8 --roi 0,0,1e-30,10", "too thin"),
        ("--size 8 --roi 4000,0,4000.00001,10", "too thin"),
        ("--size 8x8x8", "not a volume"),
        ("--roi 0,0,0,4,4,4", "not a volume"),
    ],
)
def test_impossible_requests_fail_with_a_reason(options, message):
    with pytest.raises(SampleError, match=message):
        transformed(f"resize {options}", noise(40, 30))


@pytest.mark.parametrize(("mode", "width", "to"), [("RGB", 1365, 683), ("L", 2050, 2041)])
def test_rows_that_crowd_the_cache_match_pillow(mode, width, to):
    for image in (noise(width, 45, mode), noise(width, 45, "L").convert("F")):
        for box in ((0, 0, width, 45), (7, 0, 305, 45)):
            [result] = Pipeline(Resize(size=(to, 45), roi=box)).apply([image])
            assert_same(result, image.resize((to, 45), box=box))
