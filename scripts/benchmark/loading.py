"""From a file's bytes to an array, one image a call, beside Pillow and torchvision's transforms."""

import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from imgbatch import Pipeline
from imgbatch.steps.presets import PRESETS

from .timing import HERE, table

_FLIP = "flip --horizontal --probability 0.5"
_NORMALIZE = ("normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", "permute --to CHW")
_STEPS = {
    "crop": PRESETS["imagenet"],
    "validate": (*PRESETS["imagenet"], *_NORMALIZE),
    "train": ("random-resized-crop --size 224", _FLIP, *_NORMALIZE),
    "small": ("random-resized-crop --size 32", _FLIP, *_NORMALIZE),
}
_ROWS = {
    "Web JPEGs: resize 256, crop 224": ("crop", "web", 888),
    "Web JPEGs: resize 256, crop 224, normalize": ("validate", "web", 888),
    "Web JPEGs: random crop 224, flip, normalize": ("train", "web", 888),
    "64x64 JPEGs: random crop 32, flip, normalize": ("small", "thumbnails", 4000),
    "Camera JPEGs: resize 256, crop 224, normalize": ("validate", "camera", 24),
    "PNGs: resize 256, crop 224, normalize": ("validate", "png", 120),
}


def _seconds(results):
    start = time.perf_counter()
    for _ in results:
        pass
    return time.perf_counter() - start


def _row(bench, title, transform, kind, count):
    folder, saved = bench.pictures.folder(kind, count), bench.scratch / "first.npy"
    files = [path.read_bytes() for path in sorted(folder.iterdir())]
    # Pillow leaves a photo as it is stored.
    load = Pipeline(_STEPS[transform], color="rgb", auto_orient=False).to_array
    peer = [bench.torchvision, HERE / "peers/with_torchvision.py", transform, folder, saved]
    first, rounds = load(files[0]), []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(bench.rounds):
            theirs = float(subprocess.check_output(peer))
            ours = _seconds(map(load, files))
            twice_over = max(pool.map(_seconds, [map(load, files), map(load, files)]))
            rounds.append((theirs, ours, twice_over / 2))
    if _FLIP not in _STEPS[transform]:
        np.testing.assert_array_equal(first, np.load(saved), strict=True)
    theirs, ours, threaded = map(statistics.median, zip(*rounds, strict=True))
    return title, f"{ours / count * 1e3:.2f}", f"{theirs / ours:.2f}x", f"{ours / threaded:.2f}x"


def measure(bench):
    if not bench.torchvision:
        print("\nThe loader was not timed: give --torchvision.")
        return
    header = ("`to_array` on bytes", "ms an image", "Pillow and torchvision", "Gain of two threads")
    rows = ((title, *row) for title, row in _ROWS.items() if bench.wants(title))
    table(header, (_row(bench, *row) for row in rows))
