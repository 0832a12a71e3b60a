"""Shrink the images of a Parquet dataset as its users do: `map`, Pillow, a process a core."""

import io
import os
import sys
from pathlib import Path

import datasets
from driver import QUALITY
from PIL import Image


def shrunk(row):
    image = row["image"]
    scale = int(sys.argv[3]) / min(image.size)
    size = round(image.width * scale), round(image.height * scale)
    # Left to itself, `datasets` would store the new picture as a PNG, which takes far longer.
    image.resize(size, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=QUALITY)
    return {"image": {"bytes": file.getvalue(), "path": None}}


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:3])
    datasets.disable_progress_bars()
    files = sorted(map(str, source.glob("*.parquet")))
    rows = datasets.Dataset.from_parquet(files, cache_dir=str(out / "cache"))
    rows.map(shrunk, num_proc=len(os.sched_getaffinity(0))).to_parquet(out / "rows.parquet")
