"""Limits on the area, and sides that are multiples."""

import pytest

from imgbatch import Pipeline, SampleError, UsageError
from imgbatch.plan.geometry import Size
from imgbatch.steps.parsing import parse_step
from imgbatch.steps.planner import Planner
from tests.support import assert_same, noise


def plan_of(options, *size):
    return Planner([parse_step(f"resize {options}")]).plan(Size(*size)).plans[0]


@pytest.mark.parametrize(
    ("options", "size", "expected"),
    [
        ("--max-area 30000", (500, 375), (200, 150)),
        ("--max-area 200000", (500, 375), (500, 375)),
        ("--min-area 750000", (500, 375), (1000, 750)),
        ("--multiple 28", (42, 70), (56, 56)),
        ("--multiple 28", (3, 500), (28, 504)),
        ("--multiple 28", (500, 375, 9), (504, 364, 9)),
        ("--shorter 224 --multiple 32", (500, 375), (288, 224)),
        ("--max-size 1000 --multiple 64", (2000, 1500), (960, 768)),
        ("--min-size 400 --multiple 64", (500, 375), (512, 448)),
        ("--min-size 400 --max-size 500 --multiple 10", (1000, 100), (500, 50)),
    ],
)
def test_areas_and_multiples_follow_the_other_rules(options, size, expected):
    assert plan_of(options, *size).size.sides == expected


def test_a_strip_that_cannot_fit_the_area_is_counted():
    plan = plan_of("--max-area 3136 --multiple 28", 5, 2000)
    assert plan.size.pixels > 3136
    assert plan.notes == ("left over --max-area by rounding up",)


def test_an_area_is_one_resize_of_pillows():
    image = noise(500, 375)
    [result] = Pipeline("resize --max-area 30000 --multiple 28").apply([image])
    assert_same(result, image.resize((196, 140)))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("resize --min-area 9 --max-area 8", "over --max-area"),
        ("resize --max-area 700 --multiple 28", "no size fits --max-area"),
        ("resize --max-size 27 --multiple 28", "no size fits --max-size"),
        ("resize --min-size 9 --max-area 900", "together"),
        ("resize --max-size 9 --min-area 9", "together"),
        ("resize --multiple 9 --subpixel-scale", "--subpixel-scale"),
        ("crop --multiple 4 --size 8", "together"),
    ],
)
def test_limits_that_conflict_are_refused(step, message):
    with pytest.raises(UsageError, match=message):
        parse_step(step)


def test_max_pixels_points_to_max_area():
    with pytest.raises(SampleError, match="resize --max-area"):
        Pipeline("resize --multiple 2", max_pixels=99).apply([noise(10, 10)])


@pytest.mark.parametrize(
    ("anchor", "box"), [("center", (1, 0, 21, 8)), ("top-left", (0, 0, 20, 8))]
)
def test_crop_cuts_each_side_to_a_multiple(anchor, box):
    image = noise(23, 9)
    [result] = Pipeline(f"crop --multiple 4 --anchor {anchor}").apply([image])
    assert_same(result, image.crop(box))


def test_crop_fails_a_side_under_the_multiple():
    with pytest.raises(SampleError, match="23x3, with a side under --multiple"):
        Pipeline("crop --multiple 4").apply([noise(23, 3)])
