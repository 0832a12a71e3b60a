import json

import pytest

from imgbatch.errors import SampleError
from imgbatch.labels.coordinates import refuse_coordinates
from tests.labels.datasets import output_of

BOX = [10, 20, 30, 40]


def check(fields, steps="pad-square", as_is=()):
    """What it says against `fields`, or None."""
    try:
        refuse_coordinates(fields, output_of(steps).mover(), as_is)
    except SampleError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "fields",
    [
        {"head_box": BOX},
        {"faceBBox": BOX},
        {"gtboxes": [BOX, BOX]},
        {"bbox_visible": BOX},
        {"bbox2D": BOX},
        {"bbox": "[10, 20, 30, 40]"},
        {"bbox": ["10", "20", "30", "40"]},
        {"box": {"l": 1, "t": 2, "r": 30, "b": 40}},
        {"box": {"x1": 1, "y1": 2, "x2": 30, "y2": 40}},
        {"points": "1.5,2;30,40"},
        {"keypoints_21": [5, 6, 2, 0, 0, 0]},
        {"hand_kpts": [[5, 6, 0.9]]},
        {"landmarks": {"nose": [5, 6], "name": "face"}},
        {"polygon": [{"x": 1, "y": 2}, {"x": 5, "y": 6}]},
        {"center": [5.5, 6]},
        {"coordinates": [50.5, 20]},
        {"all_points_x": [5, 6, 7]},
        {"segmentation": {"size": [50, 100], "counts": "b1"}},
    ],
    ids=json.dumps,
)
def test_coordinates_are_refused_by_name(fields):
    [name] = fields
    for wrapped in (fields, {"objects": [{"inner": fields}]}, [fields]):
        assert f"--as-is {name} " in check(wrapped)
        assert check(wrapped, as_is=[name]) is None
        assert check(wrapped, "color-jitter --saturation 1.5") is None


@pytest.mark.parametrize(
    "names",
    ["x y", "xmin ymin", "x_max y_max", "maxX maxY", "x1 y1", "cx cy", "left top",
     "lefteye_x lefteye_y", "left_eye_x left_eye_y", "bbox_left bbox_top", "xmax ymax"],
)  # fmt: skip
def test_an_x_and_its_y_are_refused_together(names):
    x, y = names.split()
    assert f"--as-is {x} --as-is {y} " in check({x: 5, y: "6"})
    assert check({x: 5}) is None


@pytest.mark.parametrize("text", [json.dumps, repr])
def test_a_cell_may_hold_an_object_as_text(text):
    assert "--as-is bbox" in check({"objects": text({"bbox": [BOX], "category": [1]})})
    assert check({"objects": text({"category": BOX})}) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"num_keypoints": 17},
        {"num_points": [12, 14]},
        {"center": "Paris"},
        {"center": {"lat": 48.85, "lon": 2.35}},
        {"points": 5},
        {"points": "12.5"},
        {"points": ["one", "two"]},
        {"mailbox": BOX},
        {"checkpoints": BOX},
        {"viewpoint": [30, 10]},
        {"boxing": BOX},
        {"box": {"weight": 3, "price": 5, "stock": 4, "year": 2020}},
        {"box": [True, False, True, True]},
        {"box_size": 362.0},
        {"bbox_mode": 1},
        {"bbox": []},
        {"bbox": None},
        {"bbox": [0, 0, 0, 0]},
        {"bbox": [-1, -1, -1, -1]},
        {"bbox": [500000.0, 4649776.0, 500100.0, 4649876.0]},
        {"box_scores": [0.9, 0.8, 0.7, 0.6]},
        {"bbox_ids": BOX},
        {"keypoint_scores": [0.9, 0.8]},
        {"keypoints_visible": [1, 0, 2]},
        {"keypoints_3d": [[1.5, 2, 3]]},
        {"embedding": [0.1, 0.2, 0.3, 0.4]},
        {"box_features": [0.1, 0.2, 0.3, 0.4]},
        {"exif": '{"EXIF SubjectArea": "[2015, 1511, 2217, 1330]", "x": 5, "y": 6}'},
        {"XResolution": 72, "YResolution": 72, "PixelXDimension": 100, "PixelYDimension": 50},
        {"gps": {"coordinates": [48.85, 2.35]}},
        {"location": {"type": "Point", "coordinates": [2.352222, 48.856613]}},
        {"position": {"x": 5, "y": 6, "z": 7}},
        {"score_x": 5, "score_y": 6},
        {"x": "1", "y": "0"},
        {"caption": "a bbox: [1, 2, 3, 4] with points"},
        {"": 1, "é": [1, 2]},
    ],
    ids=json.dumps,
)
def test_look_alikes_pass(fields):
    assert check(fields) is None


@pytest.mark.parametrize(
    "fields",
    [{"face_bboxes": [[0.1, 0.2, 0.5, 1.0]]}, {"kpts": [0.1, 0.2, 2]}, {"x": 0.5, "y": 1}],
    ids=json.dumps,
)
def test_fractions_pass_only_a_plain_resize(fields):
    assert check(fields, "resize --size 33x77") is None
    cut_and_restored = ["crop --size 50x50", "pad --size 100x50"]
    for steps in ("flip --horizontal", "pad-square", "crop --size 20x10", cut_and_restored):
        assert "--as-is" in check(fields, steps)


def test_pixels_do_not_pass_a_plain_resize():
    assert "--as-is center" in check({"center": [0.5, 20]}, "resize --scale 2")


@pytest.mark.parametrize("pattern", ["objects", "objects.bbox", "*box"])
def test_a_field_may_be_named_in_several_ways(pattern):
    assert check({"objects": {"bbox": [BOX]}}, as_is=[pattern]) is None
