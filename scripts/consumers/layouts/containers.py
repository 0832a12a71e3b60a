"""Parquet as `datasets` writes and loads it, zips, and shards that are cut anew or repacked."""

import json
import shutil
from functools import partial
from pathlib import Path

import datasets
from webdataset import WebDataset

from ..files import decode, encode, put
from ..found import Mask, Sample
from ..scenes import CLASSES, MASK_VALUES, splits
from ..trial import LETTERBOX, Layout
from . import hugging_face, shards, yolo

FEATURES = datasets.Features(
    image=datasets.Image(),
    mask=datasets.Image(),
    text=datasets.Value("string"),
    width=datasets.Value("int32"),
    height=datasets.Value("int32"),
    objects={
        "bbox": datasets.List(datasets.List(datasets.Value("float32"), length=4)),
        "area": datasets.List(datasets.Value("float32")),
        "category": datasets.List(datasets.ClassLabel(names=CLASSES)),
    },
)
CARD = """---
configs:
- config_name: default
  data_files:
  - split: train
    path: data/train-*
  - split: test
    path: data/test-*
dataset_info:
  splits:
  - name: train
    num_bytes: 1000000
    num_examples: 5
  - name: test
    num_bytes: 1000000
    num_examples: 5
---
"""


def write_parquet(root):
    put(root / "README.md", CARD)
    for split, members in splits(("train", "test")).items():
        rows = datasets.Dataset.from_list(list(map(_row, members)), FEATURES)
        for part in range(2):
            rows.shard(2, part).to_parquet(root / f"data/{split}-0000{part}-of-00002.parquet")


def load_rows(root):
    """Of Parquet or of an imagefolder, which `load_dataset` tells apart."""
    for split, rows in _splits(root).items():
        undecoded = rows.cast_column("image", datasets.Image(decode=False))
        for row, file in zip(rows, undecoded["image"], strict=True):
            picture = decode(file["bytes"] or Path(file["path"]).read_bytes())
            yield _sample(f"{split}/{Path(file['path']).stem}", picture, row.get("mask"), row)


def load_rows_in_tars(root):
    for members in WebDataset([str(tar) for tar in root.rglob("*.tar")], shardshuffle=False):
        picture, mask = decode(members["jpg"]), decode(members["mask.png"])
        yield _sample(members["__key__"], picture, mask, json.loads(members["json"]))


def load_recut_img2dataset(root):
    for members in WebDataset([str(tar) for tar in root.glob("*.tar")], shardshuffle=False):
        yield _fetched(decode(members["jpg"]), members["txt"].decode(), members["json"])


def load_img2dataset_as_rows(root):
    for row in _splits(root)["train"]:
        yield _fetched(row["image"], row["text"], row["json"])


def write_classes(root):
    for split, members in splits(("train", "test")).items():
        for scene in members:
            put(root / split / scene.shapes[0].colour / f"{scene.name}.jpg", scene.picture())


def load_classes(root):
    for split, rows in _splits(root).items():
        undecoded = rows.cast_column("image", datasets.Image(decode=False))
        for row, file in zip(rows, undecoded["image"], strict=True):
            label = rows.features["label"].int2str(row["label"])
            yield Sample(f"{split}/{Path(file['path']).stem}", row["image"], captions=[label])


def write_zipped_yolo(root):
    yolo.write(root)
    shutil.move(shutil.make_archive(f"{root}-set", "zip", root), root / "set.zip")


def _splits(root):
    """With a cache of its own: `datasets` takes folders with one name and one card for the same."""
    return datasets.load_dataset(str(root), cache_dir=f"{root}-cache")


def _row(scene):
    boxes = [[*shape.box[:2], *(shape.box[2:] - shape.box[:2])] for shape in scene.shapes]
    return {
        "image": {"bytes": encode(scene.picture(), ".jpg"), "path": f"{scene.name}.jpg"},
        "mask": {"bytes": encode(scene.mask(), ".png"), "path": None},
        "text": scene.caption,
        "width": scene.size[0],
        "height": scene.size[1],
        "objects": {
            "bbox": boxes,
            "area": [width * height for *_, width, height in boxes],
            "category": [shape.class_id for shape in scene.shapes],
        },
    }


def _sample(name, picture, mask, row):
    sample = Sample(name, picture, captions=[row["text"]])
    sample.stated_sizes.append((row["width"], row["height"]))
    if mask:
        sample.masks.append(Mask(mask.copy(), MASK_VALUES))
    if objects := row.get("objects"):
        for category, (x, y, w, h) in zip(objects["category"], objects["bbox"], strict=True):
            sample.boxes.append((CLASSES[category], (x, y, x + w, y + h)))
    return sample


def _fetched(picture, caption, described):
    facts = json.loads(described)
    size = facts["width"], facts["height"]
    return Sample(facts["key"], picture, captions=[caption], stated_sizes=[size])


def _from_parquet(options, load_output=None, image_format=None):
    arguments = f"{LETTERBOX} {options}"
    return Layout(
        write_parquet, load_rows, arguments, load_output=load_output, image_format=image_format
    )


PACK = f"{LETTERBOX} --pack parquet"
LAYOUTS = {
    "parquet": _from_parquet("--format webp", image_format="WEBP"),
    "parquet-recut": _from_parquet("--shard-size 2"),
    "parquet-unpacked": _from_parquet("--unpack"),
    "parquet-to-tars": _from_parquet("--pack tar --shard-size 2", load_rows_in_tars),
    "packed-table": Layout(
        partial(hugging_face.write, put_table=hugging_face.put_csv), load_rows, PACK
    ),
    "packed-classes": Layout(write_classes, load_classes, PACK),
    "tars-recut": Layout(shards.write_img2dataset, load_recut_img2dataset, shards.PACK),
    "tars-to-parquet": Layout(
        shards.write_img2dataset, load_recut_img2dataset, PACK, load_output=load_img2dataset_as_rows
    ),
    "zipped-yolo": Layout(write_zipped_yolo, yolo.load, entry="set.zip"),
}
