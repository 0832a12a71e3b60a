import numpy as np
import pytest
from PIL import Image, ImageDraw

from imgbatch import UsageError
from tests.labels import datasets as data
from tests.labels.datasets import YOLO, errors, run, yolo_rows
from tests.support import tree

LEFT_HALF = "crop --box 0,0,50,50"
MIRROR = "flip --horizontal"
POSE = "0 0.5 0.5 0.8 0.8  0.4 0.2 2  0.1 0.4 1  0.9 0.6 2\n"


def add(**files):
    data.labelled("labels", "txt", files)


def test_files_as_people_save_them_read_like_clean_ones():
    clean = "1 0.5 0.5 0.2 0.4\n0 0.1 0.1 0.9 0.1 0.5 0.8\n"
    add(
        clean=clean,
        crlf=clean.replace("\n", "\r\n"),
        cr=clean.replace("\n", "\r"),
        bom="\ufeff" + clean,
        tabs=clean.replace(" ", "\t"),
        spaced="\n \n" + clean.replace(" ", "  ").replace("\n", " \n\n"),
        unended=clean.strip(),
        exponents="1.0e+00 5e-1 .5 2.0E-01 +0.4\n0.0 1e-1 .1 .9 .1 .5 .8",
    )
    assert not errors(run("pad-square", yolo=YOLO))
    expected = (
        b"1 0.500000 0.500000 0.200000 0.200000\n"
        b"0 0.100000 0.300000 0.900000 0.300000 0.500000 0.650000\n"
    )
    assert list(tree("out/labels").values()) == [expected] * 8


def test_a_malformed_line_fails_its_whole_sample_with_file_and_line():
    bad = {
        "word": "cat 0.5 0.5 0.2 0.2",
        "comma": "0 0,5 0,5 0,2 0,2",
        "short": "0 0.5 0.5 0.2",
        "lone": "0",
        "odd": "0 0.1 0.1 0.9 0.1 0.5 0.8 0.3",
        "pixels": "0 50 25 20 20",
        "nan": "0 nan 0.5 0.2 0.2",
        "fraction": "0.5 0.5 0.5 0.2 0.2",
    }
    add(good="", **{name: f"0 0.5 0.5 0.2 0.2\n\n{line}\n" for name, line in bad.items()})
    failed = errors(run("pad-square", yolo=YOLO))
    assert all(failed[f"{name}.png"].startswith(f"{name}.txt: line 3: ") for name in bad)
    assert list(tree("out")) == ["images/good.png", "labels/good.txt"]


def test_a_background_image_gets_an_empty_file_and_the_class_list_is_copied():
    data.images("a")
    data.write("labels/classes.txt", "cat\r\ndog")
    run("pad-square", yolo=YOLO)
    assert tree("out/labels") == {"a.txt": b"", "classes.txt": b"cat\r\ndog"}


@pytest.mark.parametrize(("least", "kept"), [(0, [0, 1, 2]), (0.5, [0, 1]), (1, [0])])
def test_boxes_are_clipped_and_dropped_and_counted(least, kept):
    boxes = [(10, 10, 50, 30), (40, 10, 60, 30), (45, 10, 65, 30), (50, 10, 70, 30)]
    add(a="".join(data.yolo_line(box, (100, 50), label) for label, box in enumerate(boxes)))
    assert run(LEFT_HALF, yolo=YOLO, min_visibility=least)["a.png"].dropped == 4 - len(kept)
    assert [row[0] for row in yolo_rows("a")] == kept
    for row, box in zip(yolo_rows("a"), boxes, strict=False):
        np.testing.assert_allclose(data.yolo_box(row, (50, 50)), np.minimum(box, 50), atol=1e-3)


@pytest.mark.parametrize("least", [0, 1])
def test_rounding_in_a_file_neither_cuts_a_shape_nor_leaves_a_sliver(least):
    inside = "0 0.25 0.5 0.500003 1.000001\n1 -0.000001 0 0.500001 0 0.2 1.000001\n"
    add(a=inside + "2 0.75 0.5 0.500003 0.5\n3 0.499999 0.1 0.9 0.1 0.499999 0.9\n")
    run(LEFT_HALF, yolo=YOLO, min_visibility=least)
    assert tree("out/labels")["a.txt"] == (
        b"0 0.500000 0.500000 1.000000 1.000000\n"
        b"1 0.000000 0.000000 1.000000 0.000000 0.400000 1.000000\n"
    )


def test_a_polygon_cut_in_two_stays_one_row_that_covers_both_pieces():
    horseshoe = [(20, 5), (90, 5), (90, 45), (20, 45), (20, 35), (70, 35), (70, 15), (20, 15)]
    bow_tie = [(20, 5), (80, 45), (80, 5), (20, 45)]
    rows = [" ".join(f"{x / 100} {y / 50}" for x, y in shape) for shape in (horseshoe, bow_tie)]
    add(a="".join(f"0 {row}\n" for row in rows))
    run(LEFT_HALF, yolo=YOLO)
    for row, area in zip(yolo_rows("a"), (600, 600), strict=True):
        drawn = Image.new("1", (1000, 1000))
        ImageDraw.Draw(drawn).polygon([number * 1000 for number in row[1:]], 1)
        assert np.count_nonzero(drawn) / 400 == pytest.approx(area, rel=0.03)


