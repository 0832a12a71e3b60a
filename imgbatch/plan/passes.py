"""The contract between a plan and a backend.

A program is a sequence of passes. Each reads one C-contiguous buffer and fills another, and its
docstring fixes every bit of the result. No backend may fuse a multiplication with an addition.

`store(v)` turns a float64 into a sample: floats are cast; integers are `v + 0.5` (or `v - 0.5`
if negative), clamped to the type's range and truncated.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from imgbatch.plan.geometry import Affine
from imgbatch.plan.mode import SAMPLE_BYTES

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

WEIGHT_BITS = 22


class Buffer(NamedTuple):
    """Interleaved samples, unpadded. Planes are the frames of a clip or the slices of a volume."""

    planes: int
    height: int
    width: int
    channels: int
    dtype: str

    @staticmethod
    def of(pixels: NDArray[Any]) -> Buffer:
        return Buffer._make((*pixels.shape, pixels.dtype.type.__name__))

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self[:4]

    @property
    def nbytes(self) -> int:
        planes, height, width, channels, dtype = self
        return planes * height * width * channels * SAMPLE_BYTES[dtype]


@dataclass(eq=False, slots=True)
class Taps:
    """Output i weighs the `spans[i, 1]` inputs from `spans[i, 0]` on by the start of `weights[i]`.

    Every span is at least 1 long and, moved by its pass's origin, lies inside the source; weights
    past it are 0. Spans may run either way as i grows. Equal tables are usually the same object.
    """

    spans: NDArray[np.int32]
    weights: NDArray[Any]  # float64, or for uint8 samples int32 with WEIGHT_BITS after the point
    for_cpu: Any = None  # the form that its kernels read, made on first use


class ResamplePass(NamedTuple):
    """Filter along one axis, on which spans count from `origin`; read the other from `offset` on.

    horizontal: result[p, y, x] = sum(weights[x, k] * source[p, y + offset, origin + first[x] + k])
    vertical:   result[p, y, x] = sum(weights[y, k] * source[p, origin + first[y] + k, x + offset])

    uint8: clamp((2**21 + sum) >> 22) in int32. Other types: store(sum), in float64, adding to 0.0
    in tap order, the taps of the span only.
    """

    source: Buffer
    result: Buffer
    horizontal: bool
    taps: Taps
    offset: int
    origin: int = 0


class PlacePass(NamedTuple):
    """Copy pixels: crop, pad, flip and turn.

    With (a, b) = (y, x) if `transpose` else (x, y), result[p, y, x] = source[p, v, u], where
    u = origin[0] + step[0] * a and v = origin[1] + step[1] * b. Each step is 1 or -1.
    Outside `window` (left, top, right, bottom: not empty, inside the source) the pixel is `fill`,
    one pixel's raw bytes; if that is None, (u, v) is clamped into the window.
    """

    source: Buffer
    result: Buffer
    origin: tuple[int, int]
    step: tuple[int, int]
    transpose: bool
    window: tuple[int, int, int, int]
    fill: bytes | None


class WarpPass(NamedTuple):
    """Sample at u = (a * (x + 0.5) + b * (y + 0.5)) + c, and v likewise, in float64.

    `nearest` copies pixel (floor(u), floor(v)). Otherwise i = floor(u - 0.5), s = (u - 0.5) - i,
    j and t likewise from v, mix(l, r, s) = l * (1 - s) + r * s, and each channel is
    store(mix(mix(at(i, j), at(i + 1, j), s), mix(at(i, j + 1), at(i + 1, j + 1), s), t)).
    A pixel outside the source is `fill`, one pixel's raw bytes, or if None the nearest edge pixel.
    """

    source: Buffer
    result: Buffer
    to_source: Affine
    nearest: bool
    fill: bytes | None


class AlphaPass(NamedTuple):
    """Multiply colours by the last channel, `a`, or divide them by it.

    Integers, with m the type's maximum: (2 * c * a + m) // (2 * m); and back min(m, m * c // a).
    Floats, in their own type: c * a; and back c / a. Going back leaves c alone unless a > 0.
    The integer types are uint8 and uint16.
    """

    source: Buffer
    result: Buffer
    premultiply: bool


class JitterPass(NamedTuple):
    """Scale saturation and value, then shift. `shifts` has one entry for each colour channel.

    In float64, with top the largest of a pixel's colours (1 or 3; a further channel is copied):
    store(clamp(clamp(exposure * (top - saturation * (top - c))) + shift)), clamping to 0..peak.
    """

    source: Buffer
    result: Buffer
    saturation: float
    exposure: float
    shifts: tuple[float, ...]
    peak: float


class NormalizePass(NamedTuple):
    """result = (float32(c) / divisor - mean[channel]) / std[channel], all in float32."""

    source: Buffer
    result: Buffer
    divisor: float
    mean: tuple[float, ...]
    std: tuple[float, ...]


Pass = ResamplePass | PlacePass | WarpPass | AlphaPass | JitterPass | NormalizePass


class Program(NamedTuple):
    """A pass may see its predecessor's result under another shape, of the same size in bytes."""

    passes: tuple[Pass, ...]
    result: Buffer
