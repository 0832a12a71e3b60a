"""Encode PNG and APNG: one filter for the whole picture, chosen by trial, and a quick deflate."""

import io
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction

import imagecodecs
import numpy as np

from imgbatch.codecs.animation import changes, timing_of
from imgbatch.codecs.arithmetic import pack_bits, strips
from imgbatch.codecs.deflate import deflate, deflate_in_parts
from imgbatch.codecs.packing import choose_packing
from imgbatch.codecs.picture import Encoded, Picture, Pixels, WriteOptions
from imgbatch.codecs.png.chunks import (
    COLOR_TYPES,
    FCTL,
    IHDR,
    PALETTE_TYPE,
    SIGNATURE,
    pack_chunk,
    pack_metadata,
)

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_LARGEST_SEARCHED = 1 << 27  # the thorough deflate needs a whole copy at once
_BAND_ROWS, _BAND_STEP = 4, 64


def write(picture: Picture, options: WriteOptions) -> Encoded:
    values, bits, palette = choose_packing(picture)
    frames, height, width, channels = values.shape
    color_type = PALETTE_TYPE if palette else COLOR_TYPES[channels]
    stream = io.BytesIO()
    stream.write(SIGNATURE)
    stream.write(pack_chunk(b"IHDR", IHDR.pack(width, height, bits, color_type, 0, 0, 0)))
    stream.write(pack_metadata(picture.metadata))
    if palette:
        colors = np.array(palette, np.uint8)
        stream.write(pack_chunk(b"PLTE", colors[:, :3].tobytes()))
        if alphas := colors[:, 3].tobytes().rstrip(b"\xff"):
            stream.write(pack_chunk(b"tRNS", alphas))
    if frames > 1:
        stream.writelines(_animation_chunks(picture._replace(pixels=values), bits))
    else:
        stream.writelines(pack_chunk(b"IDAT", part) for part in _compress(values[0], bits))
    stream.write(pack_chunk(b"IEND"))
    return Encoded(stream.getvalue())


def _animation_chunks(picture: Picture, bits: int) -> Iterator[bytes]:
    durations, plays = timing_of(picture)
    yield pack_chunk(b"acTL", struct.pack(">II", len(durations), plays))
    number = 0
    for patch, duration in zip(changes(picture.pixels), durations, strict=True):
        height, width, _ = patch.pixels.shape
        seconds = min(duration / 1000, 0xFFFF)
        delay = Fraction(seconds).limit_denominator(int(0xFFFF / max(1, seconds)))
        region = (width, height, patch.left, patch.top)
        yield pack_chunk(b"fcTL", FCTL.pack(number, *region, *delay.as_integer_ratio(), 0, 0))
        first = number == 0
        number += 1
        for part in _compress(patch.pixels, bits):
            if first:
                yield pack_chunk(b"IDAT", part)
            else:
                yield pack_chunk(b"fdAT", number.to_bytes(4) + part)
                number += 1


def _compress(plane: Pixels, bits: int) -> Iterator[bytes]:
    height, _, channels = plane.shape
    stride = max(1, channels * bits // 8)
    rows = plane.reshape(height, -1)
    if bits < 8:
        rows = pack_bits(rows, bits)
    method, flat = _choose_filter(rows, stride)
    filtered = (
        _filter_strip(rows, strip, method, stride) for strip in strips(height, rows[0].nbytes)
    )
    if flat and rows.nbytes <= _LARGEST_SEARCHED:
        # Drawings and masks have long repeats, which only a thorough search finds.
        yield _deflate_thoroughly(filtered)
    else:
        yield from deflate_in_parts(strip.data for strip in filtered)


def _choose_filter(rows: Pixels, stride: int) -> tuple[int, bool]:
    """The filter that packs a few rows best, and whether they pack like a drawing."""
    step = max(32, len(rows) // 16)
    start = min(step // 2, len(rows) - 1)
    sample = _as_bytes(rows[start::step])
    above = _as_bytes(rows[max(0, start - 1) :: step][: len(sample)])
    sizes = [
        len(deflate(_filter(sample, above, method, stride).data)) for method in range(_PAETH + 1)
    ]
    # Paeth takes longest, so it has to earn its place.
    if min(sizes[:_PAETH]) < 1.02 * sizes[_PAETH]:
        sizes.pop()
    best, flat = sizes.index(min(sizes)), min(sizes) < 0.25 * sample.size
    if flat and best != _NONE:
        # Scattered rows hide how much of a drawing repeats the row above, which needs no filter.
        best = min(_NONE, best, key=lambda method: _packed_size(rows, method, stride))
    return best, flat


def _packed_size(rows: Pixels, method: int, stride: int) -> int:
    """Of a few bands of neighbouring rows, after the thorough deflate."""
    tops = range(min(_BAND_STEP, len(rows)) // 2, len(rows), _BAND_STEP)
    bands = (_filter_strip(rows, slice(top, top + _BAND_ROWS), method, stride) for top in tops)
    return len(_deflate_thoroughly(bands))


def _deflate_thoroughly(parts: Iterable[Pixels]) -> bytes:
    whole = bytearray()
    for part in parts:
        whole += part.data
    return bytes(imagecodecs.deflate_encode(whole, level=6))


def _as_bytes(rows: Pixels) -> Pixels:
    return np.ascontiguousarray(rows, rows.dtype.newbyteorder(">")).view(np.uint8)


def _filter_strip(rows: Pixels, strip: slice, method: int, stride: int) -> Pixels:
    if strip.start:
        both = _as_bytes(rows[strip.start - 1 : strip.stop])
    else:
        both = _as_bytes(np.vstack((np.zeros_like(rows[:1]), rows[strip])))
    return _filter(both[1:], both[:-1], method, stride)


def _filter(rows: Pixels, above: Pixels, method: int, stride: int) -> Pixels:
    """Each row less its prediction, after the byte that names the method."""
    result = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    result[:, 0] = method
    first, rest = result[:, 1 : 1 + stride], result[:, 1 + stride :]
    left, up = rows[:, :-stride], above[:, stride:]
    if method == _NONE:
        result[:, 1:] = rows
    elif method == _SUB:
        first[...] = rows[:, :stride]
        np.subtract(rows[:, stride:], left, out=rest)
    elif method == _UP:
        np.subtract(rows, above, out=result[:, 1:])
    elif method == _AVERAGE:
        first[...] = rows[:, :stride] - above[:, :stride] // 2
        np.subtract(rows[:, stride:], (left & up) + (left ^ up) // 2, out=rest)
    else:
        first[...] = rows[:, :stride] - above[:, :stride]
        np.subtract(rows[:, stride:], _paeth(left, up, above[:, :-stride]), out=rest)
    return result


def _paeth(left: Pixels, up: Pixels, corner: Pixels) -> Pixels:
    """Whichever neighbour is nearest to left + up - corner."""
    down, across = (
        np.subtract(left, corner, dtype=np.int16),
        np.subtract(up, corner, dtype=np.int16),
    )
    from_corner = np.abs(down + across)
    from_up, from_left = np.abs(down, out=down), np.abs(across, out=across)
    # Multiplying by a condition is several times quicker than `np.where`.
    best = corner + (up - corner) * (from_up <= from_corner).view(np.uint8)
    take_left = (from_left <= np.minimum(from_up, from_corner)).view(np.uint8)
    prediction: Pixels = best + (left - best) * take_left
    return prediction
