"""JPEGs of each kind that the GPU decodes."""

import io

import numpy as np
from PIL import Image

END_MARKER = b"\xff\xd9"
KINDS = {
    "420": {},
    "444": {"subsampling": "4:4:4", "quality": 98},
    "422": {"subsampling": "4:2:2", "quality": 20},
    "optimized": {"optimize": True},
    "restarts": {"restart_marker_blocks": 3},
    "grey": {"mode": "L"},
}


def photo(height=90, width=120):
    _, y, x, channel = np.indices((1, height, width, 3))
    grain = np.random.default_rng(0).normal(0, 12, (1, height, width, 1))
    return (128 + 80 * np.sin(x / 17 + y / 23 + channel) + grain).clip(0, 255).astype(np.uint8)


def jpeg(pixels, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels[0]).convert(mode).save(file, "jpeg", **options)
    return file.getvalue()
