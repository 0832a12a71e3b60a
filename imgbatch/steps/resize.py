from collections.abc import Iterator, Sequence

from imgbatch.errors import SampleError, UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Option
from imgbatch.options.values import SWITCH, choice, integer
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Operation
from imgbatch.steps.area_rule import fit_area, multiple_within
from imgbatch.steps.base import Draws, Example
from imgbatch.steps.resampling import Resampling, Window
from imgbatch.steps.size_rule import Real, Sides, SizeRule, f32

_RULES = ("size", "shorter", "longer", "scale")
_AREA_OPTIONS = ("min_area", "max_area", "multiple")
_MOST_SUBPIXEL_FACTOR = 10
_THINNEST_REGION = 1e-3
_LEAST_MARGIN = 4096  # a region may leave the image by this, or by the image's own side if longer
_Limits = Sequence[int | None]  # one an axis


class Resize(Resampling):
    """Resize by a side, a size, a factor or an area.

    Give one rule, or limits such as --min-size, or both. The aspect ratio is kept unless both sides
    are given.
    """

    command = "resize"
    examples = (
        Example("The shorter side becomes 256", "--shorter 256 in/ out/"),
        Example("Enlarge small images, and leave the others alone", "--min-size 512 in/ out/"),
        Example("Shrink a few photos to fit 1024x1024", "--max-size 1024 *.jpg -o out/"),
    )

    size: Option[Size | None] = Option(
        values.size(3), None, "Exactly this size: N, WxH, or WxHxD for a volume."
    )
    width: Option[int | None] = Option(integer(1), None, "The width.")
    height: Option[int | None] = Option(integer(1), None, "The height.")
    mode: Option[str] = Option(
        choice("default", "stretch", "not-smaller", "not-larger"),
        "default",
        "How to meet --size, --width or --height; the last two keep the aspect ratio.",
        rare=True,
    )
    shorter: Option[int | None] = Option(integer(1), None, "The length of the shorter side.")
    longer: Option[int | None] = Option(integer(1), None, "The length of the longer side.")
    scale: Option[float | None] = Option(
        values.number(1e-6, 1e6, "a positive factor, such as 0.5 or 1/3"),
        None,
        "Multiply both sides by this.",
    )
    min_size: Option[Size | None] = Option(
        values.size(3), None, "Enlarge only, until both sides reach this."
    )
    max_size: Option[Size | None] = Option(
        values.size(3), None, "Shrink only, until both fit. It wins over --min-size."
    )
    min_area: Option[int | None] = Option(
        values.PIXELS, None, "Enlarge to this many pixels.", rare=True
    )
    max_area: Option[int | None] = Option(values.PIXELS, None, "Shrink to this many pixels.")
    multiple: Option[int | None] = Option(integer(1), None, "Round each side to a multiple.")
    rounding: Option[str] = Option(
        choice("nearest", "floor"),
        "nearest",
        "Of a derived side: DALI's, or torchvision's.",
        rare=True,
    )
    roi: Option[tuple[float, ...] | None] = Option(
        values.REGION,
        None,
        "Resize this region; fractions are allowed, and reversed ends flip.",
        rare=True,
    )
    roi_relative: Option[bool] = Option(
        SWITCH, False, "--roi is in fractions of the image.", rare=True
    )
    subpixel_scale: Option[bool] = Option(
        SWITCH,
        False,
        "Keep the exact scale when a side is rounded, by adjusting the region.",
        rare=True,
    )

    def __post_init__(self) -> None:
        self.require_any(*_RULES, "width", "height", "min_size", "max_size", *_AREA_OPTIONS, "roi")
        self.refuse_together(*_RULES, "width")
        self.refuse_together(*_RULES, "height")
        self.refuse_without("mode", "size", "width", "height")
        self.refuse_without("roi_relative", "roi")
        self.refuse_together("subpixel_scale", "align_corners")
        self.refuse_together("min_size", "max_area")
        self.refuse_together("max_size", "min_area")
        if self.subpixel_scale:
            self.refuse(_AREA_OPTIONS, "with --subpixel-scale")
        if self.max_area and self.max_area < (self.min_area or 0):
            raise UsageError("--min-area is over --max-area", "lower it")
        multiple = self.multiple or 1
        if self.max_area and self.max_area < multiple**2:
            raise UsageError(f"no size fits --max-area {self.max_area}", "lower --multiple")
        if self.max_size and min(self.max_size[:2]) < multiple:
            raise UsageError(f"no size fits --max-size {self.max_size}", "lower --multiple")

    @property
    def may_mirror(self) -> bool:
        if not self.roi:
            return False
        left, top, right, bottom = *self.roi[:2], *self.roi[len(self.roi) // 2 :][:2]
        return (left > right) != (top > bottom)

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation | str]:
        windows = self._windows(size)
        source: list[Real] = [abs(end - start) for start, end in windows]
        rule = SizeRule(floor=self.rounding == "floor")
        request, mode = self._request(size)
        extents = rule.scaled(source, self.scale) if self.scale else rule.fit(source, request, mode)
        keeps_aspect = mode.startswith("not-") or (
            mode == "default" and sum(side is not None for side in request) <= 1
        )
        least, most = _sides(self.min_size, size), _sides(self.max_size, size)
        extents = rule.enlarged(extents, source if keeps_aspect else extents, least)
        if keeps_aspect:
            extents = rule.shrunk(extents, source, most)
        else:
            extents = [
                min(extent, high or extent) for extent, high in zip(extents, most, strict=True)
            ]
        lengths = rule.lengths(extents)
        if self.min_area or self.max_area or self.multiple:
            lengths[:2] = self._by_area(lengths, least, most)
        if self.max_area and lengths[0] * lengths[1] > self.max_area:
            yield "left over --max-area by rounding up"
        if any(low and length < low for length, low in zip(lengths, least, strict=True)):
            yield "left under --min-size by --max-size"
        if any(
            max(ends) <= 0 or min(ends) >= side
            for ends, side in zip(windows, size.sides, strict=True)
        ):
            yield "--roi lies outside the image"
        only_limits = not (self.scale or self.roi or any(request))
        if only_limits and tuple(lengths) == size.sides:
            return  # left alone, even by a filter that blurs
        if self.subpixel_scale:
            windows = list(map(_rescaled, windows, extents, lengths, strict=False))
        yield self.resample(size, *Size(*lengths), windows=windows)

    def _by_area(self, lengths: Sequence[int], least: _Limits, most: _Limits) -> Iterator[int]:
        multiple = self.multiple or 1
        sides = fit_area(lengths[0], lengths[1], multiple, self.min_area, self.max_area)
        for side, length, low, high in zip(sides, lengths, least, most, strict=False):
            # A side that --max-size has left under --min-size is not stretched to reach it.
            yield multiple_within(side, multiple, low if low and length >= low else None, high)

    def _request(self, size: Size) -> tuple[Sides, str]:
        if side := self.shorter or self.longer:
            return [side] * len(size.sides), "not-smaller" if self.shorter else "not-larger"
        if self.size:
            return _sides(self.size, size), self.mode
        return (self.width, self.height, None)[: len(size.sides)], self.mode

    def _windows(self, size: Size) -> Sequence[Window]:
        windows: list[Window] = [(0, extent) for extent in size.sides]
        if self.roi:
            axes = len(self.roi) // 2
            if axes > len(windows):
                raise SampleError("is not a volume, but --roi has a depth")
            for axis in range(axes):
                windows[axis] = self._window(self.roi[axis::axes], size.sides[axis])
        return windows

    def _window(self, ends: Sequence[float], side: int) -> Window:
        start, end = (each * side if self.roi_relative else each for each in ends)
        if abs(f32(end) - f32(start)) < _THINNEST_REGION:
            raise SampleError("has a region too thin to sample", "widen --roi")
        # Every pixel of a region is weighed, so a vast one would take hours.
        margin = max(side, _LEAST_MARGIN)
        if min(start, end) < -margin or max(start, end) > side + margin:
            unit = "fractions of the image" if self.roi_relative else "pixels"
            raise SampleError(
                f"has a side of {side}, but --roi runs from {start:g} to {end:g} pixels",
                f"give it in {unit}, at most {margin} pixels outside",
            )
        return start, end


def _sides(wanted: Size | None, size: Size) -> _Limits:
    if wanted and wanted.depth and not size.depth:
        raise SampleError(f"is not a volume, but the size {wanted} has a depth", "give WxH")
    return (wanted or (None, None, None))[: len(size.sides)]


def _rescaled(window: Window, extent: Real, length: int) -> Window:
    centre, half = (window[0] + window[1]) / 2, (window[1] - window[0]) / 2
    half *= min(length / float(extent), _MOST_SUBPIXEL_FACTOR)
    return centre - half, centre + half
