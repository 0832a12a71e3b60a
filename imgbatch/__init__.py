"""Prepare image datasets: Pillow's exact pixels, on the CPU or a GPU."""

from imgbatch.errors import DeviceError, ImgbatchError, RunError, SampleError, UsageError
from imgbatch.pipeline import Pipeline
from imgbatch.samples.record import Record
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

__version__ = "0.2.0"
__all__ = [
    "Bucket",
    "ColorJitter",
    "Convert",
    "Crop",
    "CropObjects",
    "DeviceError",
    "Flip",
    "ImgbatchError",
    "JitterCrop",
    "Letterbox",
    "Normalize",
    "Pad",
    "PadSquare",
    "Permute",
    "Pipeline",
    "RandomResizedCrop",
    "Record",
    "Resize",
    "Rotate",
    "RunError",
    "SampleError",
    "Step",
    "Tile",
    "UsageError",
]
