"""What the quick tests share with scripts/compare-models, which asks the real libraries."""

import hashlib
import random
from pathlib import Path

import numpy as np
from PIL import Image

from imgbatch.plan.geometry import Size
from imgbatch.steps.planner import Planner

ANSWERS = Path(__file__).with_name("model_answers.json")
SHAPES_KEPT = 1000
AREAS = [(28, 3136, 1003520), (28, 3136, 12845056), (32, 65536, 262144)]  # multiple, least, most
KOHYA = [(1024, 64), (512, 64), (768, 32), (1024, 48), (1536, 64)]  # resolution, step

_HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def config(processor, **keys):
    return {"image_processor_type": f"{processor}ImageProcessor", **keys}


PUBLISHED = {
    "clip": {"feature_extractor_type": "CLIPFeatureExtractor", "size": 224, "crop_size": 224},
    "siglip": config("Siglip", size={"height": 224, "width": 224}, resample=3, **_HALVES),
    "vit": {"do_normalize": True, "do_resize": True, "size": 224, **_HALVES},
    "dinov2": config("Bit", size={"shortest_edge": 256}, do_convert_rgb=True, **_IMAGENET),
    "convnext": config("ConvNext", size=224, crop_pct=0.875, resample=3, **_IMAGENET),
    "detr": config("Detr", size={"shortest_edge": 800, "longest_edge": 1333}, **_IMAGENET),
    "qwen2-vl": config("Qwen2VL", min_pixels=3136, max_pixels=12845056, patch_size=14),
}
CONFIGS = {
    **PUBLISHED,
    **{f"{name} defaults": config(name) for name in ("CLIP", "Bit", "Siglip", "ViT", "ConvNext")},
    "detr defaults": config("Detr"),
    "detr with max_size": config("Detr", size=60, max_size=100),
    "qwen by size": config("Qwen2VL", size={"shortest_edge": 4096, "longest_edge": 20000}),
    "crop that pads": config("CLIP", size=30, crop_size={"height": 41, "width": 37}, resample=1),
    "crop alone": config("CLIP", do_resize=False, crop_size=[64, 48]),
    "nulls": config("CLIP", size=40, do_center_crop=None, do_normalize=None, pad_size=None),
    "not square": config("ViT", size=40, default_to_square=False, resample=0),
    "not rescaled": config("ViT", size=[20, 30], do_rescale=False, resample=4),
    "not normalised": config("Siglip", size=20, do_normalize=False, resample=5),
    "bytes": config("ViT", size=20, do_rescale=False, do_normalize=False),
}


def shapes(count):
    """From thumbnails to camera photos, with sides that tie and sides that round to nothing."""
    draw = random.Random(0).random
    found = []
    while len(found) < count:
        grain = (1, 1, 14, 64)[int(draw() * 4)]
        width, height = (max(1, int(4 * 2000 ** draw()) // grain) * grain for _ in range(2))
        if max(width, height) <= 200 * min(width, height):  # smart_resize refuses the rest
            found.append((width, height))
    return found


def pictures():
    sizes = [(301, 200), (37, 50), (224, 224), (130, 517)]
    noise = random.Random(0).randbytes
    return [Image.frombytes("RGB", size, noise(3 * size[0] * size[1])) for size in sizes]


def sizes_by(step, sizes):
    planner = Planner([step])
    return [planner.plan(Size(*size)).plans[0].size.sides for size in sizes]


def digest(arrays):
    total = hashlib.sha256()
    for array in map(np.asarray, arrays):
        total.update(f"{array.shape}{array.dtype}".encode() + array.tobytes())
    return total.hexdigest()[:16]
