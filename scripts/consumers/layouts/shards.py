"""Tars, through webdataset: img2dataset's, and those that imgbatch packs from folders."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from ultralytics.utils.ops import xywhn2xyxy
from webdataset import TarWriter, WebDataset

from ..files import decode, encode, put
from ..found import Mask, Sample
from ..scenes import CLASSES, MASK_VALUES, splits
from ..trial import LETTERBOX, Layout
from . import masks, yolo

PACK = f"{LETTERBOX} --shard-size 4"
# img2dataset's table also lists what it could not fetch.
FAILED_ROW = {"key": "999999", "status": "failed_to_download", "error_message": "HTTP Error 404"}


def write_img2dataset(root):
    for shard, members in splits(("00000", "00001")).items():
        put(root / f"{shard}_stats.json", {"count": len(members) + 1, "successes": len(members)})
        with open(root / f"{shard}.tar", "wb") as file, TarWriter(file) as tar:
            for scene in members:
                contents = {"jpg": scene.picture(), "json": _facts(scene), "txt": scene.caption}
                encoded = {end: encode(content, f".{end}") for end, content in contents.items()}
                tar.write({"__key__": scene.name, **encoded})
        table = pa.Table.from_pylist([*map(_facts, members), FAILED_ROW])
        parquet.write_table(table, root / f"{shard}.parquet")


def load_img2dataset(root):
    for tar in sorted(root.glob("*.tar")):
        table = parquet.read_table(tar.with_suffix(".parquet")).to_pylist()
        rows = {row["key"]: row for row in table if row["status"] == "success"}
        for members in _read([tar]):
            key = members["__key__"]
            sample = Sample(key, decode(members["jpg"]), captions=[members["txt"].decode()])
            for facts in (json.loads(members["json"]), rows[key]):
                sample.captions.append(facts["caption"])
                sample.stated_sizes.append((facts["width"], facts["height"]))
            yield sample


def load_unpacked_yolo(root):
    """Named by the image alone, since keys have no split of their own."""
    for sample in yolo.load(root):
        sample.name = Path(sample.name).name
        yield sample


def load_packed_yolo(root):
    for sample, members in _packed(root):
        rows = np.array(members.get("yolo.txt", b"").split(), float).reshape(-1, 5)
        for row in rows:
            sample.boxes.append((CLASSES[int(row[0])], xywhn2xyxy(row[1:], *sample.picture.size)))
        yield sample


def load_packed_masks(root):
    for sample, members in _packed(root):
        if "masks.png" in members:
            sample.masks.append(Mask(decode(members["masks.png"]), MASK_VALUES))
        yield sample


def _facts(scene):
    width, height = scene.size
    return {
        "caption": scene.caption,
        "url": f"http://images.example/{scene.name}.jpg",
        "key": scene.name,
        "status": "success",
        "error_message": None,
        "width": width,
        "height": height,
        "original_width": 2 * width,
        "original_height": 2 * height,
        "exif": "{}",
    }


def _packed(root):
    for members in _read(sorted(root.rglob("*.tar"))):
        key = members["__key__"]
        if "jpg" not in members:
            raise ValueError(f"the sample {key} has no jpg")
        yield Sample(Path(key).name, decode(members["jpg"])), members


def _read(tars):
    return WebDataset([str(tar) for tar in tars], shardshuffle=False) if tars else []


LAYOUTS = {
    "img2dataset": Layout(write_img2dataset, load_img2dataset),
    "packed-yolo": Layout(yolo.write, load_unpacked_yolo, PACK, load_output=load_packed_yolo),
    "packed-masks": Layout(masks.write, masks.load, PACK, load_output=load_packed_masks),
}
