"""The dataset under samples/ is what its script draws, and its labels agree."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.labels import datasets as data
from tests.labels.datasets import MASKS, YOLO, errors, run
from tests.support import pixels, tree

ROOT = Path(__file__).parents[2]


def test_the_script_draws_the_committed_samples():
    subprocess.run([sys.executable, ROOT / "scripts/make-samples", "drawn"], check=True)
    drawn, committed = tree("drawn"), tree(ROOT / "samples")
    assert list(drawn) == list(committed)
    for name in drawn:
        if name.endswith(".txt"):
            assert drawn[name] == committed[name]
        else:  # another build of an encoder may give other bytes
            gap = pixels(f"drawn/{name}").astype(int) - pixels(ROOT / "samples" / name)
            assert np.abs(gap).mean() < 0.5


def test_each_box_holds_its_class_in_the_mask():
    yolo, masks = ((ROOT / "samples" / source, target) for source, target in (YOLO, *MASKS))
    records = run("letterbox --size 640", ROOT / "samples/images", yolo=yolo, masks=[masks])
    assert not errors(records)
    for stem in (name.partition(".")[0] for name in records):
        mask = pixels(f"out/masks/{stem}.png")
        for row in data.yolo_rows(stem):
            box = data.yolo_box(row, (640, 640))
            around = np.round(box).astype(int) + np.array([-8, -8, 8, 8])
            found = Image.fromarray(mask == row[0] + 1).crop(around.tolist()).getbbox()
            np.testing.assert_allclose(found + np.tile(around[:2], 2), box, atol=6)
