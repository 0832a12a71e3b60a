"""The script that people write with Pillow, or with Pillow-SIMD."""

import math
import os
import random
import shutil

from driver import QUALITY, fitted, main
from PIL import Image, ImageEnhance, ImageOps, ImageSequence


def pad(image, width, height, level=0):
    canvas = Image.new(image.mode, (width, height), (level,) * len(image.getbands()))
    canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return canvas


def centre(image, width, height):
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def random_box(width, height):
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            left, top = random.randint(0, width - w), random.randint(0, height - h)
            return left, top, left + w, top + h
    return 0, 0, width, height


def apply(image, name, argument):
    width, height = image.size
    if name == "pad_square":
        return image if width == height else pad(image, max(image.size), max(image.size))
    if name == "pad":
        return pad(image, width + -width % argument, height + -height % argument)
    if name == "crop":
        return centre(image, argument, argument)
    if name == "letterbox":
        inner = image.resize(fitted("longer", argument, width, height), Image.BILINEAR)
        return pad(inner, argument, argument, 114)
    if name == "bucket":
        across = max(64, round(argument * math.sqrt(width / height) / 64) * 64)
        return ImageOps.fit(image, (across, argument**2 // across // 64 * 64))
    if name == "random_crop":
        return image.crop(random_box(width, height)).resize((argument, argument), Image.BILINEAR)
    if name == "jitter_crop":
        left, right = (int(random.uniform(-0.2, 0.2) * width) for _ in range(2))
        top, bottom = (int(random.uniform(-0.2, 0.2) * height) for _ in range(2))
        return image.crop((left, top, width - right, height - bottom)).resize((argument, argument))
    if name == "flip":
        return ImageOps.mirror(image)
    if name == "rotate":
        return image.rotate(argument, Image.BILINEAR)
    if name == "color_jitter":
        image = ImageEnhance.Color(image).enhance(random.uniform(1, argument))
        return ImageEnhance.Brightness(image).enhance(random.uniform(1, argument))
    if name == "convert":
        return image if image.mode == argument else image.convert(argument)
    size = fitted(name, argument, width, height)
    return image if size == image.size else image.resize(size)


def resize_volume(source, target, side):
    """Slice by slice, and then through the slices."""
    import numpy as np

    slices = map(Image.fromarray, np.load(source)[..., 0])
    flat = [np.asarray(image.resize((side, side))).ravel() for image in slices]
    deep = Image.fromarray(np.stack(flat)).resize((side * side, side))
    np.save(target, np.asarray(deep).reshape(side, side, side))


def save(frames, target):
    first, *rest = frames
    if target.endswith(".npy"):
        import numpy as np

        np.save(target, (np.asarray(first, np.float32) / 255 - 0.45) / 0.225)
    elif rest:
        first.save(target, save_all=True, append_images=rest, quality=QUALITY)
    elif target.endswith(".tiff"):
        first.save(target)
    else:
        first.save(target, quality=QUALITY)


def convert(source, target, job):
    if source.endswith(".npy"):
        resize_volume(source, target, job["steps"][0][1])
        return
    if source.endswith(".heic"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    image = Image.open(source)
    if gap := job.get("draft"):
        image.draft(None, [gap * side for side in fitted(*job["steps"][0], *image.size)])
    animated = image.format != "MPO" and getattr(image, "is_animated", False)
    frames = [f.convert("RGB") for f in ImageSequence.Iterator(image)] if animated else [image]
    stem, extension = os.path.splitext(target)
    for copy in range(job.get("copies", 1)):
        results = frames
        for step in job["steps"]:
            results = [apply(frame, *step) for frame in results]
        if results[0] is image and "format" not in job:
            image.load()  # as imgbatch does, to prove it whole
            shutil.copyfile(source, target)
        else:
            save(results, f"{stem}_{copy}{extension}" if copy else target)


if __name__ == "__main__":
    main(convert)
