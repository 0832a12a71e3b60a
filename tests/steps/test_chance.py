"""Random steps: what they draw, and that only the seed, name, copy and position decide it."""

import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from imgbatch import Pipeline
from imgbatch.plan.geometry import Size
from imgbatch.steps.planner import Planner
from tests.steps.oracles import assert_same_images, resized
from tests.support import assert_same, make_photos, noise, tree

CROP = "random-resized-crop --size 16"


def plans(steps, size, count):
    planner = Planner(Pipeline(steps).steps, 0)
    return [planner.plan(Size(*size), 1, f"{number}.jpg").plans[0] for number in range(count)]


def boxes(steps, size, count):
    return np.array([plan.source_box for plan in plans(steps, size, count)])


def test_a_random_crop_is_pillows_crop_then_resize_of_the_recorded_box(imgbatch, device):
    make_photos("in", 6, "png")
    records = imgbatch(f"{CROP} --copies 3 --device {device} -j 1 --json in out").records
    assert len(records) == 18
    for record in records:
        with Image.open(f"in/{record['input']}") as image:
            expected = resized(image.crop(record["box"]), (16, 16), "bilinear")
        assert_same(f"out/{record['output']}", expected)


def test_draws_ignore_jobs_batches_order_and_subset(imgbatch):
    names = [path.name for path in make_photos("in", 9, "png")]
    imgbatch(f"{CROP} --copies 2 -j 1 in all")
    imgbatch(f"{CROP} --copies 2 -j 2 --batch-size 2 in parallel")
    Path("some.txt").write_text("\n".join(names[::-2]))
    imgbatch(f"{CROP} --copies 2 --files-from some.txt in some")
    everything, some = tree("all"), tree("some")
    assert tree("parallel") == everything
    assert len(some) == 10
    assert some.items() <= everything.items()


def test_seeds_names_and_copies_each_draw_anew():
    images = [noise(64, 48)] * 3
    results = [r for seed in (0, 1) for r in Pipeline(CROP, seed=seed, copies=4).apply(images)]
    assert len({result.tobytes() for result in results}) == 24


def test_the_name_decides_and_not_the_place_in_the_batch(device):
    images, names = [noise(30 + n, 40 - n) for n in range(7)], list("abcdefg")
    steps = [CROP, "rotate --max-angle 30", "color-jitter --saturation 2 --shift 0.2"]
    backwards = Pipeline(steps, batch_size=3, device=device).apply(images[::-1], names[::-1])
    assert_same_images(backwards[::-1], Pipeline(steps).apply(images, names))


def test_areas_and_ratios_are_distributed_as_torchvisions():
    left, top, right, bottom = boxes(CROP, (640, 480), 4000).T
    areas, ratios = (right - left) * (bottom - top) / (640 * 480), (right - left) / (bottom - top)
    assert areas.mean() == pytest.approx(0.44, abs=0.015)
    assert areas.min() == pytest.approx(0.08, abs=0.003)
    assert (left.min(), top.min(), right.max(), bottom.max()) == (0, 0, 640, 480)
    assert ((left + right).mean(), (top + bottom).mean()) == pytest.approx((640, 480), rel=0.02)
    # Every ratio fits a small area, so there its logarithm is uniform.
    quartiles = np.quantile(np.log(ratios[areas < 0.5]), [0, 0.25, 0.5, 0.75, 1])
    assert quartiles == pytest.approx(np.linspace(-1, 1, 5) * math.log(4 / 3), abs=0.02)


@pytest.mark.parametrize(
    ("size", "box"), [((3000, 100), (1433, 0, 1566, 100)), ((100, 3000), (0, 1433, 100, 1566))]
)
def test_a_strip_falls_back_to_its_centre(size, box):
    assert (boxes(CROP, size, 50) == box).all()


def test_a_random_window_reaches_every_place():
    corners = {tuple(box[:2]) for box in boxes("crop --size 4x6 --random", (6, 5), 100)}
    assert corners == {(x, y) for x in (0, 1, 2) for y in (-1, 0)}


def test_jitter_moves_each_edge_on_its_own_and_both_ways():
    moves = boxes("jitter-crop --size 16 --jitter 0.2", (100, 50), 600) - (0, 0, 100, 50)
    assert moves.max(axis=0).tolist() == (-moves.min(axis=0)).tolist() == [19, 9, 19, 9]
    assert np.abs(np.corrcoef(moves.T) - np.eye(4)).max() < 0.15


def test_jitter_crop_repeats_the_edge_then_stretches(device):
    image, step = noise(40, 30), "jitter-crop --size 20x16"
    wide = Image.fromarray(np.pad(image, ((10, 10), (10, 10), (0, 0)), "edge"))
    expected = [wide.crop(tuple(box + 10)).resize((20, 16)) for box in boxes(step, image.size, 8)]
    ours = Pipeline(step, device=device).apply([image] * 8, [f"{n}.jpg" for n in range(8)])
    assert_same_images(ours, expected)


def test_two_flips_give_all_four_outcomes(device):
    pixels = np.asarray(noise(5, 4, "L"))
    steps = ["flip --horizontal --probability 0.5", "flip --vertical --probability 0.5"]
    results = Pipeline(steps, copies=40, device=device).apply([pixels])
    expected = {pixels[::y, ::x].tobytes() for x in (1, -1) for y in (1, -1)}
    assert {result.tobytes() for result in results} == expected


@pytest.mark.parametrize("probability", [0, 0.2, 1])
def test_a_flip_has_its_probability(probability):
    drawn = plans(f"flip --vertical --probability {probability}", (4, 4), 1000)
    assert np.mean([len(plan.operations) for plan in drawn]) == pytest.approx(probability, abs=0.04)


def test_a_random_angle_goes_either_way():
    drawn = plans("rotate --max-angle 15", (9, 9), 400)
    angles = [math.degrees(math.atan2(plan.matrix.b, plan.matrix.a)) for plan in drawn]
    assert np.quantile(angles, [0, 0.5, 1]) == pytest.approx([-15, 0, 15], abs=1.5)
