"""A small scraped set with one sample for each rule, in any container."""

import io
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.scale.archives import encoded, make_tar, put
from tests.support import photo

RULES = ("smaller-than=32", "aspect-over=3", "blank", "duplicates", "near-duplicates")
FLAGS = " ".join(f"--drop {rule}" for rule in RULES)
KEPT = ["b", "d", "g", "h", "j"]
# Each with its rule and its twin.
DROPPED = {
    "a": ("near-duplicates", "h"),
    "c": ("smaller-than=32", None),
    "e": ("aspect-over=3", None),
    "f": ("blank", None),
    "i": ("duplicates", "b"),
}


def scraped():
    """The bytes of each JPEG, by its stem."""
    images = {name: photo(160, 120, seed) for seed, name in enumerate(KEPT)}
    images["a"] = images["h"].resize((120, 90))
    images["c"] = photo(60, 31, 10)
    images["e"] = photo(121, 40, 11)
    images["f"] = Image.new("RGB", (80, 60), "teal")
    images["i"] = images["b"]
    return {name: encoded(images[name]) for name in sorted(images)}


def members(names=None):
    return [
        member
        for name, data in scraped().items()
        if names is None or name in names
        for member in ((f"{name}.jpg", data), (f"{name}.txt", f"about {name}".encode()))
    ]


def as_folder():
    for name, data in members():
        put(f"in/{name}", data)
    return "in"


def as_tars():
    make_tar("in/0.tar", members("abcde"))
    make_tar("in/1.tar", members("fghij"))
    return "in"


def as_zip():
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name, data in members():
            archive.writestr(name, data)
    return "in.zip"


def as_parquet():
    rows = [
        {"image": {"bytes": data, "path": f"{name}.jpg"}, "text": f"about {name}"}
        for name, data in scraped().items()
    ]
    write_parquet("in/train-0.parquet", rows[:5])
    write_parquet("in/train-1.parquet", rows[5:])
    return "in"


SOURCES = {"folder": as_folder, "tars": as_tars, "zip": as_zip, "parquet": as_parquet}


def write_parquet(path, rows, metadata=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), path)


def stem(name):
    return name and Path(name).stem


def dropped(records):
    """As DROPPED has them. `records` are Records or their JSON."""
    fields = (each if isinstance(each, dict) else each._asdict() for each in records)
    return {
        stem(each["input"]): (each["notes"][0], stem(each["twin"]))
        for each in fields
        if each["status"] == "filtered"
    }


def as_jpeg(image, quality):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)
