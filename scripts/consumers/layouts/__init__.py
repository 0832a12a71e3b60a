"""Each module writes a family of layouts as its makers do, and loads it as its users do."""

from . import cityscapes, class_folders, coco, hugging_face, labelme, masks, shards, voc, yolo

LAYOUTS = {
    name: layout
    for family in (yolo, coco, voc, labelme, cityscapes, masks, class_folders, hugging_face, shards)
    for name, layout in family.LAYOUTS.items()
}
