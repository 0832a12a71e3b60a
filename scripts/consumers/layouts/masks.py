"""Plain images/ beside masks/, through ultralytics."""

from pathlib import Path

from ultralytics.data.dataset import SemanticDataset

from ..files import put, read_image
from ..found import Mask, Sample
from ..scenes import MASK_VALUES, scenes
from ..trial import Layout


def write(root):
    for scene in scenes():
        put(root / f"images/{scene.name}.jpg", scene.picture())
        put(root / f"masks/{scene.name}.png", scene.mask())


def load(root):
    # Any value is a class to the consumer, so that new ones are reported and not skipped.
    settings = {"nc": 255, "names": {value: str(value) for value in range(255)}}
    for label in SemanticDataset(str(root / "images"), data=settings, augment=False).labels:
        mask = Mask(read_image(label["mask_file"]), MASK_VALUES)
        yield Sample(Path(label["im_file"]).stem, read_image(label["im_file"]), masks=[mask])


LAYOUTS = {"masks": Layout(write, load)}
