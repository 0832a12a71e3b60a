"""The size rules, which need no pixels."""

import csv
import itertools
from pathlib import Path

import pytest

from imgbatch import Letterbox, Resize
from imgbatch.plan.geometry import Size
from imgbatch.steps.parsing import parse_step
from imgbatch.steps.planner import Planner


def plan_of(step, *size):
    return Planner([step], 0).plan(Size(*size)).plans[0]


def test_every_size_that_dali_gave():
    with Path(__file__).with_name("dali_sizes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 484
    for row in rows:
        given = {name: value or None for name, value in row.items()}
        rule = {name: given[name] for name in ("mode", "shorter", "longer", "max_size")}
        step = Resize(width=given["size_w"], height=given["size_h"], **rule)
        size = plan_of(step, int(row["in_w"]), int(row["in_h"])).size
        assert size == Size(int(row["out_w"]), int(row["out_h"])), row


@pytest.mark.parametrize(
    ("options", "source", "expected"),
    [
        ("--min-size 512", (300, 200), (768, 512)),
        ("--min-size 512", (640, 480), (683, 512)),
        ("--min-size 512", (513, 700), (513, 700)),
        ("--min-size 512", (1, 1), (512, 512)),
        ("--min-size 600x100", (300, 200), (600, 400)),
        ("--min-size 512 --max-size 2048", (3000, 1000), (2048, 683)),
        ("--min-size 512 --max-size 2048", (4000, 500), (2048, 256)),
        ("--max-size 100", (300, 200), (100, 67)),
        ("--max-size 400", (300, 200), (300, 200)),
        ("--max-size 100", (1, 5000), (1, 100)),
        ("--height 800 --max-size 1400", (1200, 600), (1400, 700)),
        ("--size 500x50 --max-size 100", (300, 200), (100, 50)),
        ("--width 50 --mode stretch", (300, 200), (50, 200)),
        ("--scale 0.1 --min-size 64", (300, 200), (96, 64)),
        ("--scale 1/3", (300, 200), (100, 67)),
        ("--scale 0.000001", (300, 200), (1, 1)),
        ("--scale 0.29 --rounding floor", (100, 200), (29, 58)),
        ("--longer 227", (28, 14), (227, 113)),
        ("--shorter 224", (500, 375), (299, 224)),
        ("--shorter 224 --rounding floor", (500, 375), (298, 224)),
        ("--roi 10,20,110.4,70.5", (300, 200), (100, 51)),
        ("--shorter 10", (40, 30, 20), (20, 15, 10)),
        ("--size 20x120", (40, 30, 20), (20, 120, 28)),
        ("--size 20x120 --mode stretch", (40, 30, 20), (20, 120, 20)),
    ],
)
def test_size_rules(options, source, expected):
    assert plan_of(parse_step(f"resize {options}"), *source).size == Size(*expected)


def test_floor_rounding_is_torchvisions():
    step = Resize(shorter=224, max_size=300, rounding="floor")
    for short, more in itertools.product(range(50, 900, 37), range(0, 700, 23)):
        width, height = 224, 224 * (short + more) // short
        if height > 300:
            width, height = 300 * width // height, 300
        assert plan_of(step, short, short + more).size == Size(width, height)


def test_a_limit_that_undercuts_the_minimum_is_noted():
    step = Resize(min_size=512, max_size=2048)
    assert plan_of(step, 4000, 500).notes == ("left under --min-size by --max-size",)
    assert plan_of(step, 300, 200).notes == ()


@pytest.mark.parametrize("step", ["resize --roi 50,0,60,10", "crop --box 0,-20,10,0"])
def test_a_window_that_misses_the_image_is_noted(step):
    [note] = plan_of(parse_step(step), 50, 50).notes
    assert "lies outside the image" in note
    assert not plan_of(parse_step(step.replace("50", "49").replace("10,0", "10,1")), 50, 50).notes


@pytest.mark.parametrize(
    ("options", "source", "size", "corner"),
    [
        ({}, (810, 1080), (640, 640), (80, 0)),
        ({}, (1280, 721), (640, 640), (0, 140)),  # 360.5 rounds to even
        ({}, (500, 333), (640, 640), (0, 107)),
        ({}, (1, 5000), (640, 640), (319, 0)),
        ({"multiple": 32}, (1280, 720), (640, 384), (0, 12)),
        ({"upscale": False}, (101, 50), (640, 640), (269, 295)),
    ],
)
def test_letterbox_has_ultralytics_geometry(options, source, size, corner):
    plan = plan_of(Letterbox(size=640, **options), *source)
    assert (plan.size, plan.matrix.apply(0, 0)) == (Size(*size), corner)
