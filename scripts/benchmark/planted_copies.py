"""How many planted copies `check` finds, and whether it pairs pictures that differ."""

import itertools
import json
import os
from collections import Counter

from PIL import Image, ImageOps

from .timing import imgbatch, seconds, table

_ORIENTATION, _TURN_RIGHT = 0x0112, 6


def _scaled(factor, filter, quality):
    def save(image, path):
        size = round(image.width * factor), round(image.height * factor)
        image.resize(size, filter).save(path, quality=quality)

    return save


def _stored_on_its_side(image, path):
    exif = Image.Exif()
    exif[_ORIENTATION] = _TURN_RIGHT
    image.transpose(Image.Transpose.ROTATE_90).save(path, quality=90, exif=exif)


KINDS = {
    "half size, JPEG 60": (".jpg", _scaled(0.5, Image.Resampling.BICUBIC, 60)),
    "3/4 size, JPEG 85": (".jpg", _scaled(0.75, Image.Resampling.LANCZOS, 85)),
    "enlarged, JPEG 75": (".jpg", _scaled(1.3, Image.Resampling.BILINEAR, 75)),
    "JPEG 50": (".jpg", lambda image, path: image.save(path, quality=50)),
    "WebP 80": (".webp", lambda image, path: image.save(path, quality=80)),
    "PNG": (".png", lambda image, path: image.save(path, compress_level=1)),
    "EXIF turned": (".jpg", _stored_on_its_side),
}


def plant(originals, folder, kinds=KINDS, every=1):
    """Link the originals into `folder`, and give some a copy. Returns each copy's kind by name."""
    folder.mkdir()
    planted, each_kind = {}, itertools.cycle(kinds.items())
    for number, path in enumerate(originals):
        os.symlink(path.resolve(), folder / f"{number:06}{path.suffix}")
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored).convert("RGBA")
        if number % every == 0 and image.getextrema()[-1] == (255, 255):
            kind, (suffix, save) = next(each_kind)
            save(image.convert("RGB"), folder / (name := f"{number:06}-copy{suffix}"))
            planted[name] = kind
    return planted


def _row(given, folder):
    originals = sorted(path for path in given.rglob("*") if path.is_file())
    planted, report = plant(originals, folder), folder.with_suffix(".json")
    seconds(imgbatch("check -q --report", report, folder))
    found, joined = Counter(), []
    for group in json.loads(report.read_text())["duplicates"]:
        files = Counter(int(name[:6]) for name in group["images"])
        copies = (name for name in group["images"] if name in planted)
        found.update(planted[name] for name in copies if files[int(name[:6])] > 1)
        if len(files) > 1:
            joined.append(" ~ ".join(originals[number].name for number in files))
    counts = Counter(planted.values())
    shares = (f"{found[kind]}/{counts[kind]}" for kind in KINDS)
    return given.name, *shares, f"{found.total() / counts.total():.1%}", "; ".join(joined) or "none"


def measure(bench):
    if not bench.distinct:
        print("\nNo copies were planted: give --distinct.")
        return
    rows = (_row(given, bench.scratch / f"planted-{n}") for n, given in enumerate(bench.distinct))
    table(("Pictures", *KINDS, "Found", "Originals paired"), rows)
