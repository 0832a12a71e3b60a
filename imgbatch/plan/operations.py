"""The primitives that steps are made of. Each knows its result's size and its coordinate map."""

import functools
from typing import Literal, NamedTuple

from imgbatch.plan.geometry import Affine, Size

# Values 0..255; "edge" repeats the outermost pixels; "zero" clears every channel, alpha too.
Fill = tuple[int, ...] | Literal["edge", "zero"]

FILTER_RADIUS = {
    "nearest": 0.0,
    "box": 0.5,
    "bilinear": 1.0,
    "hamming": 1.0,
    "bicubic": 2.0,
    "lanczos": 3.0,
    "gaussian": 1.0,
}


class Sampling(NamedTuple):
    """One axis: output i is centred on `start + (i + 0.5) * step` of `extent` inputs."""

    extent: int
    length: int
    start: float
    step: float
    filter: str
    antialias: bool = True
    reverse: bool = False  # the outputs are then written last to first
    repeat_edges: bool = False  # otherwise taps outside the image are dropped, as in Pillow

    @property
    def changes_nothing(self) -> bool:
        return self.length == self.extent and self.copies and not (self.start or self.reverse)

    @property
    def copies(self) -> bool:
        """Whether each output is one whole input. The Gaussian blurs even then."""
        return self.step == 1 and self.start % 1 == 0 and self.filter != "gaussian"

    @property
    def scale_and_shift(self) -> tuple[float, float]:
        scale, shift = 1 / self.step, -self.start / self.step
        return (-scale, self.length - shift) if self.reverse else (scale, shift)


class Resample(NamedTuple):
    axes: tuple[Sampling, ...]  # x, y and, for a volume, z
    vertical_first: bool
    filter_chosen: bool = False  # by the user, so that it holds for palette images too

    @property
    def size(self) -> Size:
        return Size(*[axis.length for axis in self.axes])

    @property
    def matrix(self) -> Affine:
        (a, c), (e, f) = self.axes[0].scale_and_shift, self.axes[1].scale_and_shift
        return Affine(a, 0.0, c, 0.0, e, f)

    @property
    def changes_nothing(self) -> bool:
        return self.axes[0].changes_nothing and all(axis.changes_nothing for axis in self.axes)


class Place(NamedTuple):
    """Transpose, then flip, then paste at (left, top) on a canvas of `size`."""

    source: Size
    size: Size
    left: int = 0
    top: int = 0
    fill: Fill = "zero"
    flip_x: bool = False
    flip_y: bool = False
    transpose: bool = False
    fill_chosen: bool = False  # by the user, so that it holds where padding would be no-data

    @property
    def pasted(self) -> Size:
        return self.source.transposed() if self.transpose else self.source

    @property
    def matrix(self) -> Affine:
        x, c = (-1, self.left + self.pasted.width) if self.flip_x else (1, self.left)
        y, f = (-1, self.top + self.pasted.height) if self.flip_y else (1, self.top)
        return Affine(0, x, c, y, 0, f) if self.transpose else Affine(x, 0, c, 0, y, f)

    @property
    def shows_fill(self) -> bool:
        (width, height, _), left, top, size = self.pasted, self.left, self.top, self.size
        return left > 0 or top > 0 or left + width < size.width or top + height < size.height

    @property
    def changes_nothing(self) -> bool:
        return self.size == self.source and self.matrix == Affine()


class Warp(NamedTuple):
    """Sample bilinearly under an affine map."""

    size: Size
    matrix: Affine
    fill: Fill
    fill_chosen: bool = False

    @property
    def changes_nothing(self) -> bool:
        return False


class Jitter(NamedTuple):
    saturation: float
    exposure: float
    shifts: tuple[float, float, float]  # fractions of the value range


class Normalize(NamedTuple):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    divisor: float | None = None  # None: the integer type's maximum


class Arrange(NamedTuple):
    """The order of an array's axes. It costs no pass: the writer applies it."""

    layout: str


class Tone(NamedTuple):
    """Change each pixel's colour, or how its channels are stored, in place."""

    size: Size
    change: Jitter | Normalize | Arrange

    @property
    def matrix(self) -> Affine:
        return Affine()

    @property
    def changes_nothing(self) -> bool:
        return self.change == Jitter(1.0, 1.0, (0.0, 0.0, 0.0))


Operation = Resample | Place | Warp | Tone

# EXIF's numbering: (flip_x, flip_y, transpose).
_ORIENTATIONS = {
    1: (False, False, False),
    2: (True, False, False),
    3: (True, True, False),
    4: (False, True, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}


@functools.lru_cache(maxsize=64)
def turn_upright(stored: Size, orientation: int) -> Place:
    flip_x, flip_y, transpose = _ORIENTATIONS[orientation]
    size = stored.transposed() if transpose else stored
    return Place(stored, size, flip_x=flip_x, flip_y=flip_y, transpose=transpose)


def visible_fill(operation: Operation) -> Fill | None:
    """The fill, if any pixel of the result may show it."""
    if isinstance(operation, Warp) or (isinstance(operation, Place) and operation.shows_fill):
        return operation.fill
    return None


def blends(operation: Operation) -> bool:
    if isinstance(operation, Resample):
        return any(axis.filter != "nearest" for axis in operation.axes)
    return isinstance(operation, Warp)
