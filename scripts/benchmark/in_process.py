"""Pixels that are already in memory: the resampler alone, and the Python API."""

import subprocess
import time

import numpy as np
from PIL import Image

from imgbatch import Pipeline, Resize
from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.plan.geometry import Size
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer

from . import pillow_simd
from .pictures import made_up
from .timing import table

_SHAPES = [
    ((500, 375), (341, 256), 100),
    ((500, 375), (683, 512), 60),
    ((3264, 2448), (683, 512), 8),
]
_TIME_SIMD = """
import os, timeit
from PIL import Image
image = Image.frombytes("RGB", {0}, os.urandom({0}[0] * {0}[1] * 3))
print(min(timeit.repeat(lambda: image.resize({1}), number=1, repeat={2})))
"""


def _best(action, times):
    def once():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(once() for _ in range(times))


def _ours(image, size):
    source = Buffer(1, image.height, image.width, 3, "uint8")
    resample = Resize(size=size).resample(Size(*image.size), *size)
    work = Work(np.array(image)[None], lower((resample,), source, Content(Mode("rgb", 3), 255)))
    backend = CpuBackend()
    return lambda: [list(results) for results in backend.submit([work])]


def _cykooz(image, size):
    try:
        from cykooz_resizer import (
            FilterType,
            ImageData,
            PixelType,
            ResizeAlg,
            ResizeOptions,
            Resizer,
        )
    except ImportError:
        return None
    source = ImageData(*image.size, PixelType.U8x3, image.tobytes())
    result, resizer = ImageData(*size, PixelType.U8x3), Resizer()
    options = ResizeOptions(ResizeAlg.convolution(FilterType.catmull_rom))
    return lambda: resizer.resize(source, result, options)


def _resampler_row(bench, source, size, times):
    image = made_up(*source, 0)
    actions = {"ours": _ours(image, size), "Pillow": lambda: image.resize(size)}
    actions["cykooz"] = _cykooz(image, size)
    best = {}
    for _ in range(bench.rounds):
        found = {name: _best(action, times) for name, action in actions.items() if action}
        if python := pillow_simd.python():
            program = _TIME_SIMD.format(source, size, times)
            found["SIMD"] = float(subprocess.check_output([python, "-c", program]))
        best = {name: min(value, best.get(name, value)) for name, value in found.items()}
    ratios = (
        f"{best[n] / best['ours']:.2f}x" if n in best else "" for n in ("Pillow", "SIMD", "cykooz")
    )
    return "{}x{} to {}x{}".format(*source, *size), f"{best['ours'] * 1e3:.2f}", *ratios


def resampler(bench):
    header = ("Bicubic, RGB, one core", "ms", "Pillow", "Pillow-SIMD", "fast_image_resize")
    table(header, (_resampler_row(bench, *shape) for shape in _SHAPES))


def _api_rows(bench):
    photos = [Image.open(path).convert("RGB") for path in bench.pictures.originals("web")[:64]]
    pipeline = Pipeline([Resize(size=224)])
    for kind, images in {
        "Pillow images": photos,
        "arrays": [np.asarray(photo) for photo in photos],
        "32x32 arrays": [np.asarray(photo.resize((32, 32))) for photo in photos],
    }.items():

        def with_pillow(images=images):
            if isinstance(images[0], Image.Image):
                return [image.resize((224, 224)) for image in images]
            return [np.asarray(Image.fromarray(image).resize((224, 224))) for image in images]

        theirs = _best(with_pillow, 5)
        for how, action in {
            "one a call": lambda images=images: [pipeline.apply([image]) for image in images],
            f"{len(images)} a call": lambda images=images: pipeline.apply(images),
        }.items():
            ours = _best(action, 5)
            yield f"{kind}, {how}", f"{ours / len(images) * 1e3:.2f}", f"{theirs / ours:.2f}x"


def api(bench):
    table(("`Pipeline.apply`, to 224x224", "ms an image", "Pillow loop"), _api_rows(bench))
