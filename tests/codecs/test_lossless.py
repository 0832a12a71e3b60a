"""With --lossless, every value comes back, or the picture fails."""

import struct

import imagecodecs
import numpy as np
import pytest
import pyvips
from PIL import Image, ImageSequence

from imgbatch.codecs.picture import Metadata, Timing
from imgbatch.errors import SampleError
from tests.codecs.files import (
    SRGB,
    assert_same,
    by_pillow,
    decoded,
    distance,
    encoded,
    noise,
    picture_of,
)
from tests.support import save

GRAY_PROFILE = imagecodecs.cms_profile("gray", gamma=1.8)
both_formats = pytest.mark.parametrize("format_name", ["webp", "avif"])


@both_formats
@pytest.mark.parametrize("size", [(1, 1), (3, 4), (37, 29)], ids=str)
@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_value_comes_back(format_name, channels, frames, size):
    pixels = np.stack(
        [noise(channels, width=size[0], height=size[1], seed=n) for n in range(frames)]
    )
    if channels % 2 == 0:
        pixels[:, ::2, :, -1] = 0  # the colours under these are hidden, and must stay
    profile = SRGB if channels > 2 else None
    picture = picture_of(pixels, metadata=Metadata(profile), timing=Timing((20, 500, 70), 4))
    image = by_pillow(encoded(picture, format_name, lossless=True).data)
    assert image.info.get("icc_profile") == profile
    assert image.n_frames == frames
    for index, frame in enumerate(ImageSequence.Iterator(image)):
        assert_same(pixels[index], frame.convert(("L", "LA", "RGB", "RGBA")[channels - 1]))
        assert frames == 1 or frame.info["duration"] == picture.timing.durations[index]


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_avif_holds_up_to_12_bits(channels, bits):
    levels = noise(channels, "uint16") >> (16 - bits)
    picture = decoded(bytes(imagecodecs.avif_encode(levels, 100, bitspersample=bits)))
    assert_same(levels, imagecodecs.avif_decode(encoded(picture, "avif", lossless=True).data))


@both_formats
def test_gamma_becomes_a_profile(format_name):
    linear = Metadata(color_chunks=((b"gAMA", struct.pack(">I", 100_000)),))
    gray = np.full((8, 8, 3), 55, np.uint8)
    data = encoded(picture_of(gray, metadata=linear), format_name, lossless=True).data
    assert_same(gray, by_pillow(data))
    shown = pyvips.Image.new_from_buffer(data, "").icc_transform("srgb", embedded=True)
    assert distance(shown.numpy(), np.full_like(gray, 128)) <= 1


@pytest.mark.parametrize(
    ("picture", "format_name", "cause"),
    [
        (picture_of(noise()), "jpeg", "JPEG, which cannot be lossless"),
        (picture_of(noise()), "gif", "GIF, which cannot be lossless"),
        (picture_of(noise(3, "uint16")), "avif", "16-bit values"),
        (picture_of(noise(3, "uint16")), "webp", "16-bit values"),
        (picture_of(np.stack([noise()] * 2)), "bmp", "has frames"),
        (picture_of(noise(1), metadata=Metadata(GRAY_PROFILE)), "webp", "grey colour profile"),
        (picture_of(noise(2), metadata=Metadata(GRAY_PROFILE)), "avif", "grey colour profile"),
        (
            picture_of(noise(), metadata=Metadata(None, ((b"cICP", b"\x09\x10\0\1"),))),
            "webp",
            "HDR",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_lost_is_named(picture, format_name, cause):
    with pytest.raises(SampleError, match=cause):
        encoded(picture, format_name, lossless=True)


@both_formats
def test_the_option(imgbatch, format_name):
    save(Image.fromarray(noise(4)), "in/a.png")
    imgbatch(f"flip --horizontal --format {format_name} --lossless in out")
    assert_same(noise(4)[:, ::-1], Image.open(f"out/a.{format_name}"))
