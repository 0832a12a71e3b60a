"""Pascal VOC's development kit, through torchvision."""

from pathlib import Path

import numpy as np
from PIL import ImageFilter
from torchvision.datasets import VOCDetection, VOCSegmentation

from ..files import put, put_lines, read_image
from ..found import Mask, Sample
from ..scenes import CLASSES, MASK_VALUES, splits
from ..trial import Layout

SPLITS = splits()
YEAR = "VOCdevkit/VOC2012"
OBJECT_VALUES = {colour: index + 1 for index, colour in enumerate(CLASSES)}
MASK_FOLDERS = {"SegmentationClass": MASK_VALUES, "SegmentationObject": OBJECT_VALUES}
VOID = 255
PALETTE = [level for index in range(256) for level in (index * 37 % 256, index * 91 % 256, index)]
EDGES = ("xmin", "ymin", "xmax", "ymax")
COUNTED_FROM_ONE = (1, 1, 0, 0)


def write(root):
    year = root / YEAR
    for split, members in SPLITS.items():
        for scene in members:
            put(year / f"JPEGImages/{scene.name}.jpg", scene.picture())
            put(year / f"Annotations/{scene.name}.xml", _annotation(scene))
        segmented = members[:3]  # as in VOC, only some
        for scene in segmented:
            for folder, values in MASK_FOLDERS.items():
                put(year / f"{folder}/{scene.name}.png", _outlined_mask(scene, values))
        put_lines(year / f"ImageSets/Main/{split}.txt", (scene.name for scene in members))
        put_lines(year / f"ImageSets/Main/red_{split}.txt", map(_presence_of_red, members))
        put_lines(year / f"ImageSets/Segmentation/{split}.txt", (scene.name for scene in segmented))


def load_detection(root):
    for split in SPLITS:
        for _, target in VOCDetection(root, image_set=split):
            annotation = target["annotation"]
            path = root / YEAR / "JPEGImages" / annotation["filename"]
            size = tuple(int(annotation["size"][side]) for side in ("width", "height"))
            sample = Sample(f"{split}/{path.stem}", read_image(path), stated_sizes=[size])
            for each in annotation["object"]:
                edges = [int(each["bndbox"][edge]) for edge in EDGES]
                sample.boxes.append((each["name"], np.subtract(edges, COUNTED_FROM_ONE)))
            yield sample


def load_segmentation(root):
    for split in SPLITS:
        dataset = VOCSegmentation(root, image_set=split)
        for path, (_, classes) in zip(map(Path, dataset.images), dataset, strict=True):
            objects = read_image(root / YEAR / f"SegmentationObject/{path.stem}.png")
            masks = [Mask(classes.copy(), MASK_VALUES), Mask(objects, OBJECT_VALUES)]
            yield Sample(f"{split}/{path.stem}", read_image(path), masks=masks)


def _annotation(scene):
    width, height = scene.size
    return _elements(
        annotation=_elements(
            folder="VOC2012",
            filename=f"{scene.name}.jpg",
            size=_elements(width=width, height=height, depth=3),
        )
        + "".join(map(_object, scene.shapes))
    )


def _object(shape):
    edges = shape.box.round().astype(int) + COUNTED_FROM_ONE
    box = _elements(**dict(zip(EDGES, edges, strict=True)))
    facts = _elements(name=shape.colour, pose="Unspecified", truncated=0, difficult=0, bndbox=box)
    return _elements(object=facts)


def _elements(**contents):
    return "".join(f"<{tag}>{content}</{tag}>\n" for tag, content in contents.items())


def _outlined_mask(scene, values):
    grown = scene.mask(dict.fromkeys(CLASSES, VOID)).filter(ImageFilter.MaxFilter(5))
    mask = scene.paint(grown, values)
    mask.putpalette(PALETTE)
    return mask


def _presence_of_red(scene):
    present = any(shape.colour == "red" for shape in scene.shapes)
    return f"{scene.name} {1 if present else -1:2}"


LAYOUTS = {
    "voc-detection": Layout(write, load_detection),
    "voc-segmentation": Layout(write, load_segmentation),
}
