"""YOLO, as ultralytics, Roboflow and darknet lay it out."""

from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from supervision import DetectionDataset
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset
from ultralytics.utils.ops import xywhn2xyxy, xyxy2xywhn

from ..files import put, put_lines, read_image
from ..found import Sample
from ..scenes import CLASSES, HEXAGON, RECTANGLE, Scene, fill, scenes, splits
from ..trial import Layout
from .detections import samples_of

BACKGROUND = Scene(999, (400, 300), [])


def box_numbers(shape, size):
    return xyxy2xywhn(shape.box, *size)


def polygon_numbers(shape, size):
    return (shape.corners / size).ravel()


def pose_numbers(shape, size):
    visible = [(x, y, 2) for x, y in shape.keypoints / size]
    return [*box_numbers(shape, size), *np.ravel(visible)]


def put_labels(path, scene, numbers=box_numbers):
    rows = [(shape.class_id, *numbers(shape, scene.size)) for shape in scene.shapes]
    put_lines(path, (" ".join(f"{number:g}" for number in row) for row in rows))


def put_yaml(root, **settings):
    defaults = {"train": "images/train", "val": "images/val", "names": dict(enumerate(CLASSES))}
    put(root / "data.yaml", yaml.safe_dump(defaults | settings, sort_keys=False))


def write(root, numbers=box_numbers, outline=HEXAGON, **settings):
    for split, members in splits(outline=outline).items():
        for scene in members:
            put(root / f"images/{split}/{scene.name}.jpg", scene.picture())
            put_labels(root / f"labels/{split}/{scene.name}.txt", scene, numbers)
    put(root / f"images/train/{BACKGROUND.name}.jpg", BACKGROUND.picture())
    put_yaml(root, **settings)


def write_with_absolute_path(root):
    write(root, path=str(root))


def write_with_lists(root):
    write(root, train="train.txt", val="val.txt")
    # The two kinds of line that ultralytics finds from any working folder.
    train, val = (sorted(root.glob(f"images/{split}/*")) for split in ("train", "val"))
    put_lines(root / "train.txt", (f"./{path.relative_to(root)}" for path in train))
    put_lines(root / "val.txt", map(str, val))


def write_roboflow(root):
    for split, members in splits(("train", "valid", "test")).items():
        for scene in members:
            stem = f"{scene.name}_jpg.rf.{scene.number:032x}"
            put(root / f"{split}/images/{stem}.jpg", scene.picture())
            put_labels(root / f"{split}/labels/{stem}.txt", scene)
    put(root / "README.roboflow.txt", "Shapes are annotated in YOLOv8 format.\n")
    folders = {"train": "../train/images", "val": "../valid/images", "test": "../test/images"}
    put_yaml(root, **folders, nc=len(CLASSES), names=CLASSES, roboflow={"project": "shapes"})


def write_darknet(root):
    for scene in scenes():
        put(root / f"data/obj/{scene.name}.jpg", scene.picture())
        put_labels(root / f"data/obj/{scene.name}.txt", scene)
    put_lines(root / "data/train.txt", (f"data/obj/{scene.name}.jpg" for scene in scenes()))
    put_lines(root / "data/obj.names", CLASSES)
    settings = ["train  = data/train.txt", "names = data/obj.names", "backup = backup/"]
    put_lines(root / "data/obj.data", [f"classes= {len(CLASSES)}", *settings])


def load(root, task="detect"):
    """Leaves `.cache` files beside the labels, as training does."""
    settings = check_det_dataset(root / "data.yaml", autodownload=False)
    for split in ("train", "val", "test"):
        if split in settings:
            yield from _load_split(settings, split, task)


def load_oriented(root):
    yield from load(root, "obb")
    # Unlike ultralytics, supervision insists on four corners.
    yield from _load_with_supervision(root, "images/val", "labels/val", is_obb=True)


def load_roboflow(root):
    yield from load(root)
    yield from _load_with_supervision(root, "valid/images", "valid/labels")


def load_darknet(root):
    """ultralytics stands in for darknet: it reads the same lists, from the working folder."""
    with chdir(root):
        lines = Path("data/obj.data").read_text().splitlines()
        settings = dict(map(str.strip, line.split("=")) for line in lines if line)
        names = dict(enumerate(Path(settings["names"]).read_text().split()))
        return list(_load_split(settings | {"names": names}, "train", "detect"))


def _load_split(settings, split, task):
    for label in YOLODataset(settings[split], data=settings, task=task, augment=False).labels:
        picture = read_image(label["im_file"])
        colours = [settings["names"][int(class_id)] for class_id in label["cls"].ravel()]
        sample = Sample(f"{split}/{Path(label['im_file']).stem}", picture)
        sample.boxes += zip(colours, xywhn2xyxy(label["bboxes"], *picture.size), strict=True)
        for colour, polygon in zip(colours, label["segments"], strict=False):
            sample.regions.append((colour, fill(polygon * picture.size, picture.size)))
        if task == "pose":
            for colour, pose in zip(colours, label["keypoints"], strict=True):
                visible = pose[pose[:, 2] > 0, :2] * picture.size
                sample.keypoints += [(colour, point) for point in visible]
        yield sample


def _load_with_supervision(root, images, labels, is_obb=False):
    paths = (str(root / name) for name in (images, labels, "data.yaml"))
    return samples_of(DetectionDataset.from_yolo(*paths, is_obb=is_obb))


LAYOUTS = {
    "yolo-detect": Layout(write_with_absolute_path, load, entry="data.yaml"),
    "yolo-lists": Layout(write_with_lists, load),
    "yolo-segment": Layout(partial(write, numbers=polygon_numbers), partial(load, task="segment")),
    "yolo-pose": Layout(
        partial(write, numbers=pose_numbers, kpt_shape=[3, 3], flip_idx=[0, 2, 1]),
        partial(load, task="pose"),
    ),
    "yolo-obb": Layout(partial(write, numbers=polygon_numbers, outline=RECTANGLE), load_oriented),
    "yolo-roboflow": Layout(write_roboflow, load_roboflow),
    "darknet": Layout(write_darknet, load_darknet),
}
