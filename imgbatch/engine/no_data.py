"""Keep pixels that hold no data out of those that do.

A picture with such pixels goes through its operations one by one, on the host whatever the device.
A filter's result is divided by the weight of the valid pixels under it, and is itself valid if
they have half the weight. Where it reaches no other, the result is the usual one, bit for bit.
"""

import numpy as np

from imgbatch.backends.base import Pixels
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.codecs import convert
from imgbatch.codecs.picture import Picture
from imgbatch.engine.sharing import Start
from imgbatch.plan import fills
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import INTEGER_RANGE, Mode
from imgbatch.plan.operations import Operation, Place, Tone, Warp, blends, visible_fill
from imgbatch.plan.passes import Buffer


def find(picture: Picture, value: np.generic | None) -> Pixels | None:
    """Where the picture is masked, NaN or `value`: for each channel, or for all if they agree."""
    pixels = picture.pixels
    found = [] if picture.missing is None else [picture.missing]
    if pixels.dtype.kind == "f":
        found.append(np.isnan(pixels))
    if value is not None:
        found.append(pixels == value)
    missing = None
    for each in found:
        if each.any():
            missing = each if missing is None else missing | each
    if missing is None:
        return None
    first, *others = (missing[..., [band]] for band in range(missing.shape[-1]))
    return first if all(np.array_equal(first, other) for other in others) else missing


def in_dtype(value: np.generic, dtype: str) -> np.generic:
    """What converting a picture makes of its no-data value."""
    pixel = Picture(np.full((1, 1, 1, 1), value), Mode("bands", 1, value.dtype.name), "tiff")
    converted: np.generic = convert.to_dtype(pixel, dtype).pixels.flat[0]
    return converted


def marked(pixels: Pixels, missing: Pixels | None, value: np.generic) -> Pixels:
    """`value` where data is missing, and only there: a valid sample moves to the next one."""
    if pixels.dtype.kind == "f":
        beside = np.nextafter(value, -value if value else 1)  # type: ignore[operator]
        missing = None if missing is None else missing & ~np.isnan(pixels)
    else:
        beside = value.item() + (1 if value.item() < INTEGER_RANGE[pixels.dtype.name][1] else -1)
    result = pixels.copy()  # they may be the source's, which other copies share
    result[pixels == value] = beside
    if missing is not None:
        np.copyto(result, value, where=missing)
    return result


def carried(
    picture: Picture,
    operations: tuple[Operation, ...],
    content: Content,
    value: np.generic | None,
    start: Start,
    *,
    padding_is_missing: bool,
) -> Picture:
    """The pixels and `missing` after the operations. `marked` has yet to be applied."""
    pixels, missing = picture.pixels, picture.missing
    key, first = (id(pixels), operations[: start.length], "with what is missing"), 0
    if key in start.done:
        (pixels, missing), first = start.done[key], start.length
    for position, operation in enumerate(operations[first:], first):
        nearest = position < content.nearest_until
        now = content._replace(nearest_until=int(nearest))
        if pixels.dtype != content.mode.dtype:  # normalised
            now = now._replace(mode=now.mode._replace(dtype=pixels.dtype.name), peak=None)
        fill = _fill_of(operation, now)
        empty_fill = fill is not None and value is not None and all(v == value for v in fill)
        if empty_fill or (padding_is_missing and _pads_by_default(operation)):
            fill, empty_fill = [0.0] * pixels.shape[-1], True
        if missing is None and empty_fill:
            missing = np.zeros((*pixels.shape[:-1], 1), bool)
        if missing is None or isinstance(operation, Tone):
            pixels = _run(operation, pixels, now)
        elif nearest or not blends(operation):
            # Nearest breaks ties its own way for 16-bit samples, and the flags must follow them.
            breaks_ties = pixels.dtype == "uint16" and not isinstance(operation, Place)
            flags = (
                missing.astype("uint16")
                if breaks_ties
                else np.ascontiguousarray(missing).view("uint8")
            )
            flag = None if fill is None else float(empty_fill)
            missing = _run_on_numbers(operation, flags, flag, nearest=True) != 0
            pixels = _run(operation, pixels, now)
        else:
            usual = _run(operation, pixels, now)
            missing = _correct(usual, operation, pixels, missing, fill, empty_fill)
            pixels = usual
            if pixels.dtype.kind == "f":  # sums of -3e38 may have become NaN, which is kept
                np.copyto(pixels, 0, where=missing)
        if position + 1 == start.length:
            start.done[key] = pixels, missing
    return picture._replace(pixels=pixels, missing=missing)


def _pads_by_default(operation: Operation) -> bool:
    """Whether it shows a fill that the user did not choose."""
    shows_fill = visible_fill(operation) is not None
    return isinstance(operation, Place | Warp) and shows_fill and not operation.fill_chosen


def _fill_of(operation: Operation, content: Content) -> list[float] | None:
    fill, mode = visible_fill(operation), content.mode
    if fill is not None and content.mask_fill is not None:
        return fills.literal_pixel(content.mask_fill, mode)
    if isinstance(fill, tuple):
        return fills.fill_pixel(fill, mode, content.palette, content.peak)
    return [0.0] * mode.channels if fill == "zero" else None


def _correct(
    result: Pixels,
    operation: Operation,
    pixels: Pixels,
    missing: Pixels,
    fill: list[float] | None,
    empty_fill: bool,
) -> Pixels:
    """Mend `result` where the filter reached a missing pixel, and return what is missing now."""
    exact = np.float32 if pixels.itemsize <= 2 else np.float64
    now_missing = np.empty((*result.shape[:-1], missing.shape[-1]), bool)
    # Band by band, so that the copies in floating point stay small.
    for band in range(pixels.shape[-1]):
        if band < missing.shape[-1]:
            valid = ~missing[..., band : band + 1]
            fill_weight = None if fill is None else float(not empty_fill)
            weight = _run_on_numbers(operation, valid.astype(exact), fill_weight)
            now_missing[..., band : band + 1] = weight < 0.5
            # Weights can be negative, so their sum does not show what was reached. NaN does.
            taint = np.where(valid, np.float32(0), np.float32("nan"))
            fill_taint = None if fill is None else np.nan if empty_fill else 0.0
            partial = np.isnan(_run_on_numbers(operation, taint, fill_taint)) & (weight >= 0.5)
        if partial.any():
            values = np.where(valid, pixels[..., band : band + 1], exact(0)).astype(exact)
            sums = _run_on_numbers(operation, values, None if fill is None else fill[band])
            means = Picture(sums[partial, None] / weight[partial, None], Mode("bands", 1, ""), "")
            stored = convert.to_dtype(means, result.dtype.name).pixels
            result[..., band : band + 1][partial] = stored.ravel()
    return now_missing


def _run_on_numbers(
    operation: Operation, numbers: Pixels, fill: float | None, *, nearest: bool = False
) -> Pixels:
    mode = Mode("bands", numbers.shape[-1], numbers.dtype.name)
    literal = None if fill is None else (fill,)
    return _run(operation, numbers, Content(mode, None, int(nearest), mask_fill=literal))


def _run(operation: Operation, pixels: Pixels, content: Content) -> Pixels:
    program = lower((operation,), Buffer.of(pixels), content)
    return CpuBackend().run(pixels, program)
