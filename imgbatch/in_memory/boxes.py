"""Boxes that go along with an image."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover
from imgbatch.options.settings import Settings
from imgbatch.plan.plan import Plan

_FORM = "give a row of x0, y0, x1, y1 in pixels for each box"


def move_boxes(
    boxes: ArrayLike, plan: Plan, settings: Settings
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Those that are left, and their positions in `boxes`."""
    given = _checked(boxes)
    mover = Mover(plan, settings.label_frame == "stored", settings.min_visibility)
    clipped = enumerate(map(mover.box, given.tolist()))
    left = {position: each.box for position, each in clipped if mover.keeps(each)}
    dtype = np.float32 if given.dtype == np.float32 else np.float64
    return np.array([*left.values()], dtype).reshape(-1, 4), np.array([*left], np.int64)


def _checked(boxes: ArrayLike) -> NDArray[Any]:
    stated = getattr(getattr(boxes, "format", None), "name", "XYXY")  # by torchvision's tensors
    if stated != "XYXY":
        raise SampleError(f"has boxes in the format {stated}", _FORM)
    try:
        array = np.asarray(boxes)
    except ValueError:
        raise SampleError("has boxes of unequal lengths", _FORM) from None
    if array.shape == (0,):
        array = array.reshape(0, 4)
    if array.shape[1:] != (4,) or array.dtype.kind not in "iuf":
        raise SampleError(f"has boxes that are {array.dtype} of shape {array.shape}", _FORM)
    sound = np.isfinite(array).all(axis=1) & (array[:, :2] <= array[:, 2:]).all(axis=1)
    if not sound.all():
        position = sound.argmin()
        raise SampleError(f"has box {position} at {array[position].tolist()}", _FORM)
    return array
