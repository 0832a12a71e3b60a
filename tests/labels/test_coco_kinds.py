"""COCO as it really comes: loosely spelled, whole-body, LVIS, panoptic, captions."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO as Coco

from imgbatch.errors import SampleError
from imgbatch.labels.coco import move_coco
from imgbatch.labels.coco_file import CocoFile
from imgbatch.labels.rle import decode_rle
from tests.labels import datasets as data
from tests.labels.datasets import COCO, MASKS, errors, output_of, read_coco, run, write_coco
from tests.support import pixels, save

DOUBLE, MIRROR = "resize --scale 2", "flip --horizontal"
IMAGE = {"id": 7, "file_name": "a.png", "width": 100, "height": 50}


def coco_file(*shapes, image=IMAGE, **fields):
    annotations = [{"id": n, "image_id": 7} | shape for n, shape in enumerate(shapes)]
    document = {"images": [image], "annotations": annotations} | fields
    return CocoFile(json.dumps(document).encode(), "coco.json", None)


def assembled(file, *outputs):
    [(_, part)] = file.images
    moved = [move_coco(part, output) for output in outputs]
    return json.loads(b"".join(file.assemble(lambda: moved)))


def moved(shape, steps, **options):
    [result] = assembled(coco_file(shape), output_of(steps, **options))["annotations"]
    return {key: result[key] for key in shape}


def test_numbers_may_be_text_and_boxes_dragged_any_way():
    shape = {
        "bbox": ["30", 20, "-20.0", -10],
        "area": "200",
        "segmentation": [["10", "10", "30", "10", "30", "20"]],
        "keypoints": ["12", "13", "2"],
    }
    file = coco_file(shape, image=IMAGE | {"width": "100", "height": "50.0"})
    [result] = assembled(file, output_of(DOUBLE))["annotations"]
    expected = [20, 20, 40, 20], 800, [[20, 20, 60, 20, 60, 40]], [24, 26, 2]
    assert tuple(result[key] for key in shape) == expected


@pytest.mark.parametrize("packed", [False, True])
def test_an_rle_may_have_empty_runs(packed):
    rle = {"size": [50, 100], "counts": [500, 0, 500, 250, 0, 250, 3500, 0]}
    if packed:
        rle["counts"] = coco_mask.frPyObjects(rle, 50, 100)["counts"].decode()
    result = moved({"segmentation": rle, "bbox": [20, 0, 10, 50], "area": 500}, MIRROR)
    assert (result["bbox"], result["area"]) == ([70, 0, 10, 50], 500)
    assert decode_rle(result["segmentation"])[:, 70:80].all()


def test_an_empty_rle_does_not_drop_its_box():
    shape = {"segmentation": {"size": [50, 100], "counts": [5000]}, "bbox": [1, 2, 3, 4]}
    empty = {"size": [100, 200], "counts": [20000]}
    assert moved(shape, DOUBLE) == {"segmentation": empty, "bbox": [2, 4, 6, 8]}


@pytest.mark.parametrize("seed", range(6))
def test_rle_is_read_as_pycocotools_writes_it(seed):
    mask = np.random.default_rng(seed).random((97, 211)) < 0.5 / 5**seed
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    np.testing.assert_array_equal(decode_rle(rle | {"counts": rle["counts"].decode()}), mask)


def test_a_picture_that_stays_keeps_its_annotations_as_they_are():
    shape = {"bbox": [-5, 1.23456, 200, 9], "keypoints": [5, 5, 0], "head_box": [1, 2, 3, 4]}
    assert moved(shape, "resize --scale 1") == shape


def test_unknown_coordinates_fail_in_images_and_annotations():
    with pytest.raises(SampleError, match=r"annotation 0: .*--as-is face_box"):
        moved({"face_box": [1, 2, 3, 4]}, DOUBLE)
    with pytest.raises(SampleError, match="--as-is roi"):
        assembled(coco_file(image=IMAGE | {"roi": [1, 2, 3, 4]}), output_of(DOUBLE))
    assert moved({"face_box": [1, 2, 3, 4]}, DOUBLE, as_is=("*_box",)) == {"face_box": [1, 2, 3, 4]}


def test_a_deep_annotation_is_a_plain_failure():
    with pytest.raises(SampleError, match="nested too deeply"):
        moved({"extra": json.loads("[" * 200 + "]" * 200)}, DOUBLE)


def test_a_file_needs_no_annotations():
    file = CocoFile(json.dumps({"images": [IMAGE]}).encode(), "test.json", None)
    assert assembled(file, output_of(DOUBLE)) == {"images": [IMAGE | {"width": 200, "height": 100}]}


def test_ids_stay_unique_whatever_the_count_of_outputs():
    document = {
        "images": [IMAGE | {"id": n, "file_name": f"{n}.png"} for n in (1, 2, 3)],
        "annotations": [{"id": n, "image_id": n, "caption": str(n)} for n in (1, 2, 3)],
    }
    file = CocoFile(json.dumps(document).encode(), "captions.json", None)
    outputs = [
        move_coco(part, output_of(DOUBLE, name=f"{name[0]}_{n}.png", number=n, count=count))
        for (name, part), count in zip(file.images, (3, 2, 1), strict=True)
        for n in range(count)
    ]
    data.write("out.json", b"".join(file.assemble(lambda: outputs)))
    coco = Coco("out.json")
    assert len(coco.imgs) == len(coco.anns) == 6
    assert all(coco.imgs[a["image_id"]]["file_name"][0] == a["caption"] for a in coco.anns.values())


def test_lvis_names_its_images_by_their_urls():
    url = "http://images.cocodataset.org/val2017/"
    image = {"id": 7, "coco_url": url + "a.jpg", "neg_category_ids": [3, 4]}
    file = coco_file(image=image)
    assert (file.title, file.images[0][0]) == ("LVIS", "val2017/a.jpg")
    [result] = assembled(file, output_of(DOUBLE, name="coco/val2017/a.webp"))["images"]
    assert result == image | {"coco_url": url + "a.webp", "width": 200, "height": 100}


def triples(points):
    return [value for x, y in points for value in (x, y, 1)]


WHOLE_BODY = {
    "bbox": [0, 0, 100, 50],
    "face_box": [0, 0, 0, 0],
    "foot_kpts": triples((x, 40) for x in (1, 2, 3, 7, 8, 9)),
    "lefthand_box": [60, 10, 20, 5],
    "lefthand_kpts": triples((60 + n, 12) for n in range(21)),
    "lefthand_valid": True,
    "righthand_box": [0, 0, 0, 0],
    "righthand_kpts": [0] * 63,
    "righthand_valid": False,
}


def test_a_mirror_swaps_hands_and_feet():
    assert moved(WHOLE_BODY, MIRROR) == WHOLE_BODY | {
        "foot_kpts": triples((x, 40) for x in (93, 92, 91, 99, 98, 97)),
        "righthand_box": [20, 10, 20, 5],
        "righthand_kpts": triples((40 - n, 12) for n in range(21)),
        "righthand_valid": True,
        "lefthand_box": [0, 0, 0, 0],
        "lefthand_kpts": [0] * 63,
        "lefthand_valid": False,
    }


def test_a_mirror_keeps_each_feature_of_a_face_in_order():
    face = moved({"face_kpts": triples((n, 9) for n in range(68))}, MIRROR)["face_kpts"]
    sources = [round(100 - x) for x in face[::3]]
    assert [sources[each] for each in sources] == list(range(68))
    chin, nose_tip, outer_eye_corner, mouth_corner = 8, 30, 36, 48
    assert [sources[n] for n in (chin, nose_tip, outer_eye_corner, mouth_corner)] == [8, 30, 45, 54]


def test_a_hand_that_leaves_is_not_valid():
    result = moved(WHOLE_BODY, "crop --box 0,0,50,50")
    assert [result[f"lefthand_{k}"] for k in ("box", "kpts", "valid")] == [[0] * 4, [0] * 63, False]


def panoptic_mask(seed):
    """Blocks of twelve colours, and the annotation that lists them."""
    colours = np.random.default_rng(seed).integers(1, 255, (3, 4, 3), np.uint8)
    mask = Image.fromarray(colours).resize((100, 50), Image.Resampling.NEAREST)
    segments = [{"id": int(each), "category_id": 1} for each in np.unique(ids_of(mask))]
    return mask, {"file_name": "a.png", "segments_info": segments}


def ids_of(mask):
    return pixels(mask).astype(int) @ [1, 256, 65536]


@pytest.mark.parametrize("seed", range(8))
def test_panoptic_segments_agree_exactly_with_the_moved_mask(seed):
    mask, annotation = panoptic_mask(seed)
    data.images("a")
    save(mask.quantize(12) if seed == 7 else mask, "masks/a.png")
    write_coco({"a.png": [annotation]})
    steps = ["crop --size 60x40 --random", *data.random_chain(seed, seed % 2), "pad --multiple 50"]
    steps = [step for step in steps if not step.startswith("bucket")]
    assert not errors(run(steps, coco=COCO, masks=MASKS, copies=2, min_visibility=1, mask_fill=255))
    assert [each["file_name"] for each in read_coco()["annotations"]] == ["a_0.png", "a_1.png"]
    for each in read_coco()["annotations"]:
        ids = ids_of(Image.open(f"out/masks/{each['file_name']}").convert("RGB"))
        assert {s["id"] for s in each["segments_info"]} == {*np.unique(ids)} - {0xFFFFFF}
        for segment in each["segments_info"]:
            rle = coco_mask.encode(np.asfortranarray(ids == segment["id"], np.uint8))
            assert segment["bbox"] == coco_mask.toBbox(rle).tolist()
            assert segment["area"] == coco_mask.area(rle)


@pytest.mark.parametrize(
    ("image", "mask", "image_out", "mask_out"),
    [
        ("a.b.jpg", "a.b.png", "a_b_1.jpg", "a_b_1.png"),
        ("a_photo.png", "a_panoptic.png", "a_1_photo.png", "a_1_panoptic.png"),
        ("a.jpg", "other.png", "a_1.jpg", "other_1.png"),
    ],
)
def test_a_panoptic_mask_is_named_like_its_image(image, mask, image_out, mask_out):
    picture, annotation = panoptic_mask(0)
    picture.save(encoded := io.BytesIO(), "PNG")
    file = coco_file(annotation | {"file_name": mask}, image=IMAGE | {"file_name": image})
    assert (file.is_panoptic, file.mask_names) == (True, {image: mask})
    output = output_of(DOUBLE, name=image_out, tag="_1", masks={f"x/{mask}": encoded.getvalue()})
    assert assembled(file, output)["annotations"][0]["file_name"] == mask_out


def test_panoptic_segments_are_never_estimated():
    with pytest.raises(SampleError, match=r"mask 'a\.png'.*--masks"):
        moved(panoptic_mask(0)[1], DOUBLE)
