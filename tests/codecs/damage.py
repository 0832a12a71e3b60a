"""A small file of every kind, and seeded damage to it. scripts/fuzz starts from these too."""

import os
import random
import struct
import zlib

import imagecodecs
import numpy as np

from tests.codecs.files import (
    SRGB,
    as_pillow,
    exif_with,
    noise,
    photo,
    saved,
    saved_array,
    saved_by_vips,
)

MUTATIONS = int(os.environ.get("IMGBATCH_MUTATIONS", "150"))


def bmp(width, height, bits, compression, table, body, colors=0):
    info = struct.pack("<IiiHHI12xI4x", 40, width, height, 1, bits, compression, colors)
    start = 54 + len(table)
    return struct.pack("<2sI4xI", b"BM", start + len(body), start) + info + table + body


def masked_bmp(values, bits, masks, top_down=False):
    height, width = values.shape
    rows = (row.astype(f"<u{bits // 8}").tobytes() for row in values[:: 1 if top_down else -1])
    body = b"".join(row + bytes(-len(row) % 4) for row in rows)
    table = struct.pack(f"<{len(masks)}I", *masks)
    compression = {3: 3, 4: 6}[len(masks)]
    return bmp(width, -height if top_down else height, bits, compression, table, body)


SMALL = as_pillow(photo(24, 16))
CLEAR = as_pillow(np.dstack((photo(24, 16), photo(24, 16, seed=2)[..., 0])))
TAGS = {"exif": exif_with(6), "xmp": b"<x/>", "icc_profile": SRGB[:132]}
FRAMES = {"save_all": True, "append_images": [as_pillow(photo(24, 16, seed=1))]}
FILES = {
    "jpeg": saved(SMALL, "jpeg", **TAGS),
    "progressive jpeg": saved(SMALL, "jpeg", progressive=True, restart_marker_blocks=1),
    "cmyk jpeg": saved(SMALL.convert("CMYK"), "jpeg"),
    "png": saved(SMALL.convert("LA"), "png", **TAGS),
    "palette png": saved(SMALL.quantize(4), "png", transparency=1, dpi=(72, 72)),
    "interlaced png": saved_by_vips(noise(1), ".png[bitdepth=2,interlace,keep=none]"),
    "apng": saved(SMALL.resize((24, 16)).quantize(2), "png", **FRAMES),
    "apng with a fallback": saved(SMALL.convert("1"), "png", default_image=True, **FRAMES),
    "webp": saved(SMALL, "webp", **TAGS),
    "lossless webp": saved(SMALL.quantize(4), "webp", lossless=True),
    "transparent webp": saved(CLEAR, "webp"),
    "animated webp": saved(SMALL, "webp", **FRAMES),
    "gif": saved(SMALL.quantize(4), "gif", comment="hello", loop=0, duration=50, **FRAMES),
    "tiff": saved(SMALL.resize((4, 4)), "tiff", **TAGS),
    "paged tiff": saved(SMALL.convert("1"), "tiff", compression="tiff_lzw", **FRAMES),
    "tiff of jpeg": saved(SMALL.convert("CMYK"), "tiff", compression="jpeg"),
    "bmp": saved(SMALL.quantize(4).resize((8, 4)), "bmp"),
    "masked bmp": masked_bmp(noise(1, height=5, width=7)[..., 0], 16, (0xC0, 0x38, 0x7)),
    "run-length bmp": bmp(6, 5, 8, 1, bytes(range(8)), b"\2\1\0\4\0\1\1\0\0\0" * 5 + b"\0\1", 2),
    "avif": saved(SMALL, "avif", **TAGS),
    "deep avif": bytes(imagecodecs.avif_encode(np.array(CLEAR, "u2"), 80, bitspersample=10)),
    "animated avif": saved(SMALL, "avif", **FRAMES),
    "heif": saved(SMALL, "heif", **TAGS),
    "tiled heif": saved(photo(100, 70), "heif", tile_size=64),
    "npy": saved_array(noise(height=5, width=2)),
}


def with_png_checksums(data):
    """Or no mutation would get past them."""
    data, position = bytearray(data), 8
    while (end := position + 8 + int.from_bytes(data[position : position + 4])) + 4 <= len(data):
        data[end : end + 4] = zlib.crc32(data[position + 4 : end]).to_bytes(4)
        position = end + 4
    return bytes(data)


def mutations(kind):
    rng = random.Random(kind)
    for _ in range(MUTATIONS):
        data = bytearray(FILES[kind])
        for _ in range(rng.randint(1, 3)):
            position = rng.randrange(len(data))
            value = rng.choice([0, 1, 2, 255, rng.randrange(256), data[position] ^ 1])
            data[position : position + rng.choice([1] * 8 + [0, 5])] = bytes((value,))
        yield with_png_checksums(data) if "png" in kind else bytes(data)
