"""Turn operations into the passes that a backend runs."""

import functools
from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan import fills
from imgbatch.plan.late_padding import padded_late
from imgbatch.plan.mode import Mode, Palette
from imgbatch.plan.operations import (
    Fill,
    Jitter,
    Normalize,
    Operation,
    Place,
    Resample,
    Sampling,
    Tone,
    Warp,
    blends,
)
from imgbatch.plan.passes import (
    AlphaPass,
    Buffer,
    JitterPass,
    NormalizePass,
    Pass,
    PlacePass,
    Program,
    ResamplePass,
    WarpPass,
)
from imgbatch.plan.taps import Table, table_for
from imgbatch.plan.view import Axis, View

_PREMULTIPLIED_TYPES = ("uint8", "uint16", "float32", "float64")


class Content(NamedTuple):
    """What the pixels stand for, which decides how they are sampled and filled."""

    mode: Mode
    peak: float | None  # the value of white; None for data with no known range
    nearest_until: int = 0  # so many operations sample nearest
    palette: Palette | None = None
    mask_fill: tuple[float, ...] | None = None  # a mask's only fill; its values never change


@functools.lru_cache(maxsize=512)
def lower(operations: tuple[Operation, ...], source: Buffer, content: Content) -> Program:
    is_plain = source.dtype == "uint8" and not content.mode.has_alpha and content.nearest_until <= 0
    if is_plain and len(operations) > 1:
        operations = padded_late(operations)
    builder = _Builder(source, content)
    for position, operation in enumerate(operations):
        nearest = position < content.nearest_until
        match operation:
            case Place():
                builder.place(operation)
            case Resample():
                following = operations[position + 1 : position + 2]
                builder.resample(operation, _kept_by(following, operation), nearest)
            case Warp():
                builder.warp(operation, nearest)
            case Tone(_, Jitter() as jitter) if content.mask_fill is None:
                builder.jitter(jitter)
            case Tone(_, Normalize() as normalize) if content.mask_fill is None:
                builder.normalize(normalize)
    builder.settle()
    return Program(tuple(builder.passes), builder.buffer)


def _kept_by(following: tuple[Operation, ...], resample: Resample) -> tuple[range, range]:
    """The columns and rows of a resample's result that a crop straight after it keeps."""
    width, height = resample.axes[0].length, resample.axes[1].length
    if following and isinstance(crop := following[0], Place) and not crop.shows_fill:
        across, down = View.whole(width, height).placed(crop).across_and_down
        return across.covering(range(across.length)), down.covering(range(down.length))
    return range(width), range(height)


