"""Each module writes a family of layouts as its makers do, and loads it as its users do."""

from . import (
    cityscapes,
    class_folders,
    coco,
    containers,
    hugging_face,
    labelme,
    masks,
    shards,
    voc,
    yolo,
)

_FAMILIES = (
    yolo,
    coco,
    voc,
    labelme,
    cityscapes,
    masks,
    class_folders,
    hugging_face,
    shards,
    containers,
)
LAYOUTS = {name: layout for family in _FAMILIES for name, layout in family.LAYOUTS.items()}
