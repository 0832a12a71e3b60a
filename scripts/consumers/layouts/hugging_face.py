"""Hugging Face's imagefolder, whose table must follow the images to their new names."""

import csv
import json
from functools import partial
from pathlib import Path

from datasets import Image, load_dataset

from ..files import put, put_lines, read_image
from ..found import Sample
from ..scenes import splits
from ..trial import LETTERBOX, Layout


def put_jsonl(folder, rows):
    put_lines(folder / "metadata.jsonl", map(json.dumps, rows))


def put_csv(folder, rows):
    with open(folder / "metadata.csv", "w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)


def write(root, put_table):
    for split, members in splits(("train", "test")).items():
        rows = []
        for scene in members:
            name, (width, height) = f"{scene.name}.jpg", scene.size
            put(root / split / name, scene.picture())
            rows.append(
                {"file_name": name, "text": scene.caption, "width": width, "height": height}
            )
        put_table(root / split, rows)


def load(root):
    for split, rows in load_dataset("imagefolder", data_dir=str(root)).items():
        for row in rows.cast_column("image", Image(decode=False)):
            path = Path(row["image"]["path"])
            sample = Sample(f"{split}/{path.stem}", read_image(path))
            if "text" in row:  # a folder with no table still loads
                sample.captions.append(row["text"])
                sample.stated_sizes.append((row["width"], row["height"]))
            yield sample


LAYOUTS = {
    name: Layout(
        partial(write, put_table=put_table), load, f"{LETTERBOX} --format webp", image_format="WEBP"
    )
    for name, put_table in {"imagefolder-jsonl": put_jsonl, "imagefolder-csv": put_csv}.items()
}
