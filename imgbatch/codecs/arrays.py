"""Arrays in any layout, to and from a picture's (frames * depth, H, W, C)."""

import numpy as np

from imgbatch.codecs.formats import LAYOUTS
from imgbatch.codecs.picture import Allocate, Header, Picture, Pixels, Reader, fresh, name_mode
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import INTEGER_RANGE, SAMPLE_BYTES, Mode

_AXES = "FDHWC"

# Types that no backend runs, and the nearest that loses nothing.
STAND_INS = {
    "bool": "uint8",
    "int8": "int16",
    "float16": "float32",
    "int64": "int32",
    "uint64": "uint32",
}


class ArrayReader(Reader):
    def __init__(self, array: Pixels, layout: str | None) -> None:
        self._stored = stored = array.dtype.name  # which NumPy is slow to spell
        dtype = STAND_INS.get(stored, stored)
        if dtype not in SAMPLE_BYTES:
            raise not_samples(array.dtype)
        if array.size == 0:
            raise SampleError(f"is an empty array, of shape {array.shape}")
        layout = layout or _evident_layout(array.shape)
        if len(layout) != array.ndim:
            raise SampleError(
                f"has shape {array.shape}, which does not fit --layout {layout}",
                _suggest_layouts(array.ndim),
            )
        full = layout + "".join(axis for axis in _AXES if axis not in layout)
        padded = array.reshape(array.shape + (1,) * (len(_AXES) - array.ndim))
        self._array: Pixels = padded.transpose([full.index(axis) for axis in _AXES])
        self._layout = layout
        sides = dict(zip(layout, array.shape, strict=True))
        size = Size(sides["W"], sides["H"], sides.get("D"))
        mode = Mode("bands", sides.get("C", 1), dtype)
        stored_mode = name_mode(mode._replace(dtype=stored))
        self.header = Header("npy", size, mode, stored_mode, frames=sides.get("F", 1))

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        array = self._array[:1] if first_only else self._array
        mode, stored = self.header.mode, self._stored
        if stored in ("int64", "uint64"):
            low, high = INTEGER_RANGE[mode.dtype]
            if int(array.min()) < low or int(array.max()) > high:
                raise SampleError(
                    f"has {stored} values that do not fit in 32 bits", "save it as float64"
                )
        pixels = allocate(self._buffer(array.shape[0] * array.shape[1]))
        _copy(pixels.reshape(array.shape), array)
        picture = Picture(pixels, mode, "npy", depth=self.header.size.depth, layout=self._layout)
        if stored != mode.dtype:
            picture = picture._replace(source_dtype=stored).noting(f"{stored} read as {mode.dtype}")
        return self._noting_lost_frames(picture)


def not_samples(dtype: np.dtype) -> SampleError:
    return SampleError(f"is an array of {dtype}, not of pixels", "save it as integers or floats")


def in_layout(picture: Picture) -> Pixels:
    """A view of the pixels in the picture's layout, given any axis that it has come to need."""
    pixels = picture.pixels
    array = pixels.reshape(-1, picture.depth or 1, *pixels.shape[1:])
    layout = picture.layout or "HW"
    if picture.depth is not None and "D" not in layout:
        layout = layout.replace("H", "DH")
    if len(array) > 1 and "F" not in layout:
        layout = "F" + layout
    if "C" not in layout and (pixels.shape[-1] > 1 or layout != "HW"):
        layout += "C"
    full = layout + "".join(axis for axis in _AXES if axis not in layout)
    moved = array.transpose([_AXES.index(axis) for axis in full])
    return moved.reshape(moved.shape[: len(layout)])


def in_source_dtype(picture: Picture) -> Pixels:
    """Like `in_layout`, but of the type that the array came in, if that holds every value."""
    array = in_layout(picture)
    if not picture.source_dtype:
        return array
    restored = array.astype(picture.source_dtype)
    return restored if np.array_equal(restored, array) else array


def _copy(target: Pixels, source: Pixels) -> None:
    if source.flags.c_contiguous or source.shape[-1] > 4:
        target[...] = source
        return
    # Planar channels: NumPy is slow when its innermost loop is three long.
    for channel in range(source.shape[-1]):
        target[..., channel] = source[..., channel]


def _evident_layout(shape: tuple[int, ...]) -> str:
    if len(shape) == 2:
        return "HW"
    if len(shape) == 3 and (shape[0] <= 4) != (shape[2] <= 4):
        return "HWC" if shape[2] <= 4 else "CHW"
    raise SampleError(
        f"has shape {shape}, which does not show what its axes are", _suggest_layouts(len(shape))
    )


def _suggest_layouts(axes: int) -> str:
    fitting = [layout for layout in LAYOUTS if len(layout) == axes]
    return f"pass --layout {' or '.join(fitting)}" if fitting else "--layout takes 2 to 5 axes"
