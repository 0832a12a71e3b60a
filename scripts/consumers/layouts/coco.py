"""COCO 2017 with its several files for each split, and LVIS v1."""

from pathlib import Path

import numpy as np
from lvis import LVIS
from pycocotools import mask as rle
from pycocotools.coco import COCO

from ..files import put, read_image
from ..found import Sample
from ..scenes import CLASSES, fill, splits
from ..trial import Layout

SPLITS = splits(("train2017", "val2017"))
CATEGORIES = [{"id": index + 1, "name": name} for index, name in enumerate(CLASSES)]
SKELETON = {"keypoints": ["nose", "left_eye", "right_eye"], "skeleton": [[1, 2], [1, 3]]}


def put_pictures(root):
    for split, members in SPLITS.items():
        for scene in members:
            put(root / split / _file_name(scene), scene.picture())


def put_annotations(path, images, annotations, **more):
    numbered = [{"id": index + 1, **each} for index, each in enumerate(annotations)]
    put(path, {"info": {}, "licenses": [], "images": images, "annotations": numbered, **more})


def write_coco(root):
    put_pictures(root)
    for split, members in SPLITS.items():
        images = [_image(scene, split) | {"file_name": _file_name(scene)} for scene in members]
        shapes = [(scene, shape) for scene in members for shape in scene.shapes]
        put_annotations(
            root / f"annotations/instances_{split}.json",
            images,
            [_crowd(*shapes[0]), *(_instance(*each) | {"iscrowd": 0} for each in shapes[1:])],
            categories=CATEGORIES,
        )
        put_annotations(
            root / f"annotations/person_keypoints_{split}.json",
            images,
            [_pose(*each) for each in shapes],
            categories=[category | SKELETON for category in CATEGORIES],
        )
        put_annotations(
            root / f"annotations/captions_{split}.json",
            images,
            [{"image_id": scene.number, "caption": scene.caption} for scene in members],
        )


def write_lvis(root):
    """Only `coco_url` names an image, and LVIS's splits cut across COCO's folders."""
    put_pictures(root)
    located = [(scene, split) for split, members in SPLITS.items() for scene in members]
    federated = {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    for name, part in (("train", located[:3]), ("val", located[3:])):
        put_annotations(
            root / f"lvis_v1_{name}.json",
            [_image(scene, split) | federated for scene, split in part],
            [_instance(scene, shape) for scene, _ in part for shape in scene.shapes],
            categories=[category | {"frequency": "f"} for category in CATEGORIES],
        )


def load_coco(root):
    for split in SPLITS:
        for kind in ("instances", "person_keypoints", "captions"):
            coco = COCO(root / f"annotations/{kind}_{split}.json")
            for image in coco.imgs.values():
                sample = _sample(kind, root / split / image["file_name"], image)
                _add_labels(sample, coco.imgToAnns[image["id"]], coco.cats, coco.annToMask)
                yield sample


def load_lvis(root):
    for name in ("train", "val"):
        lvis = LVIS(root / f"lvis_v1_{name}.json")
        for image in lvis.imgs.values():
            sample = _sample(name, root.joinpath(*image["coco_url"].split("/")[-2:]), image)
            _add_labels(sample, lvis.img_ann_map[image["id"]], lvis.cats, lvis.ann_to_mask)
            yield sample


def _file_name(scene):
    return f"{scene.number:012}.jpg"


def _image(scene, split):
    width, height = scene.size
    url = f"http://images.example/{split}/{_file_name(scene)}"
    return {"id": scene.number, "width": width, "height": height, "coco_url": url}


def _instance(scene, shape):
    left, top, right, bottom = shape.box
    return {
        "image_id": scene.number,
        "category_id": shape.class_id + 1,
        "bbox": [left, top, right - left, bottom - top],
        "area": int(fill(shape.corners, scene.size).sum()),
        "segmentation": [shape.corners.ravel().tolist()],
    }


def _crowd(scene, shape):
    runs = rle.encode(np.asfortranarray(fill(shape.corners, scene.size), "u1"))
    segmentation = runs | {"counts": runs["counts"].decode()}
    return _instance(scene, shape) | {"iscrowd": 1, "segmentation": segmentation}


def _pose(scene, shape):
    keypoints = [number for x, y in shape.keypoints for number in (round(x), round(y), 2)]
    return _instance(scene, shape) | {"iscrowd": 0, "keypoints": keypoints, "num_keypoints": 3}


def _sample(group: str, path: Path, image: dict) -> Sample:
    size = (image["width"], image["height"])
    return Sample(f"{group}/{path.stem}", read_image(path), stated_sizes=[size])


def _add_labels(sample, annotations, categories, region_of):
    for annotation in annotations:
        if "caption" in annotation:
            sample.captions.append(annotation["caption"])
            continue
        colour = categories[annotation["category_id"]]["name"]
        left, top, width, height = annotation["bbox"]
        sample.boxes.append((colour, (left, top, left + width, top + height)))
        sample.regions.append((colour, region_of(annotation)))
        triples = np.reshape(annotation.get("keypoints", []), (-1, 3))
        sample.keypoints += [(colour, (x, y)) for x, y, visible in triples if visible]


LAYOUTS = {"coco": Layout(write_coco, load_coco), "lvis": Layout(write_lvis, load_lvis)}