class _Builder:
    def __init__(self, source: Buffer, content: Content) -> None:
        self.passes: list[Pass] = []
        self.buffer = source
        self.view = View.whole(source.width, source.height)
        self.content = content

    def settle(self) -> None:
        if self.view != View.whole(self.buffer.width, self.buffer.height):
            self._copy(self.view, None)

    def place(self, place: Place) -> None:
        if place.shows_fill:
            self._copy(self.view.placed(place), self._fill(place.fill))
        else:
            self.view = self.view.placed(place)

    def resample(self, resample: Resample, kept: tuple[range, range], nearest: bool) -> None:
        axes, filtered = resample.axes, not nearest and blends(resample)
        # Pillow crops instead of copying; a filter's tiny or zero weights would show in floats.
        if nearest or (axes[0].copies and all(axis.copies for axis in axes)):
            axes = tuple(axis._replace(filter="nearest") for axis in axes)
        # A mirrored table sums in the other order, which only integers forgive.
        if self.buffer.dtype != "uint8" and filtered and -1 in (self.view.x.step, self.view.y.step):
            self.settle()
        first, second = (1, 0) if resample.vertical_first else (0, 1)
        early = self._table(first, axes[first], kept[first])
        late = self._table(second, axes[second], kept[second])
        premultiplied = self._alpha(filtered, premultiply=True)
        if early:
            lines = late.inputs if late else kept[second]
            self._resample_axis(first, early, axes[first], kept[first], lines)
        if late:
            self._resample_axis(second, late, axes[second], kept[second], kept[first])
        if len(axes) == 3 and not axes[2].changes_nothing:
            self._resample_depth(axes[2])
        if premultiplied:
            self._alpha(filtered, premultiply=False)

    def warp(self, warp: Warp, nearest: bool) -> None:
        self.settle()
        premultiplied = self._alpha(not nearest, premultiply=True)
        result = self.buffer._replace(width=warp.size.width, height=warp.size.height)
        fill = self._fill(warp.fill, premultiplied)
        to_source = warp.matrix.inverse()
        self._add(WarpPass(self.buffer, result, to_source=to_source, nearest=nearest, fill=fill))
        self.view = View.whole(result.width, result.height)
        self._alpha(not nearest, premultiply=False)

    def jitter(self, jitter: Jitter) -> None:
        mode, peak = self.content.mode, self.content.peak or 1.0
        colours = mode.channels - mode.has_alpha
        if colours not in (1, 3):
            remedy = "pass --color rgba if the last is alpha" if colours <= 4 else None
            raise SampleError(f"has {colours} channels, and color-jitter takes grey or RGB", remedy)
        self.settle()
        shifts = tuple(shift * peak for shift in jitter.shifts[:colours])
        self._add(
            JitterPass(
                self.buffer,
                self.buffer,
                saturation=jitter.saturation,
                exposure=jitter.exposure,
                shifts=shifts,
                peak=peak,
            )
        )

    def normalize(self, normalize: Normalize) -> None:
        mode = self.content.mode

        def per_channel(
            values: tuple[float, ...], for_alpha: float, name: str
        ) -> tuple[float, ...]:
            if mode.has_alpha and len(values) < mode.channels:
                return (*fills.one_a_channel(values, mode.channels - 1, name), for_alpha)
            return fills.one_a_channel(values, mode.channels, name)

        self.settle()
        divisor = normalize.divisor or self.content.peak or 1.0
        mean, std = per_channel(normalize.mean, 0, "--mean"), per_channel(normalize.std, 1, "--std")
        result = self.buffer._replace(dtype="float32")
        self._add(NormalizePass(self.buffer, result, divisor, mean, std))
        self.content = self.content._replace(mode=mode._replace(dtype="float32"), peak=None)

    def _add(self, step: Pass) -> None:
        self.passes.append(step)
        self.buffer = step.result

    def _copy(self, view: View, fill: bytes | None) -> None:
        columns, rows = (axis.covering(range(axis.length)) for axis in self.view.across_and_down)
        window = (columns.start, rows.start, columns.stop, rows.stop)
        across, down = view.across_and_down
        origin, step = (across.origin, down.origin), (across.step, down.step)
        result = self.buffer._replace(width=view.x.length, height=view.y.length)
        self._add(
            PlacePass(
                self.buffer,
                result,
                origin=origin,
                step=step,
                transpose=view.transposed,
                window=window,
                fill=fill,
            )
        )
        self.view = View.whole(result.width, result.height)

    def _fill(self, fill: Fill, premultiplied: bool = False) -> bytes | None:
        mode, peak, _, palette, mask_fill = self.content
        if mask_fill is not None:
            pixel = fills.literal_pixel(mask_fill, mode)
        elif isinstance(fill, tuple):
            pixel = fills.fill_pixel(fill, mode, palette, peak)
        else:
            return None if fill == "edge" else bytes(mode.pixel_bytes)
        if premultiplied:
            pixel = fills.premultiplied(pixel, mode.dtype)
        return fills.raw(pixel, mode.dtype)

    def _alpha(self, filtered: bool, premultiply: bool) -> bool:
        mode = self.content.mode
        needed = filtered and mode.has_alpha and mode.dtype in _PREMULTIPLIED_TYPES
        if needed:
            self._add(AlphaPass(self.buffer, self.buffer, premultiply))
        return needed

    def _table(self, i: int, axis: Sampling, outputs: range) -> Table | None:
        if axis.changes_nothing:
            return None
        dtype, along = self.buffer.dtype, self.view.y if i else self.view.x
        return table_for(axis, outputs, dtype, dtype == "uint16", along.step < 0)

    def _resample_axis(
        self, i: int, table: Table, axis: Sampling, kept: range, lines: range
    ) -> None:
        """Filter axis `i` (0 is x), on those `lines` of the other axis that are still needed."""
        x, y, transposed = self.view
        along, other = (y, x) if i else (x, y)
        horizontal = (i == 1) == transposed
        stored = other.covering(lines)
        width, height = (len(kept), len(stored)) if horizontal else (len(stored), len(kept))
        planes, _, _, channels, dtype = self.buffer
        result = Buffer(planes, height, width, channels, dtype)
        origin = along.origin if along.step > 0 else along.origin - axis.extent + 1
        self._add(ResamplePass(self.buffer, result, horizontal, table.taps, stored.start, origin))
        along = Axis(-kept.start, 1, axis.length)
        other = Axis(other.origin - stored.start, other.step, other.length)
        self.view = View(other, along, transposed) if i else View(along, other, transposed)

    def _resample_depth(self, axis: Sampling) -> None:
        """A vertical pass, over rows that are whole slices."""
        volumes = self.buffer
        frames = volumes.planes // axis.extent
        source = volumes._replace(
            planes=frames, height=axis.extent, width=volumes.height * volumes.width
        )
        taps = table_for(axis, range(axis.length), volumes.dtype, True, False).taps
        result = source._replace(height=axis.length)
        self._add(ResamplePass(source, result, horizontal=False, taps=taps, offset=0))
        self.buffer = volumes._replace(planes=frames * axis.length)
