"""Masks and boxes that go along with an image in memory."""

import io
import json
import random
import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

from imgbatch import Pipeline, SampleError
from tests.support import assert_same, noise, photo, run_here, save

AUGMENT = ["random-resized-crop --size 48", "flip --horizontal --probability 0.5"]


def classes(*shape, dtype="uint8"):
    return np.random.default_rng(0).integers(0, 5, shape).astype(dtype)


def nearest(plane, size):
    resized = Image.fromarray(plane.astype(np.uint8)).resize(size, Image.Resampling.NEAREST)
    return np.asarray(resized).astype(plane.dtype)


def test_a_mask_and_boxes_share_the_images_draws(device):
    boxes = np.array([[4, 6, 20, 22], [30, 10, 60, 30], [10, 34, 26, 46]])
    mask = np.zeros((48, 64), np.uint8)
    for number, (left, top, right, bottom) in enumerate(boxes, 1):
        mask[top:bottom, left:right] = number
    steps = ["crop --size 24 --random", AUGMENT[1], "pad-square", "resize --scale 2"]
    pipeline, seen = Pipeline([*steps[:3], steps[3] + " --filter nearest"], device=device), set()
    random.seed(0)
    for _ in range(12):
        image, moved, left, kept = pipeline(mask * 50, mask, boxes=boxes)
        assert_same(image, moved * 50)
        assert (kept + 1).tolist() == sorted({*moved.flat} - {0})
        for box, position in zip(left, kept, strict=True):
            assert tuple(box) == Image.fromarray(moved == position + 1).getbbox()
        seen.add(tuple(kept))
    assert len(seen) > 2


@pytest.mark.parametrize("dtype", ["uint8", "int64", "uint16", "float32", "bool"])
def test_a_mask_is_sampled_nearest_padded_and_never_toned(dtype):
    mask, fill = classes(20, 40, dtype=dtype), 1 if dtype == "bool" else 255
    steps = ["resize --size 20x10", "pad-square --fill 9", "normalize", "permute --to CHW"]
    pipeline = Pipeline(steps, mask_fill=fill, color="rgb")
    image, moved = pipeline.to_array(noise(40, 20), mask)
    assert_same(image, pipeline.to_array(noise(40, 20)))
    assert_same(moved, np.pad(nearest(mask, (20, 10)), ((5, 5), (0, 0)), constant_values=fill))


@pytest.mark.parametrize("count", [0, 1, 3, 7])
def test_instance_masks_keep_their_axis(count):
    masks, flip = classes(count, 20, 30, dtype="bool"), Pipeline("flip --vertical", layout="HWC")
    assert_same(flip(noise(30, 20), masks)[1], masks[:, ::-1])
    if count:
        assert_same(
            flip(noise(30, 20), masks.transpose(1, 2, 0))[1], masks.transpose(1, 2, 0)[::-1]
        )


def test_a_volumes_mask_needs_no_axis_of_channels():
    flip, mask = Pipeline("flip --horizontal", layout="CDHW"), classes(6, 7, 8)
    assert_same(flip(classes(2, 6, 7, 8), mask)[1], mask[..., ::-1])


@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_mask_keeps_its_kind_and_its_numbers(tmp_path, mode):
    mask = Image.frombytes(mode, (40, 20), classes(20, 40).tobytes())
    if mode == "P":
        mask.putpalette(range(60))
    path = save(mask, tmp_path / "mask.png", transparency=0)
    image, shrink = save(photo(40, 20), tmp_path / "a.jpg"), Pipeline("resize --size 9")
    expected = mask.resize((9, 9), Image.Resampling.NEAREST)
    _, from_pillow = shrink(image, Image.open(path))
    data, from_file = Pipeline("resize --size 9", format="jpeg")(image, path)
    assert data == shrink(image)
    for moved in (from_pillow, Image.open(io.BytesIO(from_file))):
        assert (moved.mode, moved.getpalette()) == (mode, mask.getpalette())
        assert_same(moved, expected)
    for given in (path, Image.open(path), {"bytes": path.read_bytes()}):
        assert_same(shrink.to_array(image, given)[1], expected)


