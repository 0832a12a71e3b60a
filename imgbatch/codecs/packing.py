"""The smallest faithful form of a picture, for formats with palettes and packed samples."""

from typing import NamedTuple

from imgbatch.codecs.picture import BLACK_AND_WHITE, Picture, Pixels
from imgbatch.plan.mode import Palette


class Packing(NamedTuple):
    values: Pixels  # each fits in `bits`
    bits: int
    palette: Palette | None  # None for direct colour, and for black and white


def whole_palette(picture: Picture) -> Palette:
    """With an entry for every index in use: a mask's classes and fill may lie past its end."""
    palette = picture.palette or BLACK_AND_WHITE
    return palette + ((0, 0, 0, 255),) * (int(picture.pixels.max()) + 1 - len(palette))


def choose_packing(picture: Picture, depths: tuple[int, ...] = (1, 2, 4, 8)) -> Packing:
    """Keep the source's bit depth while the values fit it; `depths` are the format's."""
    pixels, mode = picture.pixels, picture.mode
    if mode.indexed:
        palette = whole_palette(picture)
        if mode.color == "bilevel" and len(palette) == 2:
            return Packing(pixels, 1, None)
        bits = next(bits for bits in depths if bits >= picture.bits and 2**bits >= len(palette))
        return Packing(pixels, bits, palette)
    if picture.bits in depths[:-1] and mode == ("gray", 1, "uint8"):
        step = 255 // (2**picture.bits - 1)
        levels = pixels // step
        if (levels * step == pixels).all():
            return Packing(levels, picture.bits, None)
    return Packing(pixels, 8 * pixels.itemsize, None)
