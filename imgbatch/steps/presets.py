"""Named chains. Each converts to RGB first."""

PRESETS = {
    "imagenet": (
        "resize --shorter 256 --rounding floor --filter bilinear",
        "crop --size 224 --round-even",
    ),
    "clip": ("resize --shorter 224 --rounding floor --filter bicubic", "crop --size 224"),
    "dinov2": ("resize --shorter 256 --rounding floor --filter bicubic", "crop --size 224"),
    "llava-1.5": ("pad-square --fill 122,116,104", "resize --size 336 --filter bicubic"),
    "yolo": ("letterbox --size 640",),
}
