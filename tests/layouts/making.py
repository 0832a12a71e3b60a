"""Small datasets. Every picture is 100x50, so that padding it square moves it down by 25."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from imgbatch import Pipeline
from tests.labels.datasets import write
from tests.support import noise, photo, pixels, save

ROW, MOVED_ROW = "0 0.5 0.2 0.2 0.2\n", "0 0.500000 0.350000 0.200000 0.100000\n"


def class_map(mode="L"):
    classes = np.zeros((50, 100), np.uint8)
    classes[5:30, 9:43], classes[22:45, 35:83] = 5, 15
    image = Image.fromarray(classes)
    if mode in ("P", "RGB"):
        image.putpalette(noise(16, 1).tobytes())
    return image.convert(mode)


def put(files, folder="in"):
    """A value is a picture, a JSON document, text or bytes; None stands for a photo."""
    for seed, (name, content) in enumerate(files.items()):
        path = Path(folder, name)
        if content is None or isinstance(content, Image.Image):
            save(content or photo(100, 50, seed), path)
        else:
            write(path, json.dumps(content) if isinstance(content, dict) else content)


def coco(*names, box=(10, 5, 20, 10)):
    images = [{"id": n, "file_name": f, "width": 100, "height": 50} for n, f in enumerate(names)]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": box} for n in range(len(names))]
    return {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "thing"}]}


def run(steps="pad-square", source="in", target="out", **options):
    """The survey of a run in which nothing fails."""
    with Pipeline(steps, jobs=0, device="cpu", **options).run(source, target) as running:
        assert [record.error for record in running if record.error] == []
    return running.survey


def text(name):
    return Path("out", name).read_text()


def assert_moved_as_mask(name, source=None, size=(33, 17)):
    """After `resize --size 33x17`."""
    expected = Image.open(Path("in", source or name)).resize(size, Image.Resampling.NEAREST)
    np.testing.assert_array_equal(pixels(f"out/{name}"), pixels(expected))


def assert_filtered(name, size=(33, 17)):
    with Image.open(Path("in", name)) as image:
        expanded = image.convert({"P": "RGB", "1": "L"}.get(image.mode, image.mode))
    np.testing.assert_array_equal(pixels(f"out/{name}"), pixels(expanded.resize(size)))
