"""The conversions that come before and after an image's passes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from imgbatch.backends.base import Work
from imgbatch.codecs import convert
from imgbatch.codecs.formats import FORMATS
from imgbatch.codecs.packing import whole_palette
from imgbatch.codecs.picture import Picture
from imgbatch.codecs.writing import fit_light, fit_range
from imgbatch.engine import calibrated
from imgbatch.engine.sharing import Operations, starts_of, work_for
from imgbatch.errors import SampleError
from imgbatch.options.settings import Settings
from imgbatch.plan.fills import Needs, needs_of, with_zeros_spelled_out
from imgbatch.plan.lowering import Content
from imgbatch.plan.mode import INTEGER_RANGE, Mode
from imgbatch.plan.operations import Arrange, Normalize, Resample, Tone, Warp
from imgbatch.plan.passes import Buffer
from imgbatch.plan.plan import Plan

WHITE = (255, 255, 255)
_COLOR_CHANNELS = {"gray": 1, "rgb": 3, "rgba": 4}
# Conversions that widen, as all to float32 do, are made first, and the others last.
_WIDENS = {"uint8": ("uint16", "int16", "float32")}


class Staged(NamedTuple):
    work: Work
    picture: Picture  # describes the result, but for its pixels
    is_converted: bool = True  # by --color and --dtype, as no mask is


def check_arrangement(operations: Operations, target: str) -> None:
    if target != "npy" and _changes(operations, Arrange):
        raise SampleError("cannot be permuted as an image file", "use --format npy")


def expected_mode(mode: Mode, plan: Plan, settings: Settings) -> Mode:
    """Of the output, as far as the header tells: enough to see whether a format can hold it."""
    dtype = settings.dtype or ("float32" if _changes(plan.operations, Normalize) else mode.dtype)
    return Mode(mode.color, _COLOR_CHANNELS.get(settings.color, mode.channels), dtype)


def asks_for_conversion(mode: Mode, settings: Settings) -> bool:
    colored = settings.color == "keep" or (
        not mode.indexed and mode.channels == _COLOR_CHANNELS[settings.color]
    )
    return settings.to_srgb or not colored or settings.dtype not in (None, mode.dtype)


def stage_image(
    picture: Picture,
    each_output: Sequence[Operations],
    target: str | None,
    settings: Settings,
    *,
    nearest: bool = False,
) -> list[Staged]:
    """One piece of work for each output's operations. `target` is the output's format, if any."""
    if picture.calibration:
        picture = calibrated.prepared(picture, target, settings)
    decoded = picture
    if settings.to_srgb:
        picture = convert.to_srgb(picture)
    if target:  # before a fill, a colour step or a normalisation, which are all meant in sRGB
        picture = fit_light(fit_range(picture, target), target, lossless=settings.lossless)
    picture = _in_color(picture, settings)
    holds_indices = target is None or (target != "npy" and FORMATS[target].holds_indices)
    if not holds_indices or settings.dtype not in (None, "uint8"):
        picture = convert.expand(picture)
    if picture.palette:  # so that a fill does not take an index that is in use
        picture = picture._replace(palette=whole_palette(picture))
    dtype = picture.mode.dtype
    working = settings.dtype if settings.dtype in _WIDENS.get(dtype, ("float32",)) else dtype
    # Only 8 bits to 16 rescales. Other conversions keep the values, and so what white is.
    peak = INTEGER_RANGE.get("uint16" if working == "uint16" else dtype, (0, None))[1]
    sources: dict[tuple[Needs, bool], Picture] = {}
    staged = []
    for operations, start in zip(each_output, starts_of(each_output), strict=True):
        needs = needs_of(operations, picture.mode, picture.palette)
        key = needs, needs.indexed_until == len(operations)
        if key not in sources:
            sources[key] = convert.to_dtype(_meeting(picture, *key), str(working))
        source = sources[key]
        nearest_until = len(operations) if nearest else needs.indexed_until
        content = Content(source.mode, peak, nearest_until, source.palette)
        spelled = with_zeros_spelled_out(operations, picture.mode, picture.palette, needs)
        if source.calibration:
            source = calibrated.converted(source, decoded, operations, settings)
            source, spelled = calibrated.moved(source, spelled, content, target, start)
        work = work_for(source.pixels, spelled, content, start)
        if any(isinstance(op, Resample | Warp) for op in operations[: needs.indexed_until]):
            source = source.noting("palette or 1-bit image sampled nearest")
        staged.append(Staged(work, result_of(source, operations, work.program.result)))
    return staged


def result_of(source: Picture, operations: Operations, result: Buffer) -> Picture:
    if result.dtype != source.mode.dtype:
        source = source._replace(mode=source.mode._replace(dtype=result.dtype), source_dtype=None)
    for change in [each.change for each in operations if isinstance(each, Tone)]:
        if isinstance(change, Arrange):
            source = source._replace(layout=change.layout)
        elif isinstance(change, Normalize):
            metadata = source.metadata._replace(profile=None, color_chunks=())
            source = source._replace(metadata=metadata)
    return (
        source._replace(depth=operations[-1].size.depth) if source.depth and operations else source
    )


def finish_image(picture: Picture, settings: Settings) -> Picture:
    """A fill may have widened the picture beyond --color."""
    picture = _in_color(picture, settings)
    if settings.layout and picture.layout is None:
        picture = picture._replace(layout=settings.layout)
    if settings.dtype:
        picture = convert.to_dtype(picture, settings.dtype)
    return calibrated.finished(picture) if picture.calibration else picture


def _changes[Change](operations: Operations, kind: type[Change]) -> list[Change]:
    return [op.change for op in operations if isinstance(op, Tone) and isinstance(op.change, kind)]


def _in_color(picture: Picture, settings: Settings) -> Picture:
    if settings.color == "keep":
        return picture
    return convert.to_color(picture, cast(Any, settings.color), settings.background or WHITE)


def _meeting(picture: Picture, needs: Needs, keeps_indices: bool) -> Picture:
    if picture.mode.indexed and keeps_indices:
        return picture._replace(palette=needs.palette)
    return convert.promote(convert.expand(picture), rgb=needs.rgb, alpha=needs.alpha)
