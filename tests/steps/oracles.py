"""Inputs of every mode, and what Pillow makes of them."""

import numpy as np
from PIL import Image

from imgbatch import Pipeline
from tests.support import assert_same, noise

FILTERS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I", "F", "P", "1")


def random_image(width, height, mode, seed=0):
    generator, shape = np.random.default_rng(seed), (height, width)
    match mode:
        case "I;16":
            return Image.fromarray(generator.integers(0, 2**16, shape, np.uint16))
        case "I":
            return Image.fromarray(generator.integers(-(2**28), 2**28, shape, np.int32))
        case "F":
            scales = 10.0 ** generator.integers(-9, 9, shape)
            return Image.fromarray((generator.normal(size=shape) * scales).astype(np.float32))
        case "1":
            return Image.fromarray(generator.random(shape) < 0.5)
        case "P":
            image = Image.fromarray(generator.integers(0, 40, shape, np.uint8))
            image.putpalette(generator.integers(1, 255, 3 * 40, np.uint8).tobytes())
            return image
    return noise(width, height, mode, seed)


def resized(image, size, filter="bicubic", box=None):
    return image.resize(size, Image.Resampling[filter.upper()], box)


def padded(image, size, corner, fill):
    canvas = Image.new(image.mode, size, fill)
    canvas.paste(image, corner)
    return canvas


def squared(image, fill):
    side = max(image.size)
    return padded(
        image, (side, side), ((side - image.width) // 2, (side - image.height) // 2), fill
    )


def transformed(steps, image, **options):
    [result] = Pipeline(steps, **options).apply([image])
    return result


def assert_same_images(actual, expected, context=None):
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        try:
            assert ours.mode == theirs.mode
            assert_same(ours, theirs)
        except AssertionError as error:
            error.add_note(f"image {number}, {theirs.mode} {theirs.size}: {context}")
            raise
