"""Tiles with their boxes, beside SAHI's `slice_coco`."""

import json

import numpy as np
from PIL import Image

from .timing import Command, imgbatch, interleaved, table

# SAHI saves at Pillow's default quality.
_TILE = "tile --size 640 --min-visibility 0.1 --quality 75 --device cpu --coco"
_SLICE_COCO = (
    "import sys; from sahi.slicing import slice_coco; "
    "slice_coco(sys.argv[1], sys.argv[2], 'coco', sys.argv[3], "
    "slice_height=640, slice_width=640, out_ext='.jpg')"
)
_BOXES = 50


def _coco(folder):
    random, images, shapes = np.random.default_rng(0), [], []
    for number, path in enumerate(sorted(folder.iterdir()), 1):
        with Image.open(path) as image:
            width, height = image.size
        images.append({"id": number, "file_name": path.name, "width": width, "height": height})
        corner = min(width, height) - 200
        for box in random.integers(
            (0, 0, 20, 20), (corner, corner, 200, 200), (_BOXES, 4)
        ).tolist():
            ids = {"id": len(shapes) + 1, "image_id": number, "category_id": 1}
            shapes.append(ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    return {"images": images, "annotations": shapes, "categories": [{"id": 1, "name": "thing"}]}


def measure(bench):
    if not bench.sahi:
        print("\nTiles were not timed: give --sahi.")
        return
    source = bench.pictures.folder("camera", count := bench.scaled(24))
    labels, out = bench.scratch / "tiles.json", bench.scratch / "out"
    labels.write_text(json.dumps(_coco(source)))
    commands = {
        "ours": imgbatch(_TILE, labels, out / "coco.json", source, out, out=out),
        "sahi": Command([bench.sahi, "-c", _SLICE_COCO, labels, source, out], out),
    }
    times = interleaved(commands, bench.rounds)
    job = f"{count} camera photos, {_BOXES} boxes each, to 640 tiles"
    row = job, f"{times['ours']:.2f} s", f"{times['sahi'] / times['ours']:.2f}x"
    table(("Job", "imgbatch", "SAHI"), [row])
