"""Labels land where the paint goes, for random chains and every orientation."""

import random

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO as Coco

from tests.labels import datasets as data
from tests.labels.datasets import COCO, MASKS, VOC, YOLO, errors, run
from tests.support import pixels, save

pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")  # pycocotools'
CLASS, BACKGROUND, FILL = 15, 3, 255
OUTWARDS = np.array([-1, -1, 1, 1])


def paint_rectangles(seed, frame):
    """One for each orientation, labelled in every format, in the upright or the stored frame."""
    rng = random.Random(seed)
    annotations, sizes = {}, {}
    for orientation in range(1, 9):
        width, height = rng.randint(90, 130), rng.randint(60, 85)
        left, top = rng.randint(0, width // 3), rng.randint(0, height // 3)
        upright = Image.new("L", (width, height))
        upright.paste(255, (left, top, left + rng.randint(35, 60), top + rng.randint(25, 40)))
        stored = data.stored(upright, orientation)
        save(stored, f"images/{orientation}.png", orientation)
        seen = stored if frame == "stored" else upright
        x0, y0, x1, y1 = box = seen.getbbox()
        save(seen.point(lambda v: CLASS if v else BACKGROUND), f"masks/{orientation}.png")
        outline = [x0, y0, x1, y0, x1, y1, x0, y1]
        polygon = " ".join(map(str, np.divide(outline, seen.size * 4)))
        data.write(f"labels/{orientation}.txt", f"{data.yolo_line(box, seen.size)}1 {polygon}\n")
        voc = data.voc_file(data.voc_box(map(float, box)), size=seen.size)
        data.write(f"voc/{orientation}.xml", voc)
        rle = coco_mask.encode(np.asfortranarray(pixels(seen) // 255))
        shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
        segmentations = [outline], rle | {"counts": rle["counts"].decode()}
        annotations[f"{orientation}.png"] = [shape | {"segmentation": s} for s in segmentations]
        sizes[f"{orientation}.png"] = seen.size
    data.write_coco(annotations, sizes)


@pytest.mark.parametrize("seed", range(40))
def test_labels_follow_the_paint(seed):
    frame, turns = "stored" if seed % 3 == 0 else "upright", seed >= 28
    paint_rectangles(seed, frame)
    labels = {"yolo": YOLO, "voc": VOC, "coco": COCO, "masks": MASKS, "mask_fill": FILL}
    records = run(data.random_chain(seed, turns), seed=seed, label_frame=frame, **labels)
    assert not errors(records)
    coco, compared = Coco("out/coco.json"), 0
    for image in coco.imgs.values():
        name, size = image["file_name"], (image["width"], image["height"])
        paint, mask = pixels(f"out/images/{name}") >= 128, pixels(f"out/masks/{name}")
        assert paint.shape == mask.shape == size[::-1]
        assert {*np.unique(mask)} <= {CLASS, BACKGROUND, FILL}
        if paint.sum() < 200:
            continue
        compared += 1
        pixel = max(1, *np.linalg.norm(np.array(records[name].matrix)[:, :2], axis=1))
        box_row, polygon_row = data.yolo_rows(name[0])
        polygon = np.reshape(polygon_row[1:], (-1, 2)) * size
        boxes = [data.yolo_box(box_row, size), [*polygon.min(0), *polygon.max(0)]]
        boxes += data.voc_boxes(name[0])
        outlined, encoded = coco.imgToAnns[image["id"]]
        x, y, width, height = outlined["bbox"]
        boxes.append([x, y, x + width, y + height])
        # The tip of a turned rectangle covers little of its pixels, so there faint paint counts.
        faint = pixels(f"out/images/{name}") > 0 if turns else paint
        inner, outer = (Image.fromarray(each).getbbox() * OUTWARDS for each in (paint, faint))
        assert (inner - pixel <= boxes * OUTWARDS).all()
        assert (boxes * OUTWARDS <= outer + pixel).all()
        np.testing.assert_array_equal(coco.annToMask(encoded), mask == CLASS)
        assert encoded["area"] == (mask == CLASS).sum()
        assert outlined["area"] == pytest.approx(paint.sum(), rel=0.15)
        for other in (paint, coco.annToMask(outlined) > 0):
            assert (other & (mask == CLASS)).sum() > 0.8 * (other | (mask == CLASS)).sum()
    assert compared >= 4


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_size_that_fits_only_the_stored_frame_is_followed(orientation):
    upright = Image.new("L", (100, 50))
    upright.paste(255, (10, 5, 40, 25))
    stored = data.stored(upright, orientation)
    x0, y0, x1, y1 = stored.getbbox()
    save(stored, "images/a.png", orientation)
    save(stored, "masks/a.png")
    save(stored, "tagged/a.png", orientation)
    data.write("voc/a.xml", data.voc_file(data.voc_box((x0 + 1, y0 + 1, x1, y1)), size=stored.size))
    data.write_coco({"a.png": [{"bbox": [x0, y0, x1 - x0, y1 - y0]}]}, {"a.png": stored.size})
    run("resize --scale 1", voc=VOC, coco=COCO, masks=[*MASKS, ("tagged", "out/tagged")])
    for folder in ("images", "masks", "tagged"):
        np.testing.assert_array_equal(pixels(f"out/{folder}/a.png"), upright)
    assert data.voc_boxes("a") == [[11, 6, 40, 25]]
    assert data.coco_by_name()["a.png"][0]["bbox"] == [10, 5, 30, 20]


def test_a_size_that_fits_neither_frame_fails_with_both_sizes():
    data.images("mask", "voc", "coco")
    for name in ("mask", "voc", "coco"):
        save(Image.new("L", (64, 32) if name == "mask" else (100, 50)), f"masks/{name}.png")
    data.write("voc/voc.xml", data.voc_file(size=(64, 32)))
    data.write_coco({"coco.png": []}, {"coco.png": (64, 32)})
    failed = errors(run("pad-square", voc=VOC, coco=COCO, masks=MASKS))
    assert len(failed) == 3
    assert all("64x32" in error and "100x50" in error for error in failed.values())


def test_each_copy_has_its_own_labels():
    paint_rectangles(0, "upright")
    run("crop --size 70x50 --random", copies=3, yolo=YOLO, coco=COCO, masks=MASKS, voc=VOC)
    annotations, boxes = data.coco_by_name(), set()
    assert len(annotations) == 24
    for name, (outlined, _) in annotations.items():
        box = Image.fromarray(pixels(f"out/images/{name}")).getbbox()
        boxes.add(box)
        assert Image.fromarray(pixels(f"out/masks/{name}") == CLASS).getbbox() == box
        np.testing.assert_allclose(
            data.yolo_box(data.yolo_rows(name[:3])[0], (70, 50)), box, 0, 0.01
        )
        assert data.voc_boxes(name[:3]) == [list(box)]
        assert outlined["bbox"] == [*box[:2], box[2] - box[0], box[3] - box[1]]
    assert len(boxes) > 16
    assert sorted(a["id"] for a in data.read_coco()["annotations"]) == list(range(3, 51))
