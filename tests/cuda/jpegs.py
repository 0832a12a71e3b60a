"""JPEGs for the GPU to decode: Pillow's, and some that no encoder writes."""

import io
import itertools
import struct

import numpy as np
from PIL import Image

from imgbatch.codecs.jpeg.segments import pack_segment

END_MARKER = b"\xff\xd9"
KINDS = {
    "420": {},
    "444": {"subsampling": "4:4:4", "quality": 98},
    "422": {"subsampling": "4:2:2", "quality": 20},
    "optimized": {"optimize": True},
    "restarts": {"restart_marker_blocks": 3},
    "grey": {"mode": "L"},
}


def photo(height=90, width=120, grain=12):
    _, y, x, channel = np.indices((1, height, width, 3))
    noise = np.random.default_rng(0).normal(0, grain, (1, height, width, 1))
    return (128 + 80 * np.sin(x / 17 + y / 23 + channel) + noise).clip(0, 255).astype(np.uint8)


def jpeg(pixels, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels[0]).convert(mode).save(file, "jpeg", **options)
    return file.getvalue()


def from_coefficients(width, height, factors, blocks, step=1, restart_units=0):
    """`factors` has each component's blocks across and down; `blocks` yields zigzag lists.

    Every code is 16 bits long for luma and 9 for chroma: that bit count, holding the symbol.
    """
    across, down = (8 * max(axis) for axis in zip(*factors, strict=True))
    unit = [i for i, (x, y) in enumerate(factors) for _ in range(x * y)]
    if len(factors) == 1:
        across, down, unit = 8, 8, [0]
    units = -(-width // across) * -(-height // down)
    scan = b""
    for number, first in enumerate(range(0, units, restart_units or units)):
        components = unit * min(restart_units or units, units - first)
        scan += bytes((0xFF, 0xD0 + (number - 1) % 8)) if number else b""
        scan += _interval(zip(components, blocks, strict=False))

    frame = struct.pack(">BHHB", 8, height, width, len(factors))
    frame += b"".join(bytes((i + 1, 16 * x + y, 0)) for i, (x, y) in enumerate(factors))
    header = b"".join(bytes((i + 1, 0x11 if i else 0)) for i in range(len(factors)))
    segments = [(0xDB, b"\x10" + step.to_bytes(2) * 64), (0xC1, frame)]
    for (number, length), (ac, count) in itertools.product(enumerate(_LENGTHS), _SYMBOLS):
        counts = bytes(count * (bits == length) for bits in range(1, 17))
        segments.append((0xC4, bytes([16 * ac + number]) + counts + bytes(range(count))))
    segments.append((0xDD, restart_units.to_bytes(2)))
    segments.append((0xDA, bytes([len(factors)]) + header + b"\0\x3f\0"))
    return b"\xff\xd8" + b"".join(itertools.starmap(pack_segment, segments)) + scan + END_MARKER


_LENGTHS = (16, 9)
_SYMBOLS = ((False, 16), (True, 255))


def _interval(blocks):
    bits, last_dc = [], [0, 0, 0]
    for component, block in blocks:
        length = _LENGTHS[component > 0]
        bits.append(_code(length, 0, block[0] - last_dc[component]))
        last_dc[component], zeros = block[0], 0
        for value in block[1:]:
            if value or zeros == 15:
                bits.append(_code(length, zeros, value))
            zeros = 0 if value or zeros == 15 else zeros + 1
        bits.append(_code(length, 0, 0) if zeros else "")
    text = "".join(bits)
    text += "1" * (-len(text) % 8)
    return int(text, 2).to_bytes(len(text) // 8).replace(b"\xff", b"\xff\0")


def _code(length, zeros, value):
    size = abs(value).bit_length()
    number = value if value >= 0 else value + (1 << size) - 1
    return f"{(16 * zeros + size) << size | number:0{length + size}b}"
