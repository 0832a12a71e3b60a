"""What a fill becomes in a given mode, and the mode that a plan needs."""

import math
from typing import NamedTuple

import numpy as np

from imgbatch.errors import SampleError
from imgbatch.plan.mode import INTEGER_RANGE, Mode, Palette
from imgbatch.plan.operations import (
    Normalize,
    Operation,
    Place,
    Resample,
    Tone,
    Warp,
    visible_fill,
)

_PALETTE_ENTRIES = 256


class Needs(NamedTuple):
    """How a picture must be widened before the first operation."""

    rgb: bool
    alpha: bool
    indexed_until: int  # so many operations still sample nearest; if all do, indices are kept
    palette: Palette | None  # with the fills that it lacked added


def as_rgba(values: tuple[int, ...]) -> tuple[int, int, int, int]:
    match values:
        case (gray,):
            return gray, gray, gray, 255
        case (gray, alpha):
            return gray, gray, gray, alpha
        case (red, green, blue):
            return red, green, blue, 255
        case (red, green, blue, alpha):
            return red, green, blue, alpha
    raise SampleError(f"a fill of {len(values)} values does not fit an image", "give 1 to 4")


def needs_of(operations: tuple[Operation, ...], mode: Mode, palette: Palette | None) -> Needs:
    rgb = alpha = False
    indexed_until = len(operations) if mode.indexed else 0
    if mode.color == "bands":
        return Needs(rgb, alpha, indexed_until, palette)
    for position, operation in enumerate(operations):
        if isinstance(operation, Resample) and not indexed_until:
            continue
        needs_colours = isinstance(operation, Tone) or _filters_by_choice(operation)
        if isinstance(fill := visible_fill(operation), tuple):
            colour = as_rgba(fill)
            rgb |= len(set(colour[:3])) > 1
            alpha |= colour[3] < 255
            if palette is not None and colour not in palette:
                needs_colours = mode.color == "bilevel" or len(palette) == _PALETTE_ENTRIES
                palette = palette if needs_colours else (*palette, colour)
        elif isinstance(operation, Tone) and isinstance(change := operation.change, Normalize):
            rgb |= max(len(change.mean), len(change.std)) >= 3
        if needs_colours:
            indexed_until = min(indexed_until, position)
    return Needs(rgb, alpha, indexed_until, palette)


def with_zeros_spelled_out(
    operations: tuple[Operation, ...], mode: Mode, palette: Palette | None, needs: Needs
) -> tuple[Operation, ...]:
    """Widening a picture early must not change what the fill "zero" was at each step."""
    if not (needs.alpha or mode.indexed):
        return operations
    opaque = needs.alpha and not mode.has_alpha and all(c[3] == 255 for c in palette or ())
    expanded = needs.indexed_until < len(operations)
    spelled = list(operations)
    for position, operation in enumerate(operations):
        fill = visible_fill(operation)
        if isinstance(fill, tuple):
            opaque = opaque and as_rgba(fill)[3] == 255
        elif fill == "zero" and isinstance(operation, Place | Warp):
            if palette and position < needs.indexed_until:
                spelled[position] = operation._replace(fill=palette[0] if expanded else fill)
            elif opaque:
                spelled[position] = operation._replace(fill=(0,))
    return tuple(spelled)


def _filters_by_choice(operation: Operation) -> bool:
    return (
        isinstance(operation, Resample)
        and operation.filter_chosen
        and any(axis.filter != "nearest" for axis in operation.axes)
    )


def fill_pixel(
    values: tuple[int, ...], mode: Mode, palette: Palette | None, peak: float | None
) -> list[float]:
    """Values of 0..255 as one pixel of `mode`, scaled so that 255 is `peak`."""
    pixel: tuple[float, ...]
    if palette is not None:
        return [palette.index(as_rgba(values))]
    if mode.color == "bands":
        pixel = one_a_channel(values, mode.channels, "--fill")
    else:
        red, green, blue, alpha = as_rgba(values)
        colour = (red, green, blue) if mode.color == "rgb" else (red,)
        pixel = (*colour, alpha) if mode.has_alpha else colour
    if peak is None:
        # Float colours are literal, but float alpha runs from 0 to 1.
        return [*pixel[:-1], pixel[-1] / 255] if mode.has_alpha else list(pixel)
    return [math.floor(value * peak / 255 + 0.5) for value in pixel]


def literal_pixel(values: tuple[float, ...], mode: Mode) -> list[float]:
    """A mask's fill, which is never scaled. Alpha that it leaves out is opaque."""
    low, high = INTEGER_RANGE.get(mode.dtype, (None, 1))
    if mode.color == "bilevel":
        high = 1
    if mode.has_alpha and len(values) < mode.channels:
        values = (*one_a_channel(values, mode.channels - 1, "--mask-fill"), high)
    if low is not None and not all(low <= value <= high and value % 1 == 0 for value in values):
        raise SampleError(f"holds whole numbers from {low} to {high}", "choose a --mask-fill there")
    return list(one_a_channel(values, mode.channels, "--mask-fill"))


def one_a_channel(values: tuple[float, ...], channels: int, option: str) -> tuple[float, ...]:
    if len(values) not in (1, channels):
        raise SampleError(
            f"has {channels} channel(s), but {option} has {len(values)} values",
            "give one value, or one a channel",
        )
    return values * (channels // len(values))


def premultiplied(pixel: list[float], dtype: str) -> list[float]:
    *colour, alpha = pixel
    top = INTEGER_RANGE[dtype][1] if dtype in INTEGER_RANGE else None
    scaled = [(2 * c * alpha + top) // (2 * top) if top else c * alpha for c in colour]
    return [*scaled, alpha]


def raw(pixel: list[float], dtype: str) -> bytes:
    return np.array(pixel, dtype).tobytes()
