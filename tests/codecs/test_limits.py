"""What a file declares is refused from its header, before it costs any memory."""

import struct

import numpy as np
import pytest
from PIL import Image

from imgbatch.codecs.limits import MOST_BANDS, MOST_FRAMES, MOST_PARTS
from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from tests.codecs.damage import FILES, with_png_checksums
from tests.codecs.files import decoded, opened, png_chunk, saved, saved_array

DOT = saved(Image.new("P", (1, 1)), "gif")
DOT_FRAME = DOT[DOT.index(b",") : -1]


def declaring(kind, marker, offset, layout, *numbers):
    data = bytearray(FILES[kind])
    struct.pack_into(layout, data, data.index(marker) + offset, *numbers)
    return with_png_checksums(data) if "png" in kind else bytes(data)


HUGE = {
    "gif": declaring("gif", b"GIF", 6, "<HH", 22000, 22000),
    "png": declaring("png", b"IHDR", 4, ">II", 22000, 22000),
    "apng": declaring("apng", b"IHDR", 4, ">II", 15000, 15000),
    "bmp": declaring("run-length bmp", b"BM", 18, "<ii", 22000, 22000),
    "webp": declaring("lossless webp", b"VP8L", 9, "<I", 2**28 - 1),
    "animated webp": declaring("animated webp", b"VP8X", 12, "<HxH", 15000, 15000),
    "avif": declaring("avif", b"ispe", 8, ">II", 16000, 16000),
    "larger avif": declaring("avif", b"ispe", 8, ">II", 22000, 22000),
    "heif": declaring("tiled heif", b"ispe", 8, ">II", 22000, 22000),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_few_bytes_cannot_declare_a_huge_picture(kind):
    with pytest.raises(SampleError, match="limit"):
        opened(HUGE[kind])


@pytest.mark.parametrize("format_name", ["png", "gif"])
def test_a_blank_picture_of_any_size_is_within_the_limit(format_name):
    limit = Image.MAX_IMAGE_PIXELS
    data = saved(Image.new("1", (8200, 8200)), format_name)
    assert opened(data).header.size == Size(8200, 8200)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_later_frame_cannot_be_huge_either():
    frame = b"," + struct.pack("<4HB", 0, 0, 30000, 30000, 0) + b"\2" + b"\xff" * 256_000 + b"\0"
    with pytest.raises(SampleError, match="larger than the canvas"):
        decoded(DOT[:-1] + frame + b";")


def test_an_apngs_first_picture_must_fill_the_canvas():
    with pytest.raises(SampleError, match="a frame has a bad header"):
        decoded(declaring("apng", b"IHDR", 4, ">II", 100, 100))


def test_frames_are_counted():
    assert opened(DOT[:-1] + DOT_FRAME * (MOST_FRAMES - 1) + b";").header.frames == MOST_FRAMES
    apng, webp = FILES["apng"][:-12], FILES["animated webp"]
    body = webp[8:] + webp[webp.rindex(b"ANMF") :] * MOST_FRAMES
    for data, layout in (
        (DOT[:-1] + DOT_FRAME * 200_000 + b";", None),
        (apng + apng[apng.rindex(b"fcTL") - 4 :] * MOST_FRAMES, None),
        (b"RIFF" + struct.pack("<I", len(body)) + body, None),
        (saved_array(np.zeros((MOST_FRAMES + 1, 1, 1, 1), np.uint8)), "FHWC"),
    ):
        with pytest.raises(SampleError, match="more frames than the limit of 65,535"):
            opened(data, layout=layout)


def test_bands_are_counted():
    with pytest.raises(SampleError, match="more bands than"):
        opened(saved_array(np.zeros((1, 1, MOST_BANDS + 1), np.uint8)), layout="HWC")


@pytest.mark.parametrize(
    ("start", "part"),
    [
        (FILES["png"][:33], png_chunk(b"IDAT")),
        (DOT[:-1], b"!\xfe\0"),
        (b"RIFF" + struct.pack("<I", 8 * MOST_PARTS + 12) + b"WEBP", b"JUNK\0\0\0\0"),
        (FILES["avif"], b"\0\0\0\x08free"),
    ],
    ids=["png", "gif", "webp", "avif"],
)
def test_empty_parts_are_counted(start, part):
    with pytest.raises(SampleError, match="than the limit of 500,000"):
        opened(start + part * (MOST_PARTS + 1))
