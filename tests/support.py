"""Make images, run the command, and read what it wrote."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from imgbatch import Pipeline
from tests import warm

COMMAND = [sys.executable, "-m", "imgbatch"]
ORIENTATION_TAG = 0x0112


class Result(subprocess.CompletedProcess):
    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def start_imgbatch(line, *, cold=False, **options):
    """A `Popen`: a fork of a warm process, unless `cold` or the options call for a new interpreter.

    `line` is split as a shell would.
    """
    words = shlex.split(line) if isinstance(line, str) else line
    forked = None if cold else warm.fork(words, **options)
    return forked or subprocess.Popen([*COMMAND, *words], **options)


def run_imgbatch(line, *, status=0, input=None, **options):
    """The output is bytes; the messages are text."""
    options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
    with start_imgbatch(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            output, messages = process.communicate(input, timeout=300)
        finally:
            process.kill()
    result = Result(process.args, process.returncode, output, messages.decode())
    assert "Traceback" not in result.stderr, result.stderr
    assert "met a bug" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


def run_here(steps, source="in", target="out", **options):
    """The records of a run in this process."""
    return list(Pipeline(steps, **{"jobs": 0, "device": "cpu"} | options).run(source, target))


def noise(width, height, mode="RGB", seed=0):
    shape = (height, width, Image.getmodebands(mode))
    pixels = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def photo(width, height, seed=0):
    """Smooth, like a photograph, and different everywhere."""
    coarse = noise(width // 24 + 2, height // 24 + 2, seed=seed)
    return coarse.resize((width, height), Image.Resampling.BICUBIC)


def save(image, path, orientation=None, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ORIENTATION_TAG] = orientation
    image.save(path, **options)
    return path


def make_photos(folder, count, extension="jpg"):
    """Of mixed sizes, named 000, 001, ..."""
    return [
        save(photo(40 + 7 * (n % 9), 30 + 11 * (n % 5), n), f"{folder}/{n:03}.{extension}")
        for n in range(count)
    ]


def pixels(image):
    if isinstance(image, Image.Image | np.ndarray):
        return np.asarray(image)
    with Image.open(image) as opened:
        return np.asarray(opened)


def assert_same(actual, expected):
    np.testing.assert_array_equal(pixels(actual), pixels(expected), strict=True)


def tree(folder, hidden=False):
    """Each file's bytes, by its relative path."""
    paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(paths)
        if hidden or not path.name.startswith(".")
    }
