"""A folder for each class, or for each of a LoRA's concepts, through torchvision."""

from dataclasses import replace
from pathlib import Path

from torchvision.datasets import ImageFolder

from ..files import put, read_image
from ..found import Sample
from ..scenes import scenes
from ..trial import Layout

LIKE_A_YOLO_ROW = "1 0.5 0.5 0.25 0.25"


def write_face_masks(root):
    """The classes share names and sizes, as images and their masks would."""
    for scene in scenes():
        put(root / f"face/{scene.name}.jpg", scene.picture())
        put(root / f"mask/{scene.name}.jpg", replace(scene, shapes=scene.shapes[1:]).picture())


def write_lora(root):
    for scene in scenes():
        stem = f"10_sks shape/{scene.name}"
        put(root / f"{stem}.{'png' if scene.number % 2 else 'jpg'}", scene.picture())
        put(root / f"{stem}.txt", LIKE_A_YOLO_ROW if scene.number == 1 else scene.caption)


def load(root):
    dataset = ImageFolder(root)
    for file, class_id in dataset.samples:
        path = Path(file)
        sample = Sample(f"{dataset.classes[class_id]}/{path.stem}", read_image(path))
        if (caption := path.with_suffix(".txt")).exists():
            sample.captions.append(caption.read_text("utf-8"))
        yield sample


LAYOUTS = {
    "class-called-mask": Layout(write_face_masks, load),
    "lora": Layout(write_lora, load, "bucket --area 320x320 --multiple 32"),
}