def test_an_image_that_is_only_copied_still_gives_its_mask(tmp_path, device):
    path, mask = save(photo(40, 20), tmp_path / "a.jpg"), classes(20, 40)
    data, moved = Pipeline("resize --max-size 99", device=device)(path, mask)
    assert_same(Image.open(io.BytesIO(data)), path)
    assert_same(moved, mask)


def test_labels_of_a_turned_photo_are_upright_unless_said_to_be_stored(tmp_path):
    path, mask = save(photo(40, 20), tmp_path / "a.png", orientation=6), classes(20, 40)
    image, moved, boxes, _ = Pipeline(label_frame="stored").to_array(
        path, mask, boxes=[[0, 0, 8, 4]]
    )
    assert_same(image, ImageOps.exif_transpose(Image.open(path)))
    assert_same(moved, np.rot90(mask, -1))
    assert boxes.tolist() == [[16, 0, 20, 8]]
    assert Pipeline()(path, boxes=[[0, 0, 8, 4]])[1].tolist() == [[0, 0, 8, 4]]


def test_boxes_move_as_those_of_a_coco_file(tmp_path):
    path = save(photo(90, 70), tmp_path / "in/a.jpg")
    sized = np.random.default_rng(0).integers((0, 0, 2, 2), (60, 40, 30, 30), (30, 4))
    shapes = [{"id": n, "image_id": 1, "bbox": box} for n, box in enumerate(sized.tolist())]
    images = [{"id": 1, "file_name": "a.jpg", "width": 90, "height": 70}]
    coco = tmp_path / "in.json", tmp_path / "out.json"
    coco[0].write_text(json.dumps({"images": images, "annotations": shapes}))
    steps = ["rotate --angle 20", *AUGMENT]
    run_here(steps, path.parent, tmp_path / "out", coco=coco, min_visibility=0.4)
    written = json.loads(coco[1].read_text())["annotations"]
    corners = np.hstack([sized[:, :2], sized[:, :2] + sized[:, 2:]])
    _, boxes, kept = Pipeline(steps, min_visibility=0.4)(path, boxes=corners, name="a.jpg")
    assert 0 < len(kept) < 30
    assert kept.tolist() == [shape["id"] for shape in written]
    boxes[:, 2:] -= boxes[:, :2]
    np.testing.assert_allclose(boxes, [shape["bbox"] for shape in written], atol=0.02)


@pytest.mark.parametrize("boxes", [[], np.float32([[20, 0, 30, 5]])])
def test_no_boxes_left_is_an_empty_array_of_their_type(boxes):
    _, left, kept = Pipeline("crop --box 0,0,9,9")(noise(30, 20), boxes=boxes)
    assert_same(left, np.empty((0, 4), np.asarray(boxes).dtype))
    assert_same(kept, np.empty(0, np.int64))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"boxes": [[0, 0, 5, 5], [9, 9, 3, 3]]}, "has box 1 at [9, 9, 3, 3]; give a row of x0"),
        ({"boxes": [[0, 0, np.nan, 5]]}, "has box 0"),
        ({"boxes": SimpleNamespace(format=SimpleNamespace(name="XYWH"))}, "in the format XYWH"),
        ({"boxes": [0, 0, 5, 5]}, "of shape (4,)"),
        ({"boxes": [[0, 0, 5, 5], [1]]}, "unequal lengths"),
        ({"mask": classes(9, 9)}, "is for a picture of 9x9, but the image is 30x20"),
        ({"mask": classes(7, 9, 8)}, "is for a picture of 8x9"),
        ({"mask": "gone.png"}, "mask gone.png: cannot be read"),
    ],
)
def test_bad_labels_name_their_image(labels, message):
    with pytest.raises(SampleError, match=f"image cat: .*{re.escape(message)}"):
        Pipeline("pad-square")(noise(30, 20), name="cat", **labels)
