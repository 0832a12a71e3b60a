import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import ImageSequence

from imgbatch.codecs.picture import Timing
from tests.codecs.files import (
    as_pillow,
    assert_same,
    by_pillow,
    by_vips,
    decoded,
    distance,
    encoded,
    noise,
    opened,
    photo,
    picture_of,
    saved,
)

DURATIONS = (30, 100, 250, 1000)


def clip(channels):
    """A moving square, in few enough colours for a GIF."""
    frames = np.tile(noise(channels) // 128 * 255, (4, 1, 1, 1))
    for index, frame in enumerate(frames):
        frame[3 + index : 12, 5 + 3 * index : 20] = (255, 60 * index, 0, 255)[:channels]
    if channels == 4:
        frames[frames[..., 3] == 0] = 0
    return frames


def played(data, channels):
    frames, durations = [], []
    for frame in ImageSequence.Iterator(by_pillow(data)):
        frames.append(np.array(frame.convert("RGBA")))
        durations.append(frame.info["duration"])
    frames = np.stack(frames)
    frames[frames[..., 3] == 0] = 0
    return frames[..., :channels], tuple(durations)


def animated(frames, format_name, **settings):
    first, *rest = map(as_pillow, frames)
    settings = {"duration": list(DURATIONS[: len(frames)]), "lossless": True, **settings}
    return saved(first, format_name, save_all=True, append_images=rest, **settings)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("format_name", ["gif", "png", "webp"])
class TestPlaysTheSame:
    def test_reads(self, format_name, channels):
        disposal = {"disposal": 2} if (format_name, channels) == ("gif", 4) else {}
        data = animated(clip(channels), format_name, loop=3, **disposal)
        picture = decoded(data)
        assert opened(data).header.frames == 4
        visible = picture.pixels * (picture.pixels[..., -1:] > 0 if channels == 4 else True)
        np.testing.assert_array_equal(visible, clip(channels), strict=True)
        # A GIF counts its repeats, the others their plays.
        assert picture.timing == Timing(DURATIONS, 4 if format_name == "gif" else 3)

    @pytest.mark.parametrize("plays", [0, 1, 5])
    def test_writes(self, format_name, channels, plays):
        frames = clip(channels)
        frames[2] = frames[1]  # a repeated frame stays a frame
        picture = picture_of(frames, timing=Timing(DURATIONS, plays), lossless=True)
        data = encoded(picture, format_name).data
        actual, durations = played(data, channels)
        np.testing.assert_array_equal(actual, frames)
        assert durations == DURATIONS
        loop = {0: 0, 1: None, 5: 4}[plays] if format_name == "gif" else plays
        assert by_pillow(data).info.get("loop") == loop


@pytest.mark.parametrize("disposal", [1, 2, 3])
def test_gif_disposal_matches_libvips(disposal):
    data = animated(clip(4), "gif", disposal=disposal)
    assert_same(np.vstack(decoded(data).pixels), by_vips(data, "n=-1"))


@pytest.mark.parametrize("disposal", [0, 1])
def test_apng_disposal_matches_pillow(disposal):
    data = animated(clip(4), "png", disposal=disposal, blend=1)
    np.testing.assert_array_equal(decoded(data).pixels, played(data, 4)[0])


def test_apng_frame_that_restores_the_one_before():
    frames = np.zeros((3, 4, 6, 3), np.uint8)
    frames[1:, 1, 1], frames[2, 2, 4] = 255, 128
    # Written with no disposal and then relabelled, so the last frame covers only its own pixel.
    data = bytearray(animated(frames, "png"))
    second = data.index(b"fcTL", data.index(b"IDAT"))
    data[second + 28] = 2
    data[second + 30 : second + 34] = zlib.crc32(data[second : second + 30]).to_bytes(4)
    frames[2, 1, 1] = 0
    np.testing.assert_array_equal(decoded(bytes(data)).pixels, frames)


def test_apng_blends_partial_alpha():
    frames = np.stack([noise(4, seed=1), noise(4, seed=2)])
    expected = as_pillow(frames[0]).copy()
    expected.alpha_composite(as_pillow(frames[1]))
    assert distance(decoded(animated(frames, "png", blend=1)).pixels[1], expected) < 0.1


def test_apng_fallback_picture_is_no_frame():
    data = animated(clip(3), "png", default_image=True, duration=50)
    np.testing.assert_array_equal(decoded(data).pixels, clip(3)[1:])


def test_16_bit_apng_stays_16_bit():
    frames = np.stack([noise(4, "uint16", seed=seed) for seed in range(2)])
    data = encoded(picture_of(frames), "png").data
    assert_same(by_vips(data), frames[0])
    np.testing.assert_array_equal(decoded(data).pixels, frames)


@pytest.mark.parametrize("format_name", ["png", "webp"])
def test_copy_plays_the_same(format_name):
    data = animated(clip(4), format_name, loop=2)
    copy = opened(data).copy()
    np.testing.assert_equal(played(copy, 4), played(data, 4))
    assert by_pillow(copy).info["loop"] == 2


def test_a_copied_webp_frame_states_its_true_size():
    data = bytearray(whole := animated(clip(3), "webp"))
    data[data.rindex(b"ANMF") + 14 : data.rindex(b"ANMF") + 20] = b"\xff" * 6
    np.testing.assert_equal(played(opened(bytes(data)).copy(), 3), played(whole, 3))


@pytest.mark.parametrize("plays", [0, 1, 3])
def test_avif_sequence(plays):
    frames = np.stack([photo(32, 24, seed) for seed in range(4)])
    data = encoded(picture_of(frames, timing=Timing(DURATIONS, plays)), "avif").data
    expected, durations = played(data, 3)
    picture = decoded(data)
    np.testing.assert_array_equal(picture.pixels, expected)
    assert picture.timing == Timing(durations, plays) == Timing(DURATIONS, plays)
    assert data[data.index(b"mvhd") + 8 :][:16] == bytes(16)  # no time of day


@pytest.mark.parametrize("format_name", ["jpeg", "bmp"])
def test_a_format_for_one_picture_gets_the_first(format_name):
    written = encoded(picture_of(clip(3)), format_name)
    assert written == (
        encoded(picture_of(clip(3)[0]), format_name).data,
        ("only the first frame kept",),
    )


@pytest.mark.parametrize("format_name", ["gif", "png", "webp"])
def test_first_only_says_so(format_name):
    picture = opened(animated(clip(3), format_name)).decode(first_only=True)
    np.testing.assert_array_equal(picture.pixels, clip(3)[:1])
    assert picture.notes == ("only the first frame kept",)


def test_the_first_frame_of_a_deep_avif_sequence():
    levels = np.stack([photo(32, 24, seed) for seed in range(5)]).astype(np.uint16) * 4
    data = bytes(imagecodecs.avif_encode(levels, 100, speed=10, bitspersample=10))
    np.testing.assert_array_equal(opened(data).decode(first_only=True).pixels >> 6, levels[:1])
