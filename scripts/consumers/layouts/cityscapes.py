"""Cityscapes, with three masks for each image, through torchvision."""

from pathlib import Path

from PIL import Image
from torchvision.datasets import Cityscapes

from ..files import put, read_image
from ..found import Mask, Sample
from ..scenes import COLOURS, MASK_VALUES, splits
from ..trial import Layout

CITIES = {"train": "aachen", "val": "lindau"}
INSTANCE_VALUES = {colour: 1000 * value + 1 for colour, value in MASK_VALUES.items()}
COLOUR_VALUES = {colour: (*value, 255) for colour, value in COLOURS.items()}
TARGETS = {"semantic": MASK_VALUES, "instance": INSTANCE_VALUES, "color": COLOUR_VALUES}


def write(root):
    for split, members in splits(CITIES).items():
        for scene in members:
            stem = f"{split}/{CITIES[split]}/{CITIES[split]}_{scene.name}_000019"
            put(root / f"leftImg8bit/{stem}_leftImg8bit.png", scene.picture())
            targets = {
                "labelIds.png": scene.mask(),
                "instanceIds.png": scene.mask(INSTANCE_VALUES, "I").convert("I;16"),
                "color.png": scene.paint(Image.new("RGBA", scene.size, "black"), COLOUR_VALUES),
                "polygons.json": _polygons(scene),
            }
            for ending, content in targets.items():
                put(root / f"gtFine/{stem}_gtFine_{ending}", content)


def load(root):
    for split in CITIES:
        dataset = Cityscapes(root, split, target_type=list(TARGETS))
        for path, (_, targets) in zip(map(Path, dataset.images), dataset, strict=True):
            pairs = zip(targets, TARGETS.values(), strict=True)
            masks = [Mask(target.copy(), values) for target, values in pairs]
            yield Sample(f"{split}/{path.stem}", read_image(path), masks=masks)


def _polygons(scene):
    width, height = scene.size
    objects = [
        {"label": shape.colour, "polygon": shape.corners.astype(int).tolist()}
        for shape in scene.shapes
    ]
    return {"imgHeight": height, "imgWidth": width, "objects": objects}


LAYOUTS = {"cityscapes": Layout(write, load)}
