"""Cityscapes' polygon files, whose coordinates are the numbers of pixels, from 0."""

from imgbatch.errors import SampleError
from imgbatch.labels.coordinates import refuse_coordinates
from imgbatch.labels.json_text import Json, pairs, rounded
from imgbatch.labels.labelme import label_of
from imgbatch.labels.mover import Mover
from imgbatch.labels.output import Output
from imgbatch.labels.statements import declared_size


def is_cityscapes(document: object) -> bool:
    if not (isinstance(document, dict) and {"imgWidth", "imgHeight"} <= document.keys()):
        return False
    objects = document.get("objects")
    return isinstance(objects, list) and all(
        isinstance(o, dict) and "polygon" in o for o in objects
    )


def move_cityscapes(document: Json, output: Output) -> Json:
    mover = output.mover(declared_size(document["imgWidth"], document["imgHeight"]))
    refuse_coordinates(document, mover, output.settings.as_is, known=("objects",))
    objects = []
    for number, each in mover.objects(enumerate(document["objects"], 1), label_of):
        try:
            refuse_coordinates(each, mover, output.settings.as_is, known=("polygon",))
            if polygon := _moved(each["polygon"], mover):
                objects.append(each | {"polygon": polygon})
        except SampleError as error:
            raise SampleError(f"object {number}: {error.cause}", error.remedy) from None
    if mover.is_still:
        return document
    width, height, _ = mover.size
    return document | {"imgWidth": width, "imgHeight": height, "objects": objects}


def _moved(polygon: object, mover: Mover) -> list[list[float]]:
    points = pairs(polygon, "its polygon")
    if not points:
        return []
    are_whole = all(isinstance(value, int) for point in points for value in point)
    width, height, _ = mover.size
    moved = [
        (min(max(x - 0.5, 0), width - 1), min(max(y - 0.5, 0), height - 1))
        for x, y in mover.outline([(x + 0.5, y + 0.5) for x, y in points])
    ]
    return [[round(x), round(y)] if are_whole else rounded(x, y) for x, y in moved]
