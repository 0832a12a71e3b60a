"""Still WebP, AVIF, HEIF, GIF and BMP."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import pyvips

from imgbatch.codecs.picture import Metadata, Timing
from imgbatch.errors import SampleError
from tests.codecs.damage import bmp, masked_bmp
from tests.codecs.files import (
    SRGB,
    assert_same,
    by_pillow,
    by_vips,
    decoded,
    distance,
    encoded,
    exif_with,
    noise,
    opened,
    photo,
    picture_of,
    saved,
)


def translucent():
    return np.dstack((photo(), photo(seed=1)[..., 0]))


@pytest.mark.parametrize("array", [photo(), translucent()], ids=["RGB", "RGBA"])
@pytest.mark.parametrize("format_name", ["webp", "avif"])
def test_lossy_formats(format_name, array):
    data = saved(array, format_name)
    picture = decoded(data)
    assert_same(picture.pixels[0], by_pillow(data))
    assert not picture.lossless
    assert distance(array, by_vips(encoded(picture_of(array), format_name).data)) < 4


@pytest.mark.parametrize("channels", [3, 4])
def test_lossless_webp_stays_lossless_unless_a_quality_is_given(channels):
    array = noise(channels)
    array[:5, :, -1] = 0
    picture = decoded(saved(array, "webp", lossless=True, exact=True))
    assert_same(by_vips(encoded(picture, "webp").data), array)
    assert b"VP8 " in encoded(picture, "webp", quality=90).data


@pytest.mark.parametrize("settings", [{}, {"lossless": True}])
def test_webp_copy_keeps_the_pixels(settings):
    data = saved(translucent(), "webp", xmp=b"<x/>", **settings)
    assert_same(by_vips(opened(data + b"trailing").copy()), by_vips(data))


def test_lossless_avif_stays_lossless():
    picture = decoded(bytes(imagecodecs.avif_encode(noise(), 100, speed=10)))
    assert_same(noise(), by_pillow(encoded(picture, "avif").data))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_deep_avif_stays_deep(channels):
    levels = translucent()[..., -channels:].astype(np.uint16) * 4
    data = bytes(imagecodecs.avif_encode(levels, 100, speed=10, bitspersample=10))
    picture = decoded(data)
    assert_same(picture.pixels[0, ..., -channels:] >> 6, levels)
    written = encoded(picture._replace(lossless=False), "avif", subsampling="444")
    assert distance(decoded(written.data).pixels[0], picture.pixels[0]) < 400
    assert written.notes == ("16-bit reduced to 10-bit",)


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("channels", [3, 4])
def test_deep_avif_keeps_its_depth_beside_its_metadata(channels, frames):
    pixels = np.stack([np.roll(translucent()[..., :channels], n, 0) for n in range(frames)])
    metadata = Metadata(SRGB, exif=exif_with(1)[6:], xmp=b"<x/>")
    timing = Timing((30, 250, 70), 2) if frames > 1 else None
    picture = picture_of(pixels * np.uint16(257), metadata=metadata, timing=timing)
    data = encoded(picture, "avif", subsampling="444").data
    levels = imagecodecs.avif_decode(data).reshape(pixels.shape)
    assert levels.dtype == np.uint16
    assert distance(levels / 1023, pixels / 255) < 0.005
    image = by_pillow(data)
    assert (image.info["icc_profile"], image.info["xmp"]) == (SRGB, b"<x/>")
    assert image.getexif()[271] == "SecretMaker"
    still = data.replace(b"ftypavis", b"ftypavif")  # what libheif reads of a sequence
    assert pyvips.Image.new_from_buffer(still, "").get("icc-profile-data") == SRGB
    again = decoded(data)
    assert (again.timing, again.metadata) == (timing, Metadata(SRGB))
    np.testing.assert_array_equal(again.pixels >> 6, levels)


@pytest.mark.parametrize(
    "array", [photo(81, 67), translucent(), photo()[..., :1].copy()], ids=np.shape
)
def test_heif_matches_the_library_that_wrote_it(array):
    data = saved(array, "heif")
    assert_same(
        decoded(data).pixels[0], np.asarray(pillow_heif.open_heif(data))[:, : array.shape[1]]
    )


def test_heif_with_a_garbled_metadata_type_keeps_its_picture():
    data = saved(photo(), "heif", xmp=b"<x/>")
    garbled = data.replace(b"application/rdf", b"application\xffrdf")
    assert garbled != data
    assert_same(decoded(garbled).pixels[0], decoded(data).pixels[0])


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_heif_may_list_its_turn_before_its_decoder_settings(orientation):
    last = saved(photo(), "heif", exif=exif_with(orientation))
    start = last.index(b"ipma") + 15
    end = start + last[start - 1]
    turns = end - last.count(b"irot") - last.count(b"imir")
    first = last[:start] + last[turns:end] + last[start:turns] + last[end:]
    assert first != last
    assert opened(first).header == opened(last).header
    assert distance(decoded(first).pixels[0], photo()) < 6


def test_libheif_is_past_its_known_flaws_and_keeps_its_settings():
    assert tuple(map(int, pillow_heif.libheif_version().split("."))) > (1, 23, 0)
    decoded(saved(photo(), "heif"))
    assert pillow_heif.options.THUMBNAILS


def test_deep_heif_stays_deep():
    array = photo().astype(np.uint16) * 257
    stream = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", (80, 64), array.tobytes()).save(stream, quality=-1, chroma=444)
    picture = decoded(stream.getvalue())
    assert picture.mode.dtype == "uint16"
    assert distance(picture.pixels[0], array) < 100


def test_transparent_heif_becomes_a_jpeg_only_when_asked():
    picture = decoded(saved(translucent(), "heif"))
    with pytest.raises(SampleError, match="--format png"):
        encoded(picture, "jpeg")
    assert encoded(picture, "jpeg", flatten_asked=True).notes == ("alpha flattened",)
    picture.pixels[..., 3] = 255
    assert encoded(picture, "jpeg").notes == ("opaque alpha dropped",)


@pytest.mark.parametrize("settings", [{"interlace": False}, {}, {"transparency": 3}])
def test_gif_is_expanded(settings):
    data = saved(photo(), "gif", **settings)
    assert_same(decoded(data).pixels[0], by_vips(data))


@pytest.mark.parametrize("channels", [3, 4])
def test_gif_is_exact_while_the_colours_fit(channels):
    colors = noise(channels, height=1, width=256)[0] // 8  # close together
    if channels == 4:
        colors[:, 3], colors[0] = 255, 0
    array = colors[noise(1, height=60)[..., 0]]
    written = encoded(picture_of(array), "gif")
    assert_same(by_vips(written.data), array)
    assert written.notes == ()


def test_gif_says_what_it_reduced():
    written = encoded(picture_of(translucent()), "gif")
    assert written.notes == ("alpha reduced to on or off", "colours reduced to 256")
    assert_same(by_vips(written.data)[..., 3:] > 0, translucent()[..., 3] >= 128)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_bmp_agrees_with_opencv(channels):
    array = noise(channels)
    theirs = np.ascontiguousarray(array[..., [2, 1, 0, 3][:channels]] if channels > 1 else array)
    assert_same(decoded(cv2.imencode(".bmp", theirs)[1].tobytes()).pixels[0], array)
    data = np.frombuffer(encoded(picture_of(array), "bmp").data, np.uint8)
    assert_same(theirs, cv2.imdecode(data, cv2.IMREAD_UNCHANGED))


def test_top_down_bmp():
    data = bytearray(saved(noise(), "bmp"))
    data[22:26] = struct.pack("<i", -29)
    assert_same(decoded(bytes(data)).pixels[0], noise()[::-1])


@pytest.mark.parametrize("top_down", [False, True])
@pytest.mark.parametrize(
    ("bits", "places"),
    [
        (32, [(24, 8), (4, 8), (16, 8)]),
        (32, [(20, 10), (10, 10), (0, 10), (30, 2)]),
        (16, [(8, 4), (4, 4), (0, 4), (12, 4)]),
        (16, [(10, 5), (5, 5), (0, 5), (15, 1)]),
        (16, [(11, 5), (5, 6), (0, 5)]),
    ],
    ids=str,
)
def test_bmp_with_channels_in_any_bits(bits, places, top_down):
    shifts, widths = np.array(places).T
    levels = noise(len(places), "uint16") >> (16 - widths)
    masks = (2**widths - 1 << shifts).tolist()
    data = masked_bmp((levels << shifts).sum(axis=2), bits, masks, top_down=top_down)
    pixels = decoded(data).pixels[0]
    peak = 65535 if widths.max() > 8 else 255
    assert np.abs(pixels - levels / (2**widths - 1) * peak).max() < 1


def test_bmp_whose_alpha_was_never_set_is_opaque():
    data = masked_bmp(np.full((2, 3), 0x7C00), 16, [0x7C00, 0x3E0, 0x1F, 0x8000], top_down=False)
    assert (decoded(data).pixels == (255, 0, 0, 255)).all()


def test_run_length_bmp_may_end_early_unless_it_was_cut():
    data = bmp(3, 2, 8, 1, bytes(range(8)), b"\2\1\0\1", colors=2)
    assert decoded(data).pixels[0, ..., 0].tolist() == [[0, 0, 0], [1, 1, 0]]
    with pytest.raises(SampleError, match="truncated"):
        decoded(data[:-2])


def test_run_length_bmp():
    info = struct.pack("<IiiHHIIiiII", 40, 3, 2, 1, 8, 1, 0, 0, 0, 2, 0)
    body = info + b"\1\2\3\0\4\5\6\0" + b"\3\1\0\0\2\0\1\1\0\1"
    picture = decoded(struct.pack("<2sIII", b"BM", 0, 0, 62) + body)
    assert picture.pixels[0, ..., 0].tolist() == [[0, 0, 1], [1, 1, 1]]
    assert picture.palette == ((3, 2, 1, 255), (6, 5, 4, 255))
