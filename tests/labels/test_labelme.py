import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from imgbatch.errors import SampleError
from imgbatch.labels.labelme import is_labelme, move_labelme
from tests.labels import datasets as data
from tests.labels.datasets import output_of, overlap, painted

SIZE = 200, 160
LEFT_HALF, MIRROR = "crop --box 0,0,100,160", "flip --horizontal"


def document(*shapes, **fields):
    sides = {"imageWidth": SIZE[0], "imageHeight": SIZE[1]}
    whole = {"shapes": list(shapes), "imagePath": "a.jpg", "imageData": None} | sides | fields
    return json.dumps(whole, indent=2, ensure_ascii=False).encode()


def shape(kind, *points, **fields):
    return {"label": "犬", "points": [list(p) for p in points], "shape_type": kind} | fields


def moved(steps, *shapes, **options):
    return json.loads(move_labelme(document(*shapes), output_of(steps, SIZE, **options)))["shapes"]


def mask_shape():
    patch = Image.fromarray(np.tri(80, 90, dtype=np.uint8))
    patch.save(encoded := io.BytesIO(), "PNG")
    return shape("mask", (60, 40), (149, 119), mask=base64.b64encode(encoded.getvalue()).decode())


def drawn(each, size):
    points = np.array(each["points"])
    if each["shape_type"] == "polygon":
        return painted(size, points)
    if each["shape_type"] == "rectangle":
        (left, top), (right, bottom) = points.min(0), points.max(0)
        return painted(size, [left, top, right, top, right, bottom, left, bottom])
    paint = Image.new("L", size)
    if each["shape_type"] == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        ImageDraw.Draw(paint).circle(tuple(points[0]), radius - 0.5, 255)
    else:
        patch = Image.open(io.BytesIO(base64.b64decode(each["mask"])))
        paint.paste(patch.point(lambda value: value * 255), (*points[0], *points[1] + 1))
    return paint


AREAS = {
    "polygon": shape("polygon", (30, 30), (170, 40), (100, 80), (160, 130), (40, 120)),
    "rectangle": shape("rectangle", (150, 120), (40, 30)),
    "four corners": shape("rectangle", (40, 30), (150, 30), (150, 120), (40, 120)),
    "circle": shape("circle", (90, 80), (120, 120)),
    "mask": mask_shape(),
}


@pytest.mark.parametrize("kind", AREAS)
@pytest.mark.parametrize("seed", range(8))
def test_areas_follow_their_paint(kind, seed):
    turns = seed % 2 and AREAS[kind]["shape_type"] != "rectangle"
    steps = [s for s in data.random_chain(seed, turns) if "rand" not in s and "jitter" not in s]
    steps = [s.replace("--max-angle", "--angle").replace("0.5", "1") for s in steps]
    paint = data.moved_paint([*steps, MIRROR], drawn(AREAS[kind], SIZE))
    [result] = moved([*steps, MIRROR], AREAS[kind])
    assert overlap(drawn(result, paint.shape[::-1]), paint) > 0.9


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ("resize --shorter 77", "circle"),
        (LEFT_HALF, "circle"),
        ("rotate --angle 30", "circle"),
        ("resize --size 100x160", "polygon"),
        ([LEFT_HALF, "pad-square"], "polygon"),
    ],
)
def test_a_circle_stays_one_while_that_is_true(steps, kind):
    assert moved(steps, AREAS["circle"])[0]["shape_type"] == kind


def test_lines_are_cut_at_the_border_and_keep_their_direction():
    line = shape("line", (150, 10), (50, 20))
    out_and_back = shape("linestrip", (10, 10), (50, 10), (150, 10), (150, 50), (50, 50))
    assert [each["points"] for each in moved(LEFT_HALF, line, out_and_back)] == [
        [[100, 15], [50, 20]],
        [[10, 10], [50, 10], [100, 10]],
        [[100, 50], [50, 50]],
    ]


def test_shapes_that_leave_are_dropped_and_counted_and_the_rest_marked():
    kinds = "rectangle", "line", "circle", "points", "unheard of"
    gone = [shape(kind, (150, 10), (160, 20)) for kind in kinds]
    output = output_of("crop --box 0,0,50,30", SIZE)
    given = document(*gone, mask_shape(), shape("points", (5, 6), (150, 6)))
    assert json.loads(move_labelme(given, output))["shapes"] == [shape("points", (5, 6))]
    [mover] = output.movers
    assert (mover.dropped, [mark.points for mark in mover.marks]) == (6, [[(5, 6)]])


def test_a_mirror_swaps_the_sides_in_the_labels_of_points():
    labels = "left_eye", "RightEar", "LWrist", "bright", "L"
    results = moved(MIRROR, *(shape("point", (5, 6), label=label) for label in labels))
    assert [each["label"] for each in results] == ["right_eye", "LeftEar", "RWrist", "bright", "L"]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("a.jpg", "a_1.png"),
        ("..\\images\\a.jpg", "../images/a_1.png"),
        ("/data/a.jpg", "a_1.png"),
        ("D:\\data\\a.jpg", "a_1.png"),
    ],
)
def test_the_file_leads_to_the_new_picture_and_keeps_the_rest(given, written):
    output = output_of("resize --scale 2", SIZE, "set/a_1.png")
    before = document(shape("point", (5, 6), note="é"), imagePath=given, imageData="abcd")
    after = document(
        shape("point", (10.0, 12.0), note="é"), imagePath=written, imageWidth=400, imageHeight=320
    )
    assert move_labelme(before, output) == after


def test_a_picture_that_stays_keeps_its_file():
    given = document(shape("rectangle", (250.123456, 20), (-5, 6)), mask_shape())
    assert move_labelme(given, output_of("resize --scale 1", SIZE, "a.jpg")) == given


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (shape("polygon"), "has no points"),
        ("text", "has no points"),
        (shape("polygon", (1, 2, 3)), r"not a list of \[x, y\]"),
        (shape("point", (1, "two")), "not made of numbers"),
        (shape("mask", (1, 2), (3, 4), mask="é"), "not a picture"),
        (shape("cuboid", (50, 2), (150, 40)), "cuboid of 2 points"),
        (shape("point", (1, 2), bbox=[1, 2, 3, 4]), "--as-is bbox"),
    ],
)
def test_a_bad_shape_is_named(bad, said):
    with pytest.raises(SampleError, match=f"shape 2: .*{said}"):
        moved(LEFT_HALF, AREAS["circle"], bad)


def test_other_json_is_not_labelme():
    assert is_labelme(json.loads(document()))
    assert not any(map(is_labelme, [[], {"shapes": ["round"]}, {"imagePath": "a.jpg"}, None]))
