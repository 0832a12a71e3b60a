"""What the quick paths cost: the pixels of `--fast`, and the size of PNGs."""

import io

import numpy as np
from PIL import Image

from .timing import imgbatch, seconds, table

_SIDES = (32, 64, 128, 224, 256, 384, 512)


def _outputs(bench, kind, options):
    out = bench.scratch / "out"
    seconds(imgbatch(options, bench.pictures.originals(kind)[0].parent, out, out=out))
    return sorted(out.glob("[!.]*"))


def _decibels(bench, kind):
    for side in _SIDES:
        exact, fast = (
            [np.load(path) for path in _outputs(bench, kind, f"resize --shorter {side} {more}")]
            for more in ("--format npy", "--format npy --fast")
        )
        errors = (np.mean((a.astype(float) - b) ** 2) for a, b in zip(exact, fast, strict=True))
        yield from (10 * np.log10(255**2 / error) for error in errors if error)


def _over_pillows_size(path):
    with Image.open(path) as image:
        image.save(stream := io.BytesIO(), "png")
    return path.stat().st_size / stream.tell() - 1


def _rows(bench):
    for kind in ("camera", "web"):
        if found := sorted(_decibels(bench, kind)):
            yield f"PSNR of `--fast`, {kind}", f"{np.median(found):.1f} dB", f"{found[0]:.1f} dB"
    for kind in ("png", "masks"):
        growth = list(map(_over_pillows_size, _outputs(bench, kind, "resize --shorter 256")))
        yield f"PNG size over Pillow's, {kind}", f"{np.median(growth):+.0%}", f"{max(growth):+.0%}"


def measure(bench):
    table(("Measure", "Median", "Worst"), _rows(bench))
