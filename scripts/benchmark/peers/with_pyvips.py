"""The script that people write with pyvips. Its `thumbnail` shrinks JPEGs as it decodes them."""

import os
import shutil

os.environ |= {"VIPS_CONCURRENCY": "1", "VIPS_WARNING": "0"}

import pyvips
from driver import QUALITY, fitted, main


def convert(source, target, job):
    result = image = pyvips.Image.new_from_file(source, access="sequential")
    for name, argument in job["steps"]:
        if name in ("pad_square", "crop"):
            side = argument or max(result.width, result.height)
            if (result.width, result.height) != (side, side):
                result = result.gravity("centre", side, side)
            continue
        width, height = fitted(name, argument, result.width, result.height)
        if result is not image:
            result = result.thumbnail_image(width, height=height, size="force")
        elif (width, height) != (image.width, image.height):
            options = {"height": height, "size": "force", "no_rotate": True}
            result = pyvips.Image.thumbnail(source, width, **options)
    if result is image:
        image.avg()  # decodes it, as imgbatch does, to prove it whole
        shutil.copyfile(source, target)
    elif target.endswith(".jpg"):
        result.jpegsave(target, Q=QUALITY, subsample_mode="on", keep="none")
    else:
        result.write_to_file(target, keep="none")


if __name__ == "__main__":
    main(convert, lambda: pyvips.cache_set_max(0))
