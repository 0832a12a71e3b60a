"""The options, and the sampling, of every step that resamples."""

from collections.abc import Sequence
from typing import ClassVar

from imgbatch.errors import SampleError
from imgbatch.options.declaration import Option
from imgbatch.options.values import MAX_SIDE, SWITCH, choice
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import FILTER_RADIUS, Resample, Sampling
from imgbatch.steps.base import Step
from imgbatch.steps.size_rule import f32

_FILTER = choice(*FILTER_RADIUS)
PASS_ORDER = choice("auto", "horizontal", "vertical")
Window = tuple[float, float]  # from, to; reversed to flip
_WHOLE = (None, None, None)


class Resampling(Step):
    default_filter: ClassVar[str] = "bicubic"

    filter: Option[str | None] = Option(_FILTER, None, "How pixels are weighed.")
    min_filter: Option[str | None] = Option(_FILTER, None, "For an axis that shrinks.", rare=True)
    mag_filter: Option[str | None] = Option(_FILTER, None, "For an axis that does not.", rare=True)
    antialias: Option[bool] = Option(
        SWITCH, True, "Do not widen the filter when shrinking.", rare=True
    )
    align_corners: Option[bool] = Option(
        SWITCH,
        False,
        "Corner pixels meet, as in darknet: bilinear, with no antialiasing.",
        rare=True,
    )
    pass_order: Option[str] = Option(
        PASS_ORDER,
        "auto",
        "The first axis: auto is Pillow 13's choice, horizontal Pillow 12's.",
        rare=True,
    )

    def resample(
        self, source: Size, width: int, height: int, depth: int | None = None,
        windows: Sequence[Window] = (),
    ) -> Resample:  # fmt: skip
        size = Size(width, height, depth or source.depth)
        if max(lengths := size.sides) > MAX_SIDE:
            raise SampleError(f"would be {size}, over {MAX_SIDE:,} a side", "ask for less")
        axes = tuple(map(self._sampling, source.sides, lengths, windows or _WHOLE, strict=False))
        if len(axes) == 3:
            axes = (*axes[:2], axes[2]._replace(repeat_edges=True))  # as DALI
        if self.pass_order == "auto" and not self.align_corners:
            cut_rows, cut_columns = source.height - height, source.width - width
            vertical_first = cut_rows > 0 and cut_rows > 2 * cut_columns
        else:
            vertical_first = self.pass_order == "vertical"
        return Resample(
            axes, vertical_first, bool(self.filter or self.min_filter or self.mag_filter)
        )

    def _sampling(self, extent: int, length: int, window: Window | None) -> Sampling:
        if window is None or window == (0, extent):
            start, reverse = 0.0, False
            end = span = f32(extent)
        else:
            start, end, reverse = f32(min(window)), f32(max(window)), window[0] > window[1]
            span = f32(end - start)
        step = span / length
        usual = "bilinear" if self.align_corners else self.default_filter
        name = (self.min_filter if length < span else self.mag_filter) or self.filter or usual
        # Where Pillow has no answer, the border is DALI's.
        repeat_edges = start < 0 or end > extent or name == "gaussian"
        if self.align_corners and span > 1:
            # A single output is the last input, as in darknet.
            step = (span - 1) / (length - 1) if length > 1 else 1.0
            start = start + 0.5 - step / 2 if length > 1 else end - 1
        antialias = self.antialias and not self.align_corners
        return Sampling(extent, length, start, step, name, antialias, reverse, repeat_edges)
