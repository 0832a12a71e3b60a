"""Oriented boxes, in every format that has them, against their own paint."""

import json
import random

import cv2
import numpy as np
import pytest

from imgbatch.labels.coco import move_coco
from imgbatch.labels.labelme import move_labelme
from imgbatch.labels.voc import move_voc
from imgbatch.labels.xml_text import parse
from imgbatch.labels.yolo import Dialect, move_yolo
from tests.labels import datasets as data
from tests.labels.datasets import output_of, overlap, painted

SIZE = 200, 160
MIRROR = "flip --horizontal"


def cvat_corners(left, top, width, height, degrees):
    return cv2.boxPoints(((left + width / 2, top + height / 2), (width, height), degrees))


def through_yolo(box, degrees, output):
    row = " ".join(map(str, (cvat_corners(*box, degrees) / SIZE).ravel()))
    _, *numbers = map(float, move_yolo(f"0 {row}".encode(), output, Dialect()).split())
    return np.reshape(numbers, (4, 2)) * output.plan.size[:2]


def coco_shape(box, degrees, output):
    shape = {"bbox": box, "attributes": {"rotation": degrees}}
    part = json.dumps([{"id": 1, "file_name": "a.png"}, [shape], {}]).encode()
    [moved] = move_coco(part, output)["annotations"]
    return moved["bbox"], moved["attributes"]["rotation"]


def through_coco(box, degrees, output):
    box, degrees = coco_shape(box, degrees, output)
    return cvat_corners(*box, degrees)


def through_voc(box, degrees, output):
    left, top, width, height = map(float, box)
    turn = f"<attribute><name>rotation</name><value>{degrees}</value></attribute>"
    shape = (
        f"{data.voc_box((left, top, left + width, top + height))}<attributes>{turn}</attributes>"
    )
    root, _ = parse(move_voc(data.voc_file(shape, size=SIZE).encode(), output))
    left, top, right, bottom = (float(side.text) for side in root.find(".//bndbox"))
    return cvat_corners(left, top, right - left, bottom - top, float(root.findtext(".//value")))


def through_labelme(box, degrees, output):
    points = cvat_corners(*box, degrees).tolist()
    shape = {"shape_type": "rotation", "points": points, "direction": 0}
    document = json.dumps({"shapes": [shape], "imagePath": "a.png"}).encode()
    [moved] = json.loads(move_labelme(document, output))["shapes"]
    side = np.subtract(moved["points"][1], moved["points"][0])
    turn = moved["direction"]
    np.testing.assert_allclose(side / np.linalg.norm(side), [np.cos(turn), np.sin(turn)], atol=1e-3)
    return np.array(moved["points"])


FORMATS = through_yolo, through_coco, through_voc, through_labelme


@pytest.mark.parametrize("through", FORMATS)
@pytest.mark.parametrize(
    "steps",
    [
        MIRROR,
        "flip --vertical",
        "rotate --angle 90 --expand",
        ["rotate --angle 25 --expand", MIRROR],
        "letterbox --size 300 --fill 0",
        "crop --box 0,0,100,160",
    ],
    ids=str,
)
def test_an_oriented_box_follows_its_paint(through, steps):
    box, output = [50, 60, 100, 40], output_of(steps, SIZE)
    paint = data.moved_paint(steps, painted(SIZE, cvat_corners(*box, 30)))
    assert overlap(painted(output.plan.size[:2], through(box, 30, output)), paint) > 0.95


@pytest.mark.parametrize("through", FORMATS[1:])
def test_a_stretched_rectangle_is_the_smallest_round_the_true_corners(through):
    true = cvat_corners(50, 60, 100, 40, 30) * np.float32([2, 1])
    four = through([50, 60, 100, 40], 30, output_of("resize --size 400x160", SIZE))
    smallest = cv2.boxPoints(cv2.minAreaRect(true))
    np.testing.assert_allclose(sorted(four.tolist()), sorted(smallest.tolist()), atol=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_a_yolo_box_stays_one_that_ultralytics_accepts(seed):
    rng = random.Random(seed)
    width, height = rng.uniform(60, 150), rng.uniform(30, 60)
    box = [100 - width / 2, 80 - height / 2, width, height]
    output = output_of(data.random_chain(seed, seed % 2), SIZE)
    four = through_yolo(box, rng.uniform(0, 360), output) / output.plan.size[:2]
    assert (np.ptp(four, axis=0) <= 1.01).all()
    assert (np.abs(four.mean(axis=0) - 0.5) <= 0.51).all()
    np.testing.assert_allclose(four[0] + four[2], four[1] + four[3], atol=1e-4)


def test_a_resize_leaves_the_fractions_of_a_box_that_overhangs():
    row = b"0 0.820000 0.300000 1.020000 0.500000 0.920000 0.600000 -0.005000 0.400000\n"
    assert move_yolo(row, output_of("resize --size 30x40"), Dialect(oriented=True)) == row


def test_a_mirror_changes_only_the_side_and_the_sense():
    assert coco_shape([10, 20, 30, 8], "30", output_of(MIRROR)) == ([60, 20, 30, 8], 330)


def test_an_upright_box_stays_upright():
    output = output_of("rotate --angle 90 --expand")
    assert coco_shape([10, 20, 30, 8], 0.0, output) == ([20, 60, 8, 30], 0)
    assert coco_shape([10, 20, 30, 8], "slight", output) == ([20, 60, 8, 30], "slight")
