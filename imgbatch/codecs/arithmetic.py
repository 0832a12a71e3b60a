"""Arithmetic on raw samples, in pieces small enough to stay in the cache."""

from collections.abc import Callable, Iterator

import numpy as np

from imgbatch.codecs.picture import Pixels

_PIECE_PIXELS = 1 << 16
_STRIP_BYTES = 1 << 20


def map_pixels(
    pixels: Pixels, channels: int, dtype: str, function: Callable[[Pixels], Pixels]
) -> Pixels:
    """Apply `function` to (count, channels) pieces, so that its temporaries are never full size."""
    source = pixels.reshape(-1, pixels.shape[-1])
    result = np.empty((len(source), channels), dtype)
    for start in range(0, len(source), _PIECE_PIXELS):
        piece = slice(start, start + _PIECE_PIXELS)
        result[piece] = function(source[piece]).reshape(-1, channels)
    return result.reshape(*pixels.shape[:-1], channels)


def strips(height: int, row_bytes: int) -> Iterator[slice]:
    """Runs of rows of about a megabyte."""
    rows = max(1, _STRIP_BYTES // row_bytes)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def pick_channels(pixels: Pixels, channels: list[int], *, alpha: float | None = None) -> Pixels:
    """The given channels in a new array, then a constant `alpha` if there is one."""
    result = np.empty((*pixels.shape[:-1], len(channels) + (alpha is not None)), pixels.dtype)
    # One channel at a time: NumPy is slow when its innermost loop is three long.
    for position, channel in enumerate(channels):
        result[..., position] = pixels[..., channel]
    if alpha is not None:
        result[..., -1] = alpha
    return result


def key_to_alpha(pixels: Pixels, key: tuple[int, ...]) -> Pixels:
    """Add alpha, which hides the pixels that equal `key`."""
    result = pick_channels(pixels, [*range(len(key))], alpha=np.iinfo(pixels.dtype).max)
    matches = [pixels[..., channel] == value for channel, value in enumerate(key)]
    result[..., -1][np.logical_and.reduce(matches)] = 0
    return result


def unpremultiply(pixels: Pixels) -> Pixels:
    """Divide colours by the last channel, rounding down like Pillow."""
    peak = 1.0 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max

    def divide(piece: Pixels) -> Pixels:
        result = piece.astype(np.float64)
        colors, alpha = result[:, :-1], result[:, -1:]
        np.divide(colors * peak, alpha, out=colors, where=alpha > 0)
        return result if pixels.dtype.kind == "f" else np.minimum(result, peak)

    return map_pixels(pixels, pixels.shape[-1], pixels.dtype.name, divide)


def widen_to_16_bits(pixels: Pixels, bits: int) -> None:
    """Stretch 9 to 15-bit values in place, so that white stays white."""
    flat = pixels.reshape(-1)
    for piece in strips(len(flat), 2):
        flat[piece] = flat[piece] << (16 - bits) | flat[piece] >> (2 * bits - 16)


def pack_bits(rows: Pixels, bits: int) -> Pixels:
    """Pack (height, width) values of 1, 2, 4 or 8 bits, the leftmost in a byte's highest bits."""
    if bits == 8:
        return rows
    if bits == 1:
        return np.packbits(rows, axis=1)
    per_byte = 8 // bits
    packed = np.zeros((len(rows), -(-rows.shape[1] // per_byte)), np.uint8)
    for position in range(per_byte):
        values = rows[:, position::per_byte]
        packed[:, : values.shape[1]] |= values << (8 - bits * (position + 1))
    return packed


def unpack_bits(rows: Pixels, bits: int, width: int) -> Pixels:
    """The reverse of `pack_bits`."""
    if bits == 8:
        return rows
    if bits == 1:
        return np.unpackbits(rows, axis=1, count=width)
    per_byte = 8 // bits
    values = np.empty((len(rows), width), np.uint8)
    for position in range(per_byte):
        column = values[:, position::per_byte]
        column[...] = rows[:, : column.shape[1]] >> (8 - bits * (position + 1)) & (2**bits - 1)
    return values
