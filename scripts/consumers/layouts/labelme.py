"""labelme's JSON beside each image, through supervision."""

import json
from base64 import b64decode, b64encode

from supervision import DetectionDataset

from ..files import decode, encode, put
from ..scenes import scenes
from ..trial import Layout
from .detections import samples_of


def write(root):
    for scene in scenes():
        picture = scene.picture()
        # Some files have polygons and embed their picture; the others have rectangles.
        detailed = scene.number % 2
        put(root / f"{scene.name}.jpg", picture)
        annotation = {
            "version": "5.5.0",
            "flags": {},
            "shapes": [_shape(shape, detailed) for shape in scene.shapes],
            "imagePath": f"{scene.name}.jpg",
            "imageData": b64encode(encode(picture, ".jpg")).decode() if detailed else None,
            "imageHeight": picture.height,
            "imageWidth": picture.width,
        }
        put(root / f"{scene.name}.json", annotation)


def load(root):
    for sample in samples_of(DetectionDataset.from_labelme(str(root), str(root))):
        annotation = json.loads((root / f"{sample.name}.json").read_bytes())
        sample.stated_sizes.append((annotation["imageWidth"], annotation["imageHeight"]))
        # labelme itself needs this key, and prefers its picture to the file.
        if embedded := annotation["imageData"]:
            sample.stated_sizes.append(decode(b64decode(embedded)).size)
        yield sample


def _shape(shape, as_polygon):
    return {
        "label": shape.colour,
        "points": (shape.corners if as_polygon else shape.box.reshape(2, 2)).tolist(),
        "group_id": None,
        "shape_type": "polygon" if as_polygon else "rectangle",
        "flags": {},
    }


LAYOUTS = {"labelme": Layout(write, load)}
