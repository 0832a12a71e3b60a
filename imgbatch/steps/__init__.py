"""The steps, one a file. Each is a command, a `run --step` and a Python class."""

from imgbatch.steps.base import Step
from imgbatch.steps.bucket import Bucket
from imgbatch.steps.color_jitter import ColorJitter
from imgbatch.steps.convert import Convert
from imgbatch.steps.crop import Crop
from imgbatch.steps.crop_objects import CropObjects
from imgbatch.steps.flip import Flip
from imgbatch.steps.jitter_crop import JitterCrop
from imgbatch.steps.letterbox import Letterbox
from imgbatch.steps.normalize import Normalize
from imgbatch.steps.pad import Pad
from imgbatch.steps.pad_square import PadSquare
from imgbatch.steps.permute import Permute
from imgbatch.steps.random_resized_crop import RandomResizedCrop
from imgbatch.steps.resize import Resize
from imgbatch.steps.rotate import Rotate
from imgbatch.steps.tile import Tile

STEPS: dict[str, type[Step]] = {
    step.command: step
    for step in (
        *(Resize, PadSquare, Pad, Crop, Letterbox, Bucket, Tile, CropObjects, Convert),
        *(RandomResizedCrop, JitterCrop, Flip, Rotate, ColorJitter, Normalize, Permute),
    )
}