def test_a_turned_box_becomes_the_bounds_of_its_corners():
    add(a=data.yolo_line((40, 15, 60, 35), (100, 50)))
    run("rotate --angle 45", yolo=YOLO)
    np.testing.assert_allclose(yolo_rows("a"), [[0, 0.5, 0.5, 0.28284, 0.56569]], atol=1e-5)


def test_what_a_crop_removed_does_not_come_back_with_padding():
    add(a=data.yolo_line((40, 10, 90, 30), (100, 50)))
    run([LEFT_HALF, "pad --size 100x50"], yolo=YOLO)
    np.testing.assert_allclose(data.yolo_box(yolo_rows("a")[0], (100, 50)), (65, 10, 75, 30))


def test_a_confidence_is_kept():
    add(box="0 0.5 0.5 0.2 0.2 0.875\n", pose=POSE.strip() + " 9e-1\n")
    data.write("data.yaml", "kpt_shape: [3, 3]")
    run("pad-square", yolo=YOLO)
    assert [text.split()[-1] for text in tree("out/labels").values()] == [b"0.875", b"9e-1"]


def test_a_keypoint_that_leaves_is_invisible_and_one_on_the_border_is_not():
    add(a="0 0.5 0.5 0.8 0.8  0.5 1 2  0.51 0.4 2  0 0.6 1  0.2 0.2 0\n")
    run(LEFT_HALF, yolo=YOLO)
    assert yolo_rows("a")[0][5:] == [1, 1, 2, 0, 0, 0, 0, 0.6, 1, 0, 0, 0]


@pytest.mark.parametrize("where", ["data.yaml", "labels/set.yml", "option", "named"])
def test_a_mirror_swaps_left_and_right(where):
    add(a=POSE)
    path = {"option": "unrelated.txt", "named": "elsewhere/x.yaml"}.get(where, where)
    data.write(path, "kpt_shape: [3, 3]\nflip_idx: [0, 2, 1]\n")
    options = {"option": {"flip_idx": (0, 2, 1)}, "named": {"yolo_config": path}}.get(where, {})
    run(MIRROR, yolo=YOLO, **options)
    assert yolo_rows("a")[0][5:] == [0.6, 0.2, 2, 0.1, 0.6, 2, 0.9, 0.4, 1]


def test_a_mirror_is_refused_where_nothing_says_left_from_right():
    add(a=POSE)
    with pytest.raises(UsageError, match="--flip-idx"):
        run(MIRROR + " --probability 0.1", yolo=YOLO)
    assert not tree("out")
    run(MIRROR + " --vertical", yolo=YOLO)  # a half turn
    assert yolo_rows("a")[0][5:] == [0.6, 0.8, 2, 0.9, 0.6, 1, 0.1, 0.4, 2]


def test_kpt_shape_tells_poses_from_polygons():
    add(flat="0 0.5 0.5 0.8 0.8  0.2 0.4  0 0\n", other="0 0.1 0.1 0.9 0.1 0.5 0.8\n")
    data.write("data.yaml", "kpt_shape: [2, 2]")
    assert "kpt_shape makes 8" in errors(run("pad-square", yolo=YOLO))["other.png"]
    assert yolo_rows("flat") == [[0, 0.5, 0.5, 0.8, 0.4, 0.2, 0.45, 0, 0]]


def test_a_row_that_may_be_either_asks_for_the_configuration():
    add(a="0 0.2 0.2 0.5 0.1 0.8 0.2 1 0.9 0.3 1\n")
    assert "--yolo-config" in errors(run("pad-square", yolo=YOLO))["a.png"]
    data.write("data.yaml", "names: [cat]")
    run("pad-square", yolo=YOLO, yolo_config="data.yaml")
    assert yolo_rows("a")[0][2::2] == [0.35, 0.3, 0.35, 0.7, 0.75]


@pytest.mark.parametrize(
    "config",
    ["kpt_shape: [3", "kpt_shape: [3, 4]", "kpt_shape: [3, 3]\nflip_idx: [1, 0]"],
    ids=["syntax", "shape", "count"],
)
def test_a_bad_configuration_is_refused(config):
    add(a=POSE)
    data.write("data.yaml", config)
    with pytest.raises(UsageError, match="kpt_shape"):
        run("pad-square", yolo=YOLO)


def test_a_box_may_be_dragged_in_any_direction():
    add(a="0 0.3 0.5 -0.2 -0.4\n")
    run(MIRROR, yolo=YOLO)
    assert yolo_rows("a") == [[0, 0.7, 0.5, 0.2, 0.4]]


def test_without_visibility_a_lost_keypoint_is_just_negative():
    add(a="0 0.5 0.5 0.8 0.8  0.2 0.4  0.8 0.4  -0.005 -0.005\n")
    data.write("data.yaml", "kpt_shape: [3, 2]")
    run([LEFT_HALF, "pad --size 100x50"], yolo=YOLO)
    assert yolo_rows("a")[0][5:] == [0.45, 0.4, -0.001, -0.001, -0.005, -0.005]


def test_a_picture_that_stays_keeps_its_file():
    add(a="0 0.95 0.5 0.2 0.123456789\r\n")
    assert run("resize --scale 1", yolo=YOLO, min_visibility=1)["a.png"].dropped == 0
    assert tree("out/labels") == tree("labels")
